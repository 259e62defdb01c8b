"""Reads the GPU traces of a run, whole or cut short. All times are CLOCK_MONOTONIC nanoseconds."""

import os
import re
import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from rlscope.errors import RLScopeError
from rlscope.trace import gpu_layout as layout
from rlscope.trace.gpu_layout import Record, Recorded
from rlscope.trace.gpu_problems import describe
from rlscope.trace.gpu_records import Extent, by_start, chunks, gather, read_extents
from rlscope.trace.reader import DamagedTrace

FOREVER_NS = 2**63 - 1
_RECORD_HEAD = struct.Struct("<II")
# A launch that fails, or is captured into a graph, leaves no activity either.
_TOLERATED_LAUNCHES = 64


class CallKind(IntEnum):
    OTHER = 0
    LAUNCH = 1
    """Queues a kernel, a graph, a copy or a set."""
    SYNC = 2
    """Waits for the GPU."""


class ActivityKind(IntEnum):
    KERNEL = 0
    COPY = 1
    SET = 2


# The stored records, with `kind` in the place of their last field, so that reading needs no conversion.
CALL = np.dtype([*layout.CALL.descr[:-1], ("kind", "<u4")])
ACTIVITY = layout.ACTIVITY

_VERSION = re.compile(r"(_v\d+|_ptsz|_ptds)+$")
_SYNC = re.compile(r"cu(da)?(\w*Synchronize|Memcpy(?!\w*Async))")
_LAUNCH = re.compile(r"cu(da)?(Launch(?!HostFunc)|GraphLaunch|Memcpy|Memset)")


def call_kind(name: str) -> CallKind:
    """A copy without Async in its name blocks, so it counts as a wait."""
    return CallKind.SYNC if _SYNC.match(name) else CallKind.LAUNCH if _LAUNCH.match(name) else CallKind.OTHER


class ApiTotal(NamedTuple):
    """Calls of a millisecond or more (waits, module loading) are counted apart, as slow ones."""

    calls: int
    ns: int
    slow_calls: int
    slow_ns: int


@dataclass
class GpuTrace:
    """One process's use of CUDA."""

    pid: int
    calls: np.ndarray = field(default_factory=lambda: np.empty(0, CALL))
    """By start. Outermost calls only, so those of one thread never overlap. The main thread's id is `pid`."""
    activities: np.ndarray = field(default_factory=lambda: np.empty(0, ACTIVITY))
    """By start. `correlation` is that of the call that queued it; `graph` is 0 outside a CUDA graph."""
    api_names: dict[int, str] = field(default_factory=dict)
    activity_names: dict[int, str] = field(default_factory=dict)
    api_totals: dict[str, ApiTotal] = field(default_factory=dict)
    has_calls: bool = True
    has_activities: bool = True
    """False if they were not recorded: an empty array then does not mean an idle GPU."""
    start_ns: int = 0
    covered_until_ns: int = FOREVER_NS
    """Later records are missing, because the budget ran out or the process was killed."""
    dropped: int = 0
    """Records that CUPTI lost, or delivered without times."""
    callback_ns: float = 0
    """The cost of our own callbacks per call, by a microbenchmark. CUPTI's share is not in it."""
    problem: str | None = None
    """Why tracing did not start, or stopped: the cause and the cure."""
    warnings: dict[str, bool] = field(default_factory=dict)
    """Each message, and whether it means that data is missing."""


class GpuRun(NamedTuple):
    traces: list[GpuTrace]
    """Those that hold a measurement, by start. A process that calls exec can have several."""
    not_measured: str | None
    """The cause and the cure, if no trace has activities."""
    warnings: dict[str, bool]


