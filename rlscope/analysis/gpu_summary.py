"""Adds the GPU to the summary of a run's exact CPU totals. docs/overlap.md describes the fields."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from rlscope import stages
from rlscope.analysis import gpu_totals
from rlscope.analysis.cuda_costs import CudaCosts, call_costs_ns
from rlscope.analysis.gpu_intervals import END_OF_TIME, length_before
from rlscope.analysis.overlap import overlap
from rlscope.analysis.overlap_rows import Context, ProcessOverlap
from rlscope.analysis.summary import Summary, find_main
from rlscope.analysis.timeline import Clock, Slots
from rlscope.analysis.totals import Row, operation_and_stage
from rlscope.trace.gpu import GpuRun, GpuTrace
from rlscope.trace.reader import Trace

_NOTABLE_SHARE = 1e-3
_TABLE_NUMBERS = {
    "devices": ("busy_sec", "kernel_sec"),
    "operations": ("launched_sec", "kernels", "copies", "call_sec", "sync_sec"),
    "api_calls": ("seconds", "calls"),
}


def add_gpu(summary: Summary, traces: Sequence[Trace], run: GpuRun, costs: CudaCosts | None = None) -> None:
    summary["gpu_not_measured"] = run.not_measured
    warn(summary, run.warnings)
    if not run.traces:
        return
    main = find_main(traces)
    ordered = [main, *sorted((trace for trace in traces if trace is not main), key=_birth_ns)]
    named, operations, api_calls = [], [], []
    strangers = (f"(other process #{number})" for number in itertools.count(1))
    for gpu in run.traces:
        host = host_of(gpu, ordered)
        if host is None:
            named.append((next(strangers), gpu))
            continue
        process = summary["processes"][host]
        named.append((process["process"], gpu))
        laid = lay_over(ordered[host], gpu, costs)
        operations += split_process(summary, process, laid)
        if host == 0:
            api_calls = gpu_totals.api_calls(gpu, laid.window)
    if run.not_measured is None:
        summary["gpu"] = gpu_field(named, Clock(main).window, operations, api_calls)
    warn(summary, _caveats(summary))
    if costs is None and any(len(gpu.calls) and gpu.has_activities for gpu in run.traces):
        warn(summary, {"CUPTI's cost is not taken out of CUDA time; rls-prof --calibrate measures it": False})


def _birth_ns(trace: Trace) -> int:
    return int(trace.header["start"]["monotonic_ns"])


def host_of(gpu: GpuTrace, traces: Sequence[Trace]) -> int | None:
    """After exec, a pid has several traces."""
    earlier = [
        n for n, trace in enumerate(traces) if trace.pid == gpu.pid and _birth_ns(trace) <= gpu.start_ns
    ]
    return max(earlier, key=lambda number: _birth_ns(traces[number]), default=None)


def lay_over(trace: Trace, gpu: GpuTrace, costs: CudaCosts | None = None) -> ProcessOverlap:
    slots, clock = Slots(trace), Clock(trace)
    covered_ticks = np.zeros(len(slots), np.int64)

    def timeline() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        yield np.array([_birth_ns(trace)]), np.array([0])
        elapsed = 0
        for ticks, owners in slots.stretches():
            np.add.at(covered_ticks, owners, ticks)
            ends = np.cumsum(ticks) + elapsed
            elapsed = int(ends[-1])
            yield clock.monotonic_ns(ends), owners

    def of_calls(calls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return call_costs_ns(replace(gpu, calls=calls), costs)

    found = overlap(timeline(), len(slots), gpu, clock.window, of_calls)
    in_window = trace.in_window(np.array([phase for phase, _ in slots.contexts]))
    contexts = [
        Context(trace.phase_name(phase), *operation_and_stage(trace, operation))
        if number and counted
        else None
        for number, ((phase, operation), counted) in enumerate(zip(slots.contexts, in_window, strict=True))
    ]
    return ProcessOverlap(found, gpu, clock.window, contexts, covered_ticks * trace.seconds_per_tick)


def split_process(summary: Summary, process: Row, laid: ProcessOverlap) -> list[Row]:
    """Replaces the process's rows of the breakdown, and returns its rows of `gpu.operations`."""
    own = [row for row in summary["breakdown"] if row["process"] == process["process"]]
    others = [row for row in summary["breakdown"] if row["process"] != process["process"]]
    rows, cost_sec = laid.split([row for row in own if row["role"] != "thread"])
    rows += [row | {"resource": None} for row in own if row["role"] == "thread"]
    process["overhead_sec"] += cost_sec
    if process["role"] == "main":
        summary["overhead_sec"] = process["overhead_sec"]
        summary["correction"]["cuda_sec"] = cost_sec
    summary["breakdown"] = rows + others if process["role"] == "main" else others + rows
    return [{"process": process["process"], "role": process["role"], **row} for row in laid.operations()]


