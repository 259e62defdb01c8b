"""Lays one process's CUDA calls and GPU work over its CPU timeline, in one pass and in bounded memory.

The timeline says which slot (an operation and a layer) owns each stretch of time. CUDA's side is a state of
five bits. The pass sums nanoseconds per slot and state, and `Overlap` says what each state means.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rlscope.analysis.gpu_intervals import END_OF_TIME, Cursor, contains, union
from rlscope.analysis.timeline import LAYERS
from rlscope.trace.gpu import CallKind, GpuTrace
from rlscope.tracer.codes import Layer

Timeline = Iterable[tuple[np.ndarray, np.ndarray]]
"""Chunks of (the time at which each stretch ends, its slot). The first stretch starts at time 0."""
CallCosts = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""The profiler's nanoseconds inside each of these calls, and after it."""

_BUSY, _OWN_CALL, _OWN_SYNC, _OTHER_CALL, _OTHER_SYNC = _BITS = (1, 2, 4, 8, 16)
_UNKNOWN = 32
_STATES = _UNKNOWN + 1
_BIT_OF = np.array(_BITS, np.uint8)
# Correlation ids count a process's calls. No timeline's budget holds this many.
_MOST_CORRELATIONS = 2**28


class Doing(IntEnum):
    OWN_LAYER = 0
    CALL = 1
    SYNC = 2


class Gpu(IntEnum):
    IDLE = 0
    BUSY = 1
    UNKNOWN = 2