def read_gpu_run(trace_directory: Path, absence: str | None = None) -> GpuRun:
    """`absence` is run.json's `gpu_absence`: what it means if no process left a GPU trace."""
    traces, problems = [], []
    for path in sorted(trace_directory.glob(f"*{layout.SUFFIX}")):
        try:
            traces.append(read_gpu_trace(path))
        except DamagedTrace as damage:
            problems.append(str(damage))
    traces.sort(key=lambda trace: trace.start_ns)
    problems += [trace.problem for trace in traces if trace.problem]
    warnings = {message: is_missing for trace in traces for message, is_missing in trace.warnings.items()}
    usable = [trace for trace in traces if trace.has_calls or trace.has_activities or trace.api_totals]
    if any(trace.has_activities for trace in traces):
        return GpuRun(usable, None, warnings | {f"GPU data is missing: {text}": True for text in problems})
    if usable and not problems:
        return GpuRun(usable, "only CUDA calls were recorded; leave out --no-cuda-activities", warnings)
    return GpuRun(usable, problems[0] if problems else absence or "the run holds no GPU trace", warnings)


def read_gpu_trace(path: Path) -> GpuTrace:
    try:
        with path.open("rb") as file:
            return _parse(path, file)
    except OSError as error:
        raise DamagedTrace(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, IndexError) as error:
        raise DamagedTrace(f"{path} is damaged or cut short") from error


def _parse(path: Path, file: BinaryIO) -> GpuTrace:
    content, size = file.read(layout.LOG_OFFSET), path.stat().st_size
    header = np.frombuffer(content, layout.HEADER, 1)[0]
    if header["magic"] != layout.MAGIC:
        raise DamagedTrace(f"{path} is not an RL-Scope GPU trace")
    if header["version"] != layout.VERSION:
        raise RLScopeError(
            f"{path} has GPU trace format {header['version']}; this release reads {layout.VERSION}"
        )
    totals = np.frombuffer(content, layout.API_TOTAL, layout.API_SLOTS, layout.TOTALS_OFFSET)
    log = _index_log(file, size)
    api_names = {slot: _VERSION.sub("", name) for slot, name in _names(file, log[Record.API_NAME]).items()}
    activity_names = _names(file, log[Record.ACTIVITY_NAME])
    nestings = bytearray()
    calls = _calls(by_start(file, log[Record.CALLS], layout.CALL), api_names, nestings)
    activities = _activities(
        by_start(file, log[Record.ACTIVITIES], layout.ACTIVITY), activity_names, nestings
    )
    trace = GpuTrace(
        pid=int(header["pid"]),
        calls=gather(calls, CALL, log[Record.CALLS], path.parent),
        activities=gather(activities, ACTIVITY, log[Record.ACTIVITIES], path.parent),
        api_names=api_names,
        activity_names=activity_names,
        api_totals=_totals_by_name(totals, api_names),
        has_calls=bool(header["recorded"] & Recorded.API_CALLS),
        has_activities=bool(header["recorded"] & Recorded.ACTIVITIES),
        start_ns=int(header["start_ns"]),
        dropped=int(header["dropped"]) + int(header["untimed"]),
        callback_ns=float(header["callback_ns"]),
        problem=describe(header),
    )
    if header["recorded"]:
        _note_gaps(trace, header, is_truncated=size < layout.LOG_OFFSET + int(header["log_bytes"]))
    return trace


def _index_log(file: BinaryIO, end: int) -> dict[int, list[Extent]]:
    """A torn last record is left out. Kinds that we do not know are ignored, so format 1 can gain some."""
    extents, position = defaultdict(list), layout.LOG_OFFSET
    while position + _RECORD_HEAD.size <= end:
        kind, size = _RECORD_HEAD.unpack(os.pread(file.fileno(), _RECORD_HEAD.size, position))
        position += _RECORD_HEAD.size + size
        if position <= end and size:
            extents[kind].append((position - size, size))
    return extents


def _names(file: BinaryIO, extents: list[Extent]) -> dict[int, str]:
    return {
        int.from_bytes(body[:4], "little"): str(body[4:], "utf-8", "replace")
        for body in read_extents(file, extents)
    }


def _name_check(names: dict[int, str]) -> Callable[[np.ndarray], None]:
    known = np.array(list(names), np.int64)

    def check(records: np.ndarray) -> None:
        if not np.isin(np.ascontiguousarray(records["name"]), known).all():
            raise ValueError("a record has no name")

    return check


