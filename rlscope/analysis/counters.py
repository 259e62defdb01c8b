"""A summary's `gpu_hw`: hardware counters by operation. docs/counters.md describes the fields."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rlscope import stages
from rlscope.tracer.counters import ACTIVE_CYCLES, METRICS, WEIGHTS, Sums, added, value_of

if TYPE_CHECKING:
    from rlscope.trace.reader import Trace

Counters = dict[str, Any]
Row = dict[str, Any]

DISTORTED = "reading the counters slows each operation, so take the times from a run without --gpu-hw"
_NOTABLE_SHARE = 0.05


def summarize_counters(traces: Sequence["Trace"], names: Sequence[str]) -> Counters | None:
    """None unless counters were asked for. The main process comes first."""
    if not (no_cuda := traces[0].notes.get("counters_absence")):
        return None
    rows, problems, warnings = [], [], []
    for trace, name in zip(traces, names, strict=True):
        rows += _rows(trace, name, "main" if trace is traces[0] else "worker")
        if problem := trace.notes.get("counters_problem"):
            problems.append(problem)
            warnings.append(f"the counters of {name} are incomplete: {problem}")
        elif (phase := trace.notes.get("counters_unread_phase", -1)) >= 0 and _in_window(trace, phase):
            problems.append("the process ended before its counters were read; let it exit normally")
            warnings.append(f"{name} ended abruptly, so its last counters were not read")
        if lost := trace.notes.get("counters_lost"):
            problems.append("CUPTI returned no usable range; check that no other tool reads the counters")
            warnings.append(f"CUPTI lost {lost} of the counter ranges of {name}")
    chips = sorted({chip for trace in traces if (chip := trace.notes.get("counters_chip"))})
    if not rows:
        too_late = "no operation began after CUDA had started; mark some with `with rlscope.operation(...)`"
        reason = problems[0] if problems else too_late if chips else no_cuda
        return {"not_measured": reason, "warnings": [], "chips": chips, "ranges": []}
    outside = total(rows, [stages.OUTSIDE_OPERATIONS])[ACTIVE_CYCLES]
    if (share := outside / (total(rows)[ACTIVE_CYCLES] or 1)) > _NOTABLE_SHARE:
        warnings.append(
            f"{share:.0%} of the GPU's active cycles lie outside the main thread's operations; "
            "for counters, mark the stages with `with rlscope.operation(...)`"
        )
    return {"not_measured": None, "warnings": warnings, "chips": chips, "ranges": rows}


def _in_window(trace: "Trace", phase: int) -> bool:
    return not trace.window_phases or phase in trace.window_phases


def _rows(trace: "Trace", process: str, role: str) -> list[Row]:
    return [
        {
            "process": process,
            "role": role,
            "phase": trace.phase_name(place["phase"]),
            "path": place["path"] or [stages.OUTSIDE_OPERATIONS],
            "stage": _stage(trace, place["path"]),
            "metrics": metrics_of(place["sums"]),
        }
        for place in trace.notes.get("counters", {}).values()
        if _in_window(trace, place["phase"])
    ]


def _stage(trace: "Trace", path: Sequence[str]) -> str:
    return trace.notes.get("stages", {}).get(path[-1], stages.stage_of(path[-1])) if path else stages.OTHER


def metrics_of(sums: Sums) -> dict[str, float | None]:
    return {metric: value_of(metric, sums) for metric in METRICS}


def _sums(row: Row) -> Sums:
    metrics = row["metrics"]
    return metrics | {name: (metrics[name] or 0) * metrics[time] for name, time in WEIGHTS.items()}


def total(rows: Iterable[Row], operations: Collection[str] | None = None) -> Sums:
    """Of everything, or of what happened inside any of `operations`, nested ones included."""
    return added(_sums(row) for row in rows if operations is None or set(row["path"]) & set(operations))


def operations_in(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row["path"]))


def _inclusive(rows: Iterable[Row]) -> list[Row]:
    """A stored row holds only its own time. Each of these holds that of the operations inside it too."""
    parts = defaultdict(list)
    for row in rows:
        for depth in range(1, len(row["path"]) + 1):
            parts[row["process"], row["role"], row["phase"], tuple(row["path"][:depth])].append(_sums(row))
    return [
        {"process": process, "role": role, "phase": phase, "path": path, "metrics": metrics_of(added(own))}
        for (process, role, phase, path), own in parts.items()
    ]


def long_form(rows: Iterable[Row]) -> list[Row]:
    """One row per range and metric, as in GPUHwCounterSampler.csv."""
    return [
        {
            "range_name": "/".join(row["path"]),
            "metric_name": metric,
            "metric_value": value,
            "operation": row["path"][-1],
            **{name: row[name] for name in ("process", "role", "phase")},
        }
        for row in _inclusive(rows)
        for metric, value in row["metrics"].items()
    ]


def pooled(runs: Sequence[Counters]) -> Counters | None:
    """The repetitions that measured something as one: counts are means, percentages weighted means."""
    measured = [run for run in runs if run["ranges"]]
    if not measured:
        return runs[0] if runs else None
    parts = defaultdict(list)
    for row in (row for run in measured for row in run["ranges"]):
        share = {name: value / len(measured) for name, value in _sums(row).items()}
        parts[row["process"], row["role"], row["phase"], tuple(row["path"]), row["stage"]].append(share)
    warnings = [warning for run in measured for warning in run["warnings"]]
    warnings += [f"a repetition has no counters: {run['not_measured']}" for run in runs if not run["ranges"]]
    return {
        "not_measured": None,
        "warnings": list(dict.fromkeys(warnings)),
        "chips": sorted({chip for run in measured for chip in run["chips"]}),
        "ranges": [
            {
                "process": process,
                "role": role,
                "phase": phase,
                "path": list(path),
                "stage": stage,
                "metrics": metrics_of(added(own)),
            }
            for (process, role, phase, path, stage), own in parts.items()
        ],
    }
