"""What one process counted in each of its time buckets."""

import numpy as np

from rlscope.trace import layout
from rlscope.trace.reader import Trace


class History:
    """A phase always ends its bucket. What followed the last bucket on disk makes one more."""

    def __init__(self, trace: Trace) -> None:
        header = trace.header
        points = np.zeros(len(trace.buckets) + 2, layout.BUCKET_HEAD)
        points[1:-1] = np.frombuffer(
            b"".join(head.tobytes() for head, _ in trace.buckets), layout.BUCKET_HEAD
        )
        points["end"][0], points["end"][-1] = header["start"], trace.last_beat
        points["phase"][-1] = header["live_phase"]
        for name in ("counters", *dict(layout.PROGRESS)):
            points[name][-1] = header[name]
        self._points = points
        self._times = np.maximum.accumulate(points["end"]["monotonic_ns"]).astype(float)
        self.phases: np.ndarray = points["phase"][1:]
        self.in_window = trace.in_window(self.phases)
        self.wall_sec: np.ndarray = np.diff(self._times) / 1e9
        self.cpu_sec = _growth(points["end"]["cpu_ns"]) / 1e9

    def counts(self, name: str) -> np.ndarray:
        """A row for each bucket, and a column for each of the core's activities."""
        return _growth(self._points["counters"][name])

    def progress(self, name: str) -> np.ndarray:
        """Per bucket, as the script reported it."""
        return np.diff(self._points[name].clip(0))

    def counts_during(self, other: "History", name: str) -> np.ndarray:
        """For each bucket of another process, interpolated within our own."""
        running = np.append(0, self.counts(name).sum(axis=1).cumsum())
        return np.diff(np.interp(other._times, self._times, running))

    def load(self) -> dict[str, float | None]:
        """The core writes 0 for what the system would not tell it."""
        heads, queued = self._points[1:][self.in_window], self._points["queued_ns"]
        return {
            "cpu_sec": float(self.cpu_sec[self.in_window].sum()),
            "queued_sec": float(_growth(queued)[self.in_window].sum() / 1e9) if queued.any() else None,
            "threads": int(heads["threads"].max(initial=0)) or None,
            "cores": next((int(cores) for cores in heads["cores"][::-1] if cores), None),
        }


def _growth(running: np.ndarray) -> np.ndarray:
    return np.diff(np.maximum.accumulate(running).astype(float), axis=0)