def _calls(parts: Iterable[np.ndarray], names: dict[int, str], nestings: bytearray) -> Iterator[np.ndarray]:
    """The outermost ones. Each other one adds `its correlation << 32 | its outer call's` to `nestings`."""
    kinds, require_names = np.zeros(layout.API_SLOTS, np.uint32), _name_check(names)
    kinds[list(names)] = [call_kind(name) for name in names.values()]
    for stored in parts:
        is_nested = stored["outer"] != 0
        nested = stored.take(np.flatnonzero(is_nested))
        inner, outer = nested["correlation"].astype(np.uint64), nested["outer"]
        nestings += (inner << np.uint64(32) | outer)[inner != outer].tobytes()
        calls = stored.take(np.flatnonzero(~is_nested)).view(CALL)
        require_names(calls)
        calls["kind"] = kinds.take(calls["name"])
        yield calls


def _activities(
    parts: Iterable[np.ndarray], names: dict[int, str], nestings: bytearray
) -> Iterator[np.ndarray]:
    """Work that a driver call queued from inside a runtime call belongs to that runtime call."""
    pairs, half, require_names = np.frombuffer(nestings, np.uint64), np.uint64(32), _name_check(names)
    pairs.sort(kind="stable")
    for activities in parts:
        require_names(activities)
        if len(pairs):
            ids = activities["correlation"].astype(np.uint64)
            found = pairs.take(np.searchsorted(pairs, ids << half), mode="clip")
            activities["correlation"] = np.where(found >> half == ids, found, ids).astype(np.uint32)
        yield activities


def _latest_end_ns(records: np.ndarray, earliest_ns: int) -> int:
    return max([earliest_ns, *(int(chunk["end_ns"].max()) for chunk in chunks(records))])


def _totals_by_name(totals: np.ndarray, names: dict[int, str]) -> dict[str, ApiTotal]:
    """Several versions of an API share its name."""
    slots = defaultdict(list)
    for slot, name in names.items():
        slots[name].append(slot)
    return {
        name: ApiTotal(*(int(totals[column][shared].sum()) for column in ApiTotal._fields))
        for name, shared in slots.items()
    }


def _note_gaps(trace: GpuTrace, header: Any, is_truncated: bool) -> None:
    def end_coverage(at_ns: int, message: str, is_missing: bool = True) -> None:
        trace.covered_until_ns = min(trace.covered_until_ns, max(int(at_ns), trace.start_ns))
        trace.warnings[message] = is_missing

    # CUPTI may hold activities back long after their calls are in the file.
    last_activity_ns = _latest_end_ns(trace.activities, trace.start_ns)
    later_calls = trace.calls[bisect_right(trace.calls["start_ns"], last_activity_ns) :]
    unanswered = int((later_calls["kind"] == CallKind.LAUNCH).sum()) if trace.has_activities else 0
    if header["full_since_ns"]:
        message = "the GPU timeline ends early; --rlscope-timeline-mb raises its budget"
        end_coverage(
            header["full_since_ns"], "the GPU timeline ends early" if trace.problem else message, False
        )
    if is_truncated:
        last_call_ns = _latest_end_ns(trace.calls, trace.start_ns)
        ends = [last_call_ns] * trace.has_calls + [last_activity_ns] * trace.has_activities
        end_coverage(min(ends, default=trace.start_ns), "a GPU trace file is cut short")
    elif not header["finished"]:
        may_be_held_back = unanswered or (trace.has_activities and not trace.has_calls)
        message = "a process ended before its last GPU records were written"
        end_coverage(last_activity_ns if may_be_held_back else header["flushed_ns"], message)
    elif unanswered > trace.dropped + _TOLERATED_LAUNCHES and not header["full_since_ns"]:
        message = "GPU records stop while launches go on; run without the framework's own profiler"
        end_coverage(last_activity_ns, message)
    if trace.dropped:
        trace.warnings[f"CUPTI lost {trace.dropped} GPU records or their times, so GPU time is too low"] = (
            True
        )
    if count := header["unreadable_buffers"]:
        trace.warnings[f"{count} of CUPTI's buffers could not be read to the end, so GPU time is too low"] = (
            True
        )
