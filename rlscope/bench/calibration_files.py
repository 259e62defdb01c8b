"""The CPU tracer's calibration JSON files: the cost of each kind of event, over a cell's repetitions."""

import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rlscope import results

FORMAT = 1
# Per file: the name in its fields, and the key in a summary's `correction.costs_ns`.
FILES: dict[str, dict[str, str]] = {
    "pyprof_overhead/category_events.python_annotation.json": {"pyprof_annotation": "operation"},
    "pyprof_overhead/category_events.python_clib_interception.json": {
        "pyprof_interception": "native_call",
        "hooked_call": "hooked_call",
    },
}


def calibration_files(summaries: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    corrections = [summary["correction"] for summary in summaries if summary.get("correction")]
    costs = [correction.get("costs_ns") or {} for correction in corrections]
    files = {}
    for path, keys in FILES.items():
        fields: dict[str, Any] = {}
        for name, key in keys.items():
            samples = [cost[key] / 1000 for cost in costs if cost.get(key) is not None]
            fields[f"mean_{name}_overhead_per_call_us"] = statistics.fmean(samples) if samples else None
            fields[f"std_{name}_overhead_per_call_us"] = statistics.stdev(samples) if samples[1:] else None
            fields[f"num_{name}_overhead_per_call_us"] = len(samples) or None
        measured = any(value is not None for value in fields.values())
        method = " and ".join(sorted({correction["method"] for correction in corrections}))
        files[path] = {
            "format": FORMAT,
            "measured": measured,
            "method": method if measured else None,
            **fields,
        }
    return files


def write_calibration_files(directory: Path) -> None:
    summaries = [results.read_summary(run) for run in results.repetition_directories(directory)]
    for name, content in calibration_files(summaries).items():
        (directory / name).parent.mkdir(exist_ok=True)
        results.write_json(directory / name, content)
