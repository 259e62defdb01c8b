"""Stands in for `rlscope.prof`, and notes what a trainer tells it."""

from collections import Counter
from contextlib import contextmanager


class PassesDone(BaseException):
    """In place of the exit with which the real profiler ends a limited number of passes."""


class RecordingProfiler:
    def __init__(self, max_passes=None, delay_passes=None):
        self.max_passes = max_passes
        self.delay_passes = delay_passes
        self.metadata = {}
        self.reports = []
        self.operations = Counter()
        self.enabled = False
        self._open = []

    def set_metadata(self, metadata):
        self.metadata |= metadata

    def enable_tracing(self):
        assert not self._open
        assert not self.enabled
        self.enabled = True

    def report_progress(self, fraction, num_timesteps, total_timesteps, num_updates):
        assert self.enabled
        assert not self._open
        assert 0 <= fraction <= 1
        self.reports.append((num_timesteps, num_updates))
        if self.max_passes is not None and len(self.reports) > self.max_passes + (self.delay_passes or 0):
            raise PassesDone

    @contextmanager
    def operation(self, name):
        assert name not in self._open
        self._open.append(name)
        if self.enabled:
            self.operations["/".join(self._open)] += 1
        try:
            yield
        finally:
            assert self._open.pop() == name
