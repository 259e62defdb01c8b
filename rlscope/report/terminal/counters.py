"""GPU counters as part of the terminal's report."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rlscope.analysis import counters
from rlscope.tracer.counters import ACTIVE_CYCLES, EFFICIENCY, OCCUPANCY, value_of

MOST_SHOWN = 12


def counter_lines(
    summary: Mapping[str, Any],
    align: Callable[[Sequence[Sequence[str]]], list[str]],
    printable: Callable[[str, int], str],
) -> list[str]:
    if not (measured := summary.get("gpu_hw")):
        return []
    if measured["not_measured"]:
        return [f"GPU counters: not measured: {printable(measured['not_measured'], 600)}"]
    rows = [row for row in measured["ranges"] if row["role"] == "main"]
    title = f"GPU counters, {', '.join(measured['chips'])}{'' if rows else ', workers'}"
    rows = rows or measured["ranges"]
    totals = {name: counters.total(rows, [name]) for name in counters.operations_in(rows)}
    table = [[printable(title, 60), "SM efficiency", "Occupancy"]]
    for name in sorted(totals, key=lambda name: -totals[name][ACTIVE_CYCLES])[:MOST_SHOWN]:
        values = (value_of(metric, totals[name]) for metric in (EFFICIENCY, OCCUPANCY))
        shown = ("no GPU work" if value is None else f"{value:.3g}%" for value in values)
        table.append([f"  {printable(name, 60)}", *shown])
    # A mean takes its times from other runs.
    warnings = measured["warnings"] + ([] if summary.get("repetitions") else [counters.DISTORTED])
    return ["", *align(table), *(f"Warning: {printable(warning, 600)}" for warning in warnings)]
