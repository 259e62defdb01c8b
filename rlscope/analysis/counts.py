"""A run's steps and updates in each bucket of its main process, from the best source that counted them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlscope import stages
from rlscope.analysis.history import History
from rlscope.trace.reader import Trace
from rlscope.tracer.codes import ACTIVITIES
from rlscope.tracer.progress import NOT_REPORTED

_TRAINING = ACTIVITIES.index(stages.TRAINING)
# Collecting is warm-up if the first update waited for more than this many usual rounds' steps.
# An on-policy rollout is one round, and a first episode is seldom as long as four later ones.
_ROUNDS_IN_WARM_UP = 4


class Counts:
    """`env_steps` and `updates` are laid out as `History.counts`, and are None if nothing counted them."""

    def __init__(self, main: Trace, others: Sequence[Trace]) -> None:
        self._main = main
        self.history = History(main)
        self.source, self.env_steps = self._find_steps(others)
        self.updates = self._find_updates()
        self.activities = self._label_buckets()
        """Of each bucket, for all in it that does not name an activity of its own."""

    def _as_training(self, per_bucket: np.ndarray) -> np.ndarray:
        table = np.zeros((len(per_bucket), len(ACTIVITIES)))
        table[:, _TRAINING] = per_bucket
        return table

    def _find_steps(self, others: Sequence[Trace]) -> tuple[str | None, np.ndarray | None]:
        history, header = self.history, self._main.header
        stepped = history.counts("env_steps") + self._as_training(self._undelegated_steps(others))
        if self._total(stepped):
            return "environments", stepped
        if header["passes"] and header["timesteps"] != NOT_REPORTED:
            return "progress", self._as_training(history.progress("timesteps"))
        if any(_ever(trace, "env_steps") for trace in (self._main, *others)):
            return "environments", stepped
        if _ever(self._main, "step_operations"):
            return "operations", history.counts("step_operations")
        if stepping := [History(trace) for trace in others if _ever(trace, "step_operations")]:
            theirs = np.sum([each.counts_during(history, "step_operations") for each in stepping], axis=0)
            return "operations", self._as_training(theirs)
        return None, None

    def _undelegated_steps(self, others: Sequence[Trace]) -> np.ndarray:
        """Those of other processes. A vector environment has counted the steps that it delegated to them."""
        main, traces = self._main, (self._main, *others)
        by_pid = {trace.pid: trace for trace in traces}
        below: dict[int, tuple[float, Any]] = {}  # its descendants' steps: in all, and per bucket
        total = np.zeros(len(self.history.phases))
        for trace in sorted(traces, key=lambda trace: trace.birth_ns, reverse=True):
            in_all, steps = below.pop(id(trace), (0.0, 0.0))
            kept = max(in_all - _ever(trace, "delegated_steps"), 0) / max(in_all, 1)
            steps = kept * steps
            if trace is not main and _ever(trace, "env_steps"):
                steps = steps + History(trace).counts_during(self.history, "env_steps")
            parent = by_pid.get(int(trace.header["parent_pid"]))
            if parent is None or trace is main or parent.birth_ns >= trace.birth_ns:
                total += steps
            else:
                siblings = below.get(id(parent), (0.0, 0.0))
                below[id(parent)] = (
                    siblings[0] + _ever(trace, "env_steps") + kept * in_all,
                    siblings[1] + steps,
                )
        return total

    def _find_updates(self) -> np.ndarray | None:
        if self._main.header["passes"] and self._main.header["updates"] != NOT_REPORTED:
            return self._as_training(self.history.progress("updates"))
        tables = map(self.history.counts, ("gradient_steps", "backward_passes"))
        return next((table for table in tables if self._total(table)), None)

    def _label_buckets(self) -> np.ndarray:
        history = self.history
        labels = np.array(
            [stages.activity_of(self._main.phase_name(n)) for n in history.phases.tolist()], object
        )
        rounds = history.counts("rounds").sum(axis=1).cumsum()
        steps = history.counts("env_steps" if _ever(self._main, "env_steps") else "step_operations")[
            :, _TRAINING
        ]
        steps, is_early = steps * (labels == stages.TRAINING), rounds == 0
        if steps[is_early].sum() * (rounds[-1] - 1) > _ROUNDS_IN_WARM_UP * steps[~is_early].sum():
            labels[is_early & (labels == stages.TRAINING)] = stages.WARM_UP
        return labels

    def _total(self, table: np.ndarray) -> int:
        return round(table[self.history.in_window].sum())

    def fields(self) -> dict[str, Any]:
        header = self._main.header
        fields = {
            "env_steps": None if self.env_steps is None else self._total(self.env_steps),
            "env_steps_source": self.source,
            "updates": None if self.updates is None else self._total(self.updates),
            "passes": None,
            "total_timesteps": None,
            "progress_fraction": 1.0,
            "loop": {
                "step_calls": self._outside_evaluation("step_calls")
                or self._outside_evaluation("step_operations"),
                **{name: self._outside_evaluation(name) for name in ("inference_calls", "rounds")},
            },
        }
        if header["passes"]:
            fields |= {
                "passes": round(header["passes"]),
                "total_timesteps": round(header["total_timesteps"])
                if header["total_timesteps"] >= 0
                else None,
                "progress_fraction": float(header["fraction"]) or None,
            }
        elif self._main.notes.get("reports_progress"):
            fields |= {"passes": 0, "progress_fraction": None}
        return fields

    def _outside_evaluation(self, name: str) -> int | None:
        table = self.history.counts(name)
        table[:, ACTIVITIES.index(stages.EVALUATION)] = 0
        table[self.activities == stages.EVALUATION] = 0
        return self._total(table) or None


def _ever(trace: Trace, name: str) -> float:
    return float(trace.header["counters"][name].sum(dtype=float))
