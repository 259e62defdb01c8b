"""Summaries as the tidy frames of `rlscope.load`. docs/compare.md lists the columns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from rlscope import stages
from rlscope.analysis.configurations import Configuration, Summary, default_labels, distinct_endings
from rlscope.analysis.run_costs import GPU_ONLY, costs_of

Record = dict[str, Any]

_KEYS = "configuration repetition".split()
_SLICE = "slice start_sec end_sec activity".split()
_RUN_FIELDS = "complete instrumented wall_sec overhead_sec cpu_sec env_steps updates passes progress_fraction"
_COLUMNS = {
    "runs": ["directory", "algo", "env", "framework", *_RUN_FIELDS.split()]
    + "training_sec steps_per_sec gpu_busy_sec warnings".split(),
    "breakdown": (
        "process role phase operation stage layer resource seconds uncorrected_seconds calls"
    ).split(),
    "over_time": [*_SLICE, "stage", "layer", "seconds"],
    "throughput": [*_SLICE, "seconds", "env_steps", "updates"],
    "native_calls": "stage layer name seconds calls".split(),
    "processes": "process role ending wall_sec overhead_sec cpu_sec env_steps threads cores".split(),
}
_COUNTS = "env_steps updates passes progress_fraction calls threads cores".split()


@dataclass(frozen=True, repr=False, eq=False)
class Tables:
    """Each frame starts with `configuration` and `repetition`. What was not measured is NaN, or absent."""

    runs: pd.DataFrame
    """One row a run: totals, and the metadata, settings, versions and hardware in dotted columns."""
    breakdown: pd.DataFrame
    """Seconds by process, operation, stage and layer. Only rows whose role is `main` add up to the run."""
    over_time: pd.DataFrame
    """The main process's seconds by slice of the run, activity, stage and layer."""
    throughput: pd.DataFrame
    """Its seconds, steps and updates by slice and activity."""
    native_calls: pd.DataFrame
    """Its costliest native callables in each stage."""
    processes: pd.DataFrame
    """One row a process."""

    def __repr__(self) -> str:
        sizes = (f"{each.name}: {len(getattr(self, each.name)):,} rows" for each in fields(self))
        return f"Tables({', '.join(sizes)})"


def tables_of(configurations: Sequence[Configuration]) -> Tables:
    records: dict[str, list[Record]] = {name: [] for name in _COLUMNS}
    for configuration, label in zip(configurations, _labels(configurations), strict=True):
        for kind in ("traced", "uninstrumented"):
            name = f"{label}, uninstrumented" if kind == "uninstrumented" and configuration.traced else label
            for number, summary in getattr(configuration, kind).items():
                keys = {"configuration": name, "repetition": number}
                records["runs"].append(
                    keys | _run(summary) | {"directory": str(configuration.paths[kind, number])}
                )
                for table, row in _rows(summary):
                    records[table].append(row | keys)
    return Tables(**{name: _frame(name, rows) for name, rows in records.items()})


def _labels(configurations: Sequence[Configuration]) -> list[str]:
    """Those of the figures, unless two are the same."""
    labels, _ = default_labels(configurations)
    endings, uses = distinct_endings([each.directory for each in configurations]), Counter(labels)
    return [label if uses[label] == 1 else ending for label, ending in zip(labels, endings, strict=True)]


def _run(summary: Summary) -> Record:
    (costs,), _ = costs_of([summary])
    steps = costs.counts.get("step")
    return {
        **{name: summary["metadata"].get(name) for name in ("algo", "env", "framework")},
        **{name: summary.get(name) for name in _RUN_FIELDS.split()},
        "training_sec": costs.total if summary["instrumented"] else None,
        "steps_per_sec": steps / costs.total if steps and costs.total > 0 else None,
        "gpu_busy_sec": (summary.get("gpu") or {}).get("busy_sec"),
        "warnings": "\n".join(summary["warnings"]),
        **{name: summary.get(name) or {} for name in ("metadata", "settings", "versions", "hardware")},
    }


def _rows(summary: Summary) -> Iterator[tuple[str, Record]]:
    for table in ("breakdown", "native_calls") if summary["instrumented"] else ():
        for row in summary.get(table) or ():
            yield table, row | {"layer": row["category"] or GPU_ONLY}
    for row in summary.get("processes") or ():
        yield "processes", row
    for number, piece in enumerate(summary.get("over_time") or ()):
        for activity in filter(piece["activities"].get, stages.ACTIVITIES):
            part = piece["activities"][activity]
            where = {"slice": number, "start_sec": piece["start_sec"], "end_sec": piece["end_sec"]}
            where["activity"] = activity
            cells = [
                where | {"stage": stage, "layer": layer, "seconds": seconds}
                for stage, layers in part["seconds"].items()
                for layer, seconds in layers.items()
            ]
            yield from (("over_time", cell) for cell in cells)
            yield "throughput", part | where | {"seconds": sum(cell["seconds"] for cell in cells)}


def _frame(name: str, rows: list[Record]) -> pd.DataFrame:
    """The columns and their types do not depend on what the runs recorded."""
    columns = [*_KEYS, *_COLUMNS[name]]
    if name == "runs":
        frame = pd.json_normalize(rows)
        frame = frame[[*columns, *sorted(set(frame) - set(columns))]]
    else:
        frame = pd.DataFrame(rows, columns=columns)
    numbers = [each for each in columns if each.endswith(("_sec", "seconds")) or each in _COUNTS]
    return frame.astype(dict.fromkeys(numbers, float))