def gpu_field(
    named: Sequence[tuple[str, GpuTrace]], window: np.ndarray, operations: list[Row], api_calls: list[Row]
) -> dict[str, Any]:
    measured = [(name, gpu) for name, gpu in named if gpu.has_activities]
    devices = [
        {"process": name, **row} for name, gpu in measured for row in gpu_totals.busy_by_device(gpu, window)
    ]
    if len(devices) == 1:
        whole = {name: devices[0][name] for name in _TABLE_NUMBERS["devices"]}
    else:
        whole = gpu_totals.busy([gpu for _, gpu in measured], window)
    until = min(END_OF_TIME, *(gpu.covered_until_ns for _, gpu in measured))
    return {
        **whole,
        "covered_sec": int(length_before(window, np.array([until]))[0]) / 1e9,
        "devices": devices,
        "operations": operations,
        "api_calls": api_calls,
    }


def warn(summary: Summary, warnings: Mapping[str, bool]) -> None:
    """Each message comes with whether it means that data is missing."""
    summary["warnings"] += [message for message in warnings if message not in summary["warnings"]]
    summary["complete"] &= not any(warnings.values())


def _caveats(summary: Summary) -> dict[str, bool]:
    rows = [row for row in summary["breakdown"] if row["role"] == "main"]
    notable_sec, caveats = _NOTABLE_SHARE * summary["wall_sec"], []
    uncovered_sec = sum(row["uncorrected_seconds"] for row in rows if row["resource"] is None)
    if summary["gpu"] and uncovered_sec > notable_sec:
        caveats.append(
            "the timelines cover only part of the window: in the rest, the resource is unknown and CUDA "
            "calls count as their caller's time (--rlscope-timeline-mb raises the budget)"
        )
    if summary["correction"].get("cuda_sec"):
        caveats += [
            f"over-corrected: {row['category'] or 'GPU'} time in {row['operation']} is below zero, "
            "because CUDA calls cost less to trace here than in the calibration"
            for row in rows
            if row["seconds"] < -notable_sec / 10 and row["stage"] != stages.STARTUP
        ]
    return dict.fromkeys(caveats, False)


def add_mean_gpu(mean: Summary, summaries: Sequence[Summary]) -> None:
    mean |= _mean_gpu(summaries)
    costs = [(summary.get("correction") or {}).get("cuda_sec") for summary in summaries]
    if any(cost is not None for cost in costs):
        mean["correction"]["cuda_sec"] = fmean(cost or 0 for cost in costs)


def _mean_gpu(summaries: Sequence[Summary]) -> dict[str, Any]:
    """What one repetition did not measure, the mean does not claim."""
    gpus = [summary["gpu"] for summary in summaries]
    if None in gpus:
        reason = summaries[gpus.index(None)].get("gpu_not_measured")
        return {"gpu": None, "gpu_not_measured": f"in some repetitions, {reason}" if any(gpus) else reason}
    mean = {name: fmean(gpu[name] for gpu in gpus) for name in ("busy_sec", "kernel_sec", "covered_sec")}
    tables = {
        table: _mean_table([gpu[table] for gpu in gpus], numbers) for table, numbers in _TABLE_NUMBERS.items()
    }
    return {"gpu": mean | tables, "gpu_not_measured": None}


def _mean_table(tables: Sequence[list[Row]], numbers: Sequence[str]) -> list[Row]:
    groups = defaultdict(list)
    for row in (row for table in tables for row in table):
        groups[tuple(item for item in row.items() if item[0] not in numbers)].append(row)
    return [
        dict(key)
        | {
            name: None
            if any(row[name] is None for row in rows)
            else sum(row[name] for row in rows) / len(tables)
            for name in numbers
        }
        for key, rows in groups.items()
    ]
