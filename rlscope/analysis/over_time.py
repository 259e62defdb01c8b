"""Cuts the main process's window into slices, and tells the activities in each apart."""

from typing import Any

import numpy as np

from rlscope import stages
from rlscope.analysis.activities import Part, Slice, abridged, combine
from rlscope.analysis.correction import overhead_ticks
from rlscope.analysis.counts import Counts
from rlscope.analysis.totals import operation_and_stage
from rlscope.trace import layout
from rlscope.trace.reader import Trace
from rlscope.tracer.codes import ACTIVITIES, Layer

SLICES = 100
# What is left of sums that cancel.
_NO_TIME = 1e-10


def over_time(main: Trace, counts: Counts, cost_scale: float) -> dict[str, Any]:
    """The summary's `activities` and `over_time`."""
    history = counts.history
    inside = np.flatnonzero(history.in_window)
    if not len(inside):
        return {"activities": None, "over_time": None}
    slices = _Slices(counts, inside)
    slices.add_seconds(main, *_seconds(main, cost_scale))
    slices.add_counts()
    activities = combine((1, piece["activities"]) for piece in slices.pieces)
    return {"activities": activities, "over_time": [abridged(piece) for piece in slices.pieces]}


def _seconds(trace: Trace, cost_scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Buckets, sites and corrected seconds. What no bucket on disk holds goes to the one after them."""

    def corrected(sites: np.ndarray) -> np.ndarray:
        return (sites["ticks"] - overhead_ticks(trace, sites, cost_scale)) * trace.seconds_per_tick

    site_count = len(trace.sites)
    rows = np.frombuffer(b"".join(rows.tobytes() for _, rows in trace.buckets), layout.BUCKET_ROW)
    buckets = np.repeat(np.arange(len(trace.buckets)), [len(rows) for _, rows in trace.buckets])
    order = np.argsort(rows["site"], kind="stable")[: np.count_nonzero(rows["site"] < site_count)]
    numbers = rows["site"][order].astype(np.intp)
    running = trace.sites[numbers]
    for name in set(rows.dtype.names or ()) - {"site"}:
        running[name] = rows[name][order]
    so_far = corrected(running)
    seconds = np.where(np.diff(numbers, prepend=-1) > 0, so_far, np.diff(so_far, prepend=0))
    rest = corrected(trace.sites) - np.bincount(numbers, seconds, site_count)
    return (
        np.append(buckets[order], np.full(site_count, len(trace.buckets))),
        np.append(numbers, np.arange(site_count)),
        np.append(seconds, rest),
    )


class _Slices:
    """Whole buckets make a slice, so nothing in it is interpolated. The end of the warm-up ends one."""

    def __init__(self, counts: Counts, inside: np.ndarray) -> None:
        self._counts, self._inside = counts, inside
        history = counts.history
        widths = history.wall_sec[inside]
        ends = widths.cumsum()
        places = np.minimum(ends * SLICES // max(ends[-1], _NO_TIME), SLICES - 1)
        last_warm_up = np.flatnonzero(counts.activities[inside] == stages.WARM_UP).max(initial=-1)
        self._places = np.unique(places + (np.arange(len(inside)) > last_warm_up), return_inverse=True)[1]
        edges = np.append(0, np.bincount(self._places, widths).cumsum()).tolist()
        self.pieces: list[Slice] = [
            {"start_sec": edges[place], "end_sec": edges[place + 1], "cpu_sec": cpu_sec, "activities": {}}
            for place, cpu_sec in enumerate(np.bincount(self._places, history.cpu_sec[inside]).tolist())
        ]

    def _part(self, place: int, activity: str) -> Part:
        parts: dict[str, Part] = self.pieces[place]["activities"]
        if activity not in parts:
            counts = {name: None if table is None else 0 for name, table in self._tables().items()}
            parts[activity] = {**counts, "seconds": {}, "operations": {}}
        return parts[activity]

    def _tables(self) -> dict[str, np.ndarray | None]:
        return {"env_steps": self._counts.env_steps, "updates": self._counts.updates}

    def add_counts(self) -> None:
        for name, table in self._tables().items():
            if table is None:
                continue
            # Steps of other processes are interpolated. Rounding the running sum keeps the total.
            whole = np.diff(table[self._inside].cumsum(axis=0).round(), axis=0, prepend=0)
            for row, code in np.argwhere(whole).tolist():
                activity = ACTIVITIES[code] if code else self._counts.activities[self._inside[row]]
                self._part(self._places[row], activity)[name] += int(whole[row, code])

    def add_seconds(
        self, trace: Trace, buckets: np.ndarray, numbers: np.ndarray, seconds: np.ndarray
    ) -> None:
        sites = trace.sites
        counted = (trace.in_window(sites["phase"]) & (sites["aside"] == 0))[numbers]
        # A phase's last instants are written with the next bucket, which may lie outside the window.
        rows = (np.searchsorted(self._inside, buckets[counted], "right") - 1).clip(0)
        is_warm_up = (self._counts.activities[self._inside] == stages.WARM_UP)[rows]
        labels: dict[tuple[str, str, str, str], int] = {}
        label_of_site = np.array([labels.setdefault(label, len(labels)) for label in _labels(trace)])
        shape = (len(self.pieces), 2, len(labels))
        cells = np.ravel_multi_index((self._places[rows], is_warm_up, label_of_site[numbers[counted]]), shape)
        sums, named = np.bincount(cells, seconds[counted], np.prod(shape)).reshape(shape), list(labels)
        for place, warms_up, label in np.argwhere(np.abs(sums) > _NO_TIME).tolist():
            (activity, operation, stage, layer), value = named[label], float(sums[place, warms_up, label])
            part = self._part(place, stages.WARM_UP if warms_up and activity == stages.TRAINING else activity)
            for table, key in (
                (part["seconds"].setdefault(stage, {}), layer),
                (part["operations"], operation),
            ):
                table[key] = table.get(key, 0.0) + value


def _labels(trace: Trace) -> list[tuple[str, str, str, str]]:
    """The activity, operation, stage and layer of each site."""
    labels = []
    for site, code in zip(
        trace.sites[["phase", "operation", "layer"]].tolist(), trace.site_activities, strict=True
    ):
        operation, stage = operation_and_stage(trace, site[1])
        is_set_up = stage == stages.STARTUP or operation == stages.INTERPRETER_EXIT
        of_phase = stages.SET_UP if is_set_up else stages.activity_of(trace.phase_name(site[0]))
        labels.append((ACTIVITIES[code] if code else of_phase, operation, stage, Layer(site[2]).name))
    return labels
