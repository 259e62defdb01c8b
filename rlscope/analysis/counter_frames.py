"""GPU counters as the tables behind the GpuHw figures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from rlscope import stages
from rlscope.analysis import counters
from rlscope.analysis.configurations import Configuration
from rlscope.analysis.counters import Row
from rlscope.analysis.snippets import Snippet
from rlscope.tracer.counters import EFFICIENCY, METRICS, OCCUPANCY, WEIGHTS, Sums, added, value_of

SHORT_NAMES = {OCCUPANCY: "achieved_occupancy", EFFICIENCY: "sm_efficiency"}
_COLUMNS = ["range_name", "operation", "metric_name", "cupti_metric_name", "metric_value"]
_ROUNDING = 1e-9


class CompositeOp:
    """Some operations less others, each with everything that is nested in it."""

    def __init__(self, add: Any, subtract: Any = None) -> None:
        self.add, self.subtract = _names(add), _names(subtract or [])
        if not self.add:
            raise ValueError("CompositeOp needs an operation to add")

    def sums(self, rows: Sequence[Row]) -> Sums:
        plus, minus = (
            added(counters.total(rows, [name]) for name in names) for names in (self.add, self.subtract)
        )
        # Floored at zero. What rounding leaves of equal sums is no time to average over.
        rest = {name: plus[name] - minus[name] for name in METRICS}
        return {name: value if value > _ROUNDING * plus[name] else 0.0 for name, value in rest.items()}


def _names(operations: Any) -> list[str]:
    names = list(operations) if isinstance(operations, list | tuple | set) else [operations]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"CompositeOp takes operations' names, not {operations!r}")
    return names


def problems(configurations: Sequence[Configuration], expected: bool) -> list[str]:
    """A configuration without counters is worth a word if they were asked for, or if others have them."""
    found = []
    for each in configurations:
        for run in each.counted.values():
            if not run["gpu_hw"]["ranges"]:
                found.append(f"{each.directory}: GPU counters not measured: {run['gpu_hw']['not_measured']}")
            elif not _main_rows(run):
                found.append(f"{each.directory}: only workers have GPU counters; see GPUHwCounterSampler.csv")
            found += [f"{each.directory}: {warning}" for warning in run["gpu_hw"]["warnings"]]
        if not each.counted and (expected or any(other.counted for other in configurations)):
            found.append(f"{each.directory} holds no hardware counters; record them with rls-prof --gpu-hw")
    return list(dict.fromkeys(found))


def by_range(configurations: Sequence[Configuration], runs: pd.DataFrame) -> pd.DataFrame:
    """Each range of the main process, with the ranges inside it."""
    return _frame(
        run | row
        for run, rows in _runs(configurations, runs)
        # As one phase, so that a repetition has one value per range.
        for row in counters.long_form(row | {"phase": ""} for row in rows)
    ).drop(columns=["role", "phase"], errors="ignore")


def by_operation(
    configurations: Sequence[Configuration],
    runs: pd.DataFrame,
    mapping: Snippet | None,
    warn: Callable[[str], None],
) -> pd.DataFrame:
    """The two percentages of each name that `mapping` gives, or else of each stage."""
    records, unknown = [], {}
    for run, rows in _runs(configurations, runs):
        if mapping:
            composites, known = _composites(mapping, run), counters.operations_in(rows)
            sums = {name: composite.sums(rows) for name, composite in composites.items()}
            for name in (name for each in composites.values() for name in each.add + each.subtract):
                if name not in known:
                    unknown[f"{run['x_field']} has no operation {name!r}, only {', '.join(known)}"] = True
        else:
            names = dict.fromkeys(map(_stage, rows))
            sums = {name: counters.total(row for row in rows if _stage(row) == name) for name in names}
        records += [
            run
            | {
                "range_name": name,
                "operation": name,
                "metric_name": metric,
                "metric_value": value_of(metric, own),
            }
            for name, own in sums.items()
            for metric in WEIGHTS
        ]
    for problem in unknown:
        warn(f"--GpuHwPlotTask-op-mapping: {problem}")
    return _frame(iter(records))


def _stage(row: Row) -> str:
    """As in the time breakdown, the innermost operation owns the time."""
    return row["path"][-1] if row["stage"] == stages.OTHER else row["stage"]


def _composites(snippet: Snippet, run: Row) -> dict[str, CompositeOp]:
    function = snippet.run("mapping", CompositeOp=CompositeOp)
    result = snippet.call(function, **{name: run[name] for name in ("algo", "rlscope_directory", "x_field")})
    if not isinstance(result, Mapping) or not result:
        raise snippet.refusal(f"`mapping` must return a dict of operations, not {result!r:.60}")
    for name, value in result.items():
        if not isinstance(value, str | CompositeOp):
            raise snippet.refusal(f"{name!r} must map to a name or a CompositeOp, not {value!r:.60}")
    return {
        str(name): CompositeOp(value) if isinstance(value, str) else value for name, value in result.items()
    }


def _main_rows(summary: dict[str, Any]) -> list[Row]:
    return [row for row in summary["gpu_hw"]["ranges"] if row["role"] == "main"]


def _runs(configurations: Sequence[Configuration], runs: pd.DataFrame) -> Iterator[tuple[Row, list[Row]]]:
    counted = {str(each.directory): each.counted for each in configurations}
    for run in runs.to_dict("records"):
        if rows := _main_rows(counted[run["rlscope_directory"]][run["repetition"]]):
            yield run, rows


def _frame(records: Iterator[Row]) -> pd.DataFrame:
    frame = pd.DataFrame(records)
    if frame.empty:
        return frame
    frame = frame.assign(
        cupti_metric_name=frame["metric_name"],
        metric_name=frame["metric_name"].replace(SHORT_NAMES),
        metric_value=frame["metric_value"].astype(float),
    )
    return frame[_COLUMNS + [name for name in frame if name not in _COLUMNS]]
