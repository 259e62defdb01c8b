"""The mean of several repetitions, in the form of one summary."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from rlscope.analysis.activities import combine, mean_over_time
from rlscope.analysis.hardware import pooling_warning
from rlscope.analysis.summary import Summary
from rlscope.analysis.totals import Row, costliest

_NUMBERS = (
    "wall_sec",
    "overhead_sec",
    "cpu_sec",
    "env_steps",
    "updates",
    "passes",
    "progress_fraction",
    "timeline_coverage",
)
_PROCESS_NUMBERS = (
    *("wall_sec", "overhead_sec", "cpu_sec", "queued_sec", "threads", "torch_threads", "cores"),
    *("env_steps", "simulation_sec", "awaited_alone_sec"),
)


def mean_of(repetitions: Mapping[str, Summary]) -> Summary:
    summaries = list(repetitions.values())
    first = summaries[0]
    waits: list[Any] = [summary.get("worker_wait") for summary in summaries]
    return {
        **first,
        **_mean_fields(summaries, _NUMBERS),
        "complete": all(summary["complete"] for summary in summaries),
        "warnings": [*filter(None, [pooling_warning(summaries)]), *_warnings(repetitions)],
        "metadata": _shared([summary["metadata"] for summary in summaries]),
        "correction": _correction([summary.get("correction") for summary in summaries]),
        "processes": _mean_rows(summaries, "processes", _PROCESS_NUMBERS),
        "worker_wait": _mean_fields(waits, list(waits[0])) if all(waits) else None,
        "breakdown": _mean_rows(summaries, "breakdown", ("seconds", "uncorrected_seconds", "calls")),
        "native_calls": costliest(_mean_rows(summaries, "native_calls", ("seconds", "calls"))),
        **_course(summaries),
        "settings": _shared([summary.get("settings") or {} for summary in summaries]),
        "repetitions": list(repetitions),
    }


def _correction(corrections: Sequence[Any]) -> dict[str, Any] | None:
    if not all(corrections):
        return None
    return corrections[0] | {
        part: _mean_fields([correction[part] for correction in corrections], list(corrections[0][part]))
        for part in ("costs_ns", "events")
    }


def _course(summaries: Sequence[Summary]) -> dict[str, Any]:
    """An imported trace has none of these."""
    if not all(summary.get("over_time") for summary in summaries):
        return dict.fromkeys(("loop", "activities", "over_time"))
    loops = [summary["loop"] for summary in summaries]
    return {
        "loop": _mean_fields(loops, list(loops[0])),
        "activities": combine((1 / len(summaries), summary["activities"]) for summary in summaries),
        "over_time": mean_over_time([summary["over_time"] for summary in summaries]),
    }


def _mean_fields(records: Sequence[Mapping[str, Any]], names: Sequence[str]) -> dict[str, float | None]:
    """What one repetition did not measure, the mean does not claim."""
    columns: dict[str, list[Any]] = {name: [record.get(name) for record in records] for name in names}
    return {name: None if None in values else fmean(values) for name, values in columns.items()}


def _mean_rows(summaries: Sequence[Summary], table: str, numbers: Sequence[str]) -> list[Row]:
    sums: dict[tuple[tuple[str, Any], ...], dict[str, Any]] = defaultdict(lambda: dict.fromkeys(numbers, 0.0))
    for summary in summaries:
        for row in summary.get(table) or ():
            total = sums[tuple((name, value) for name, value in row.items() if name not in numbers)]
            for name in numbers:
                is_measured = total[name] is not None and row.get(name) is not None
                total[name] = total[name] + row[name] / len(summaries) if is_measured else None
    return [dict(key) | total for key, total in sums.items()]


def _warnings(repetitions: Mapping[str, Summary]) -> list[str]:
    sources = defaultdict(list)
    for name, summary in repetitions.items():
        for warning in summary["warnings"]:
            sources[warning].append(name)
    return [
        warning if len(names) == len(repetitions) else f"{warning} ({', '.join(names)})"
        for warning, names in sources.items()
    ]


def _shared(records: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Only what all repetitions agree on, which leaves out the seed."""
    shared = {}
    for name, first in records[0].items():
        values = [record.get(name) for record in records]
        if all(isinstance(value, dict) for value in values):
            shared[name] = _shared(values)  # type: ignore[arg-type]
        elif all(value == first for value in values):
            shared[name] = first
    return shared