class Launchers:
    """The context in which each call was made, by correlation id; 0 if that is not known."""

    def __init__(self) -> None:
        self._contexts = np.zeros(1, np.uint16)

    def note(self, correlations: np.ndarray, contexts: np.ndarray) -> None:
        places = correlations % _MOST_CORRELATIONS
        if (needed := int(places.max(initial=0)) + 2) > len(self._contexts):
            self._contexts.resize(needed + needed // 8, refcheck=False)
        self._contexts[places] = contexts

    def contexts(self, correlations: np.ndarray) -> np.ndarray:
        return self._contexts.take(correlations % _MOST_CORRELATIONS, mode="clip")


@dataclass
class Overlap:
    """`ns`, `calls` and `cost_ns` are indexed by [slot, Doing, Gpu]. A call counts where it starts."""

    ns: np.ndarray
    calls: np.ndarray
    cost_ns: np.ndarray
    launchers: Launchers


def overlap(
    timeline: Timeline, slot_count: int, gpu: GpuTrace, window: np.ndarray, costs: CallCosts | None = None
) -> Overlap:
    """Calls that start outside `window`, a union, are not counted and cost nothing."""
    sums = _Pass(slot_count, gpu, window, costs)
    afterwards = (np.array([END_OF_TIME]), np.array([0]))
    for ends, slots in itertools.chain(timeline, [afterwards]):
        sums.add(ends, slots)
    return sums.result()


class _Pass:
    def __init__(self, slot_count: int, gpu: GpuTrace, window: np.ndarray, costs: CallCosts | None) -> None:
        self._gpu, self._window, self._costs = gpu, window, costs
        self._calls, self._activities = Cursor(gpu.calls), Cursor(gpu.activities)
        self._now = 0
        self._reach = [0] * len(_BITS)
        self._ns = np.zeros(slot_count * _STATES, np.int64)
        self._counts = np.zeros(slot_count * _STATES, np.int64)
        self._inside_ns, self._after_ns = np.zeros((2, slot_count * _STATES))
        self._launchers = Launchers()
        # A backend's helper threads work for it. Beside Python, another thread's call delays nobody.
        self._lends_time = np.arange(slot_count) % LAYERS == Layer.Backend

    def add(self, ends: np.ndarray, slots: np.ndarray) -> None:
        last = min(int(ends[-1]), END_OF_TIME) if len(ends) else 0
        while self._now < last:
            until = min(last, self._calls.horizon, self._activities.horizon)
            if self._now < self._gpu.covered_until_ns:
                until = min(until, self._gpu.covered_until_ns)
            until = max(until, self._now + 1)
            first, final = np.searchsorted(ends, self._now, "right"), np.searchsorted(ends, until)
            edges = np.concatenate(([self._now], ends[first:final], [until]))
            self._add_span(edges, slots[first : final + 1])
            self._now = until

    def _add_span(self, edges: np.ndarray, slots: np.ndarray) -> None:
        calls, activities = self._calls.take_before(edges[-1]), self._activities.take_before(edges[-1])
        starts = np.maximum(calls["start_ns"], self._now)
        is_own = calls["thread"] == self._gpu.pid
        if self._now < self._gpu.covered_until_ns:
            changes, states = self._states(calls, starts, is_own, activities, int(edges[-1]))
        else:
            changes, states = edges[:1], np.array([_UNKNOWN], np.uint8)

        # Give each stretch to the state in which it starts, then move what follows each change of state.
        cells = slots * _STATES
        stretch = np.searchsorted(edges, changes[1:]) - 1
        np.maximum(stretch, 0, out=stretch)
        changes_before = np.cumsum(np.bincount(stretch + 1, minlength=len(edges))[:-1])
        np.add.at(self._ns, cells + states[changes_before], edges[1:] - edges[:-1])
        rest, changed = edges[stretch + 1] - changes[1:], cells[stretch]
        np.add.at(self._ns, changed + states[1:], rest)
        np.add.at(self._ns, changed + states[:-1], -rest)

        if len(calls):
            callers = slots[np.searchsorted(edges, starts, "right") - 1]
            self._launchers.note(calls["correlation"], callers // LAYERS)
            counted = (is_own | self._lends_time[callers] | (callers < LAYERS)) & contains(
                self._window, starts
            )
            cells = (callers * _STATES + states[np.searchsorted(changes, starts, "right") - 1])[counted]
            np.add.at(self._counts, cells, 1)
            if self._costs:
                for sums, cost in zip((self._inside_ns, self._after_ns), self._costs(calls), strict=True):
                    np.add.at(sums, cells, cost[counted])

    def _states(
        self, calls: np.ndarray, starts: np.ndarray, is_own: np.ndarray, activities: np.ndarray, until: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The times at which the state changes, from now on, and the state after each."""
        ends, is_sync = np.maximum(calls["end_ns"], starts), calls["kind"] == CallKind.SYNC
        groups = (is_own & ~is_sync, is_own & is_sync, ~(is_own | is_sync), ~is_own & is_sync)
        work_starts = activities["start_ns"]
        intervals = [
            (work_starts, np.maximum(activities["end_ns"], work_starts)),
            *((starts[chosen], ends[chosen]) for chosen in map(np.flatnonzero, groups)),
        ]
        toggles = []
        for bit, (opens, closes) in enumerate(intervals):
            if len(opens) or self._reach[bit] > self._now:
                edges = union(opens, closes, max(self._reach[bit], self._now))
                self._reach[bit] = int(edges[-1])
                edges[0] = self._now
                toggles.append(np.minimum(edges, until) << 3 | bit)
        # The parts are sorted already, which the stable sort only has to merge.
        merged = np.sort(np.concatenate([*toggles, np.empty(0, np.int64)]), kind="stable")
        changes = np.concatenate(([self._now], merged >> 3))
        states = np.zeros(len(changes), np.uint8)
        np.bitwise_xor.accumulate(_BIT_OF[merged & 7], out=states[1:])
        return changes, states

    def result(self) -> Overlap:
        shape = (len(self._lends_time), len(Doing), len(Gpu))
        found = Overlap(
            np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape), self._launchers
        )
        slots = np.arange(shape[0])
        for state in range(_STATES):
            gpu = Gpu.UNKNOWN if state == _UNKNOWN else state & _BUSY
            doing = np.where(self._lends_time, _doing(state, True), _doing(state, False))
            found.ns[slots, doing, gpu] += self._ns[state::_STATES]
            found.cost_ns[slots, doing, gpu] += self._inside_ns[state::_STATES]
            found.cost_ns[:, Doing.OWN_LAYER, gpu] += self._after_ns[state::_STATES]
            if gpu != Gpu.UNKNOWN:
                # A call of no length never shows in the state.
                found.calls[slots, np.maximum(doing, Doing.CALL), gpu] += self._counts[state::_STATES]
        return found


def _doing(state: int, lends_time: bool) -> Doing:
    ranked = [(_OWN_SYNC, Doing.SYNC), (_OWN_CALL, Doing.CALL)]
    ranked += [(_OTHER_CALL, Doing.CALL), (_OTHER_SYNC, Doing.SYNC)] * lends_time
    return next((doing for bit, doing in ranked if state & bit), Doing.OWN_LAYER)
