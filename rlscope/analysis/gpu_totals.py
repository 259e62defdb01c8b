"""What needs no CPU timeline: how long the GPU was busy, and the calls and the work inside a window."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from rlscope.analysis.gpu_intervals import END_OF_TIME, Cursor, contains, shared_length, union
from rlscope.analysis.overlap import Launchers
from rlscope.analysis.totals import Row
from rlscope.trace.gpu import ActivityKind, GpuTrace, call_kind
from rlscope.trace.gpu_records import chunks

API_CALLS_SHOWN = 20


class _Busy:
    def __init__(self, window: np.ndarray) -> None:
        self._window = window
        self._ns = {"busy_sec": 0, "kernel_sec": 0}
        self._reach = dict(self._ns)

    def add(self, starts: np.ndarray, ends: np.ndarray, is_kernel: np.ndarray) -> None:
        for name, chosen in (("busy_sec", slice(None)), ("kernel_sec", is_kernel)):
            edges = union(starts[chosen], ends[chosen], self._reach[name])
            self._reach[name] = int(edges[-1])
            self._ns[name] += shared_length(edges, self._window)

    def seconds(self) -> dict[str, float]:
        return {name: ns / 1e9 for name, ns in self._ns.items()}


def _columns(activities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts = np.ascontiguousarray(activities["start_ns"])
    return starts, np.maximum(activities["end_ns"], starts), activities["kind"] == ActivityKind.KERNEL


def _in_order(traces: Sequence[GpuTrace]) -> Iterator[np.ndarray]:
    cursors, until = [Cursor(trace.activities) for trace in traces], 0
    while until < END_OF_TIME:
        until = min(cursor.horizon for cursor in cursors)
        merged = np.concatenate([cursor.take_before(until) for cursor in cursors])
        yield merged[np.argsort(merged["start_ns"], kind="stable")]


def busy(traces: Sequence[GpuTrace], window: np.ndarray) -> dict[str, float]:
    """The union over every stream, device and process."""
    total = _Busy(window)
    for activities in _in_order(traces) if len(traces) > 1 else chunks(traces[0].activities):
        total.add(*_columns(activities))
    return total.seconds()


def busy_by_device(trace: GpuTrace, window: np.ndarray) -> list[Row]:
    totals: dict[int, _Busy] = {}
    for activities in chunks(trace.activities):
        columns, devices = _columns(activities), activities["device"]
        is_one = devices.min() == devices.max()
        for device in (devices[:1] if is_one else np.unique(devices)).tolist():
            own = columns if is_one else [column[devices == device] for column in columns]
            totals.setdefault(device, _Busy(window)).add(*own)
    return [{"device": device, **totals[device].seconds()} for device in sorted(totals)]


def launched(trace: GpuTrace, launchers: Launchers, contexts: int, window: np.ndarray) -> np.ndarray:
    """Per context: the nanoseconds, kernels and copies of the work that it queued.

    Context 0 has the work inside the window whose launcher is not known.
    """
    sums = np.zeros((3, contexts))
    for activities in chunks(trace.activities):
        starts, ends, is_kernel = _columns(activities)
        owners = launchers.contexts(activities["correlation"]).astype(np.intp)
        counted = (owners > 0) | contains(window, starts)
        for total, values in zip(sums, (ends - starts, is_kernel, ~is_kernel), strict=True):
            total += np.bincount(owners, values * counted, contexts)
    return sums.T


def api_calls(trace: GpuTrace, window: np.ndarray) -> list[Row]:
    """Of every thread. Several versions of an API share its name."""
    ns, counts = np.zeros((2, max(trace.api_names, default=0) + 1))
    for calls in chunks(trace.calls):
        starts, names = np.ascontiguousarray(calls["start_ns"]), calls["name"].astype(np.intp)
        counted = contains(window, starts)
        ns += np.bincount(names, np.maximum(calls["end_ns"] - starts, 0) * counted, len(ns))
        counts += np.bincount(names, counted, len(ns))
    ns_by_name: Counter[str] = Counter()
    counts_by_name: Counter[str] = Counter()
    for number in np.flatnonzero(counts).tolist():
        ns_by_name[trace.api_names[number]] += int(ns[number])
        counts_by_name[trace.api_names[number]] += int(counts[number])
    return [
        {
            "name": name,
            "kind": call_kind(name).name.lower(),
            "seconds": time / 1e9,
            "calls": counts_by_name[name],
        }
        for name, time in ns_by_name.most_common(API_CALLS_SHOWN)
    ]
