"""What the rules ask of a summary. A fact that the summary lacks is None, and never guessed."""

from collections.abc import Iterable, Mapping
from typing import Any

from rlscope import stages
from rlscope.analysis.advice.finding import Finding, percent
from rlscope.wording import duration

Row = Mapping[str, Any]
_BACKENDS = ("jax", "tensorflow", "torch")


def seconds_of(rows: Iterable[Row], **wanted: str | None) -> float:
    """A field that is wanted as None may have any value."""
    return sum(
        row["seconds"] for row in rows if all(value in (None, row[name]) for name, value in wanted.items())
    )


def rows_of(part: Row | None) -> list[Row]:
    """An activity's time, as rows."""
    return [
        {"stage": stage, "category": layer, "seconds": seconds}
        for stage, layers in (part["seconds"] if part else {}).items()
        for layer, seconds in layers.items()
    ]


class Run:
    """Rules fire on steady training. Ceilings count all the time that a change touches, warm-up included."""

    def __init__(self, summary: Row) -> None:
        self.summary = summary
        self.rows = [
            row
            for row in summary["breakdown"]
            if row["role"] == "main"
            and row["stage"] != stages.STARTUP
            and row["operation"] != stages.INTERPRETER_EXIT
        ]
        self.total_sec = seconds_of(self.rows)
        self._activities = summary.get("activities") or {}
        self._steady_rows = rows_of(self._activities.get(stages.TRAINING)) if self._activities else self.rows
        evaluation = self._activities.get(stages.EVALUATION)
        self.evaluation_sec = seconds_of(rows_of(evaluation))
        self.evaluation_steps = (evaluation or {}).get("env_steps") or 0
        declared = (summary.get("metadata") or {}).get("settings")
        self.settings = {
            **(declared if isinstance(declared, dict) else {}),
            **(summary.get("settings") or {}),
        }
        self.processes = summary.get("processes") or []
        self.worker_wait = summary.get("worker_wait")

    def seconds(self, stage: str | None = None, layer: str | None = None) -> float:
        return seconds_of(self.rows, stage=stage, category=layer)

    def steady_sec(self, stage: str | None = None, layer: str | None = None) -> float:
        return seconds_of(self._steady_rows, stage=stage, category=layer)

    def steady(self, count: str) -> float | None:
        """`env_steps` or `updates`."""
        return (self._activities.get(stages.TRAINING, {}) if self._activities else self.summary).get(count)

    def share(self, seconds: float) -> float:
        return seconds / self.total_sec

    def backend_calls(self, stage: str | None = None) -> float:
        return sum(
            row["calls"]
            for row in self.rows
            if row["category"] == "Backend" and stage in (None, row["stage"])
        )

    def number(self, setting: str) -> float | None:
        """A script's metadata may hold anything."""
        value = self.settings.get(setting)
        return value if isinstance(value, int | float) and value > 0 else None

    def steps_per(self, calls: str) -> float | None:
        """Environment steps for each of the loop's `step_calls` or `inference_calls`."""
        count, steps = (self.summary.get("loop") or {}).get(calls), self.summary["env_steps"]
        if count and steps:
            return (steps - self.evaluation_steps) / count
        return self.number("n_envs")

    @property
    def cores(self) -> float | None:
        own = (process.get("cores") for process in self.processes if process["role"] == "main")
        return next(own, None) or (self.summary.get("hardware") or {}).get("cores")

    @property
    def backend(self) -> str | None:
        """The one that did the work: sbx imports PyTorch too, and TensorBoard may import TensorFlow."""
        calls = sorted(self.summary.get("native_calls") or (), key=lambda call: -call["seconds"])
        used = (call["name"] for call in calls if call["stage"] in stages.TRAINING_STAGES)
        names = [*used, *(self.summary.get("versions") or ())]
        return next((backend for name in names for backend in _BACKENDS if name.startswith(backend)), None)

    @property
    def is_stable_baselines(self) -> bool:
        """Or one of the libraries that share its names for things."""
        framework = (self.summary.get("metadata") or {}).get("framework")
        return "algorithm" in self.settings or framework in ("sb3", "jax", "stable_baselines")

    @property
    def collecting_sec(self) -> float:
        """All that is done once per step, and so everything but the updates and native simulation."""
        advantages = seconds_of(self.rows, operation="compute_advantage_estimates")
        updating = self.seconds(stages.BACKPROPAGATION) - advantages
        return self.total_sec - updating - self.seconds(layer="Simulator")

    def finding(
        self,
        name: str,
        title: str,
        evidence: str,
        ideal: str,
        ceiling_sec: float,
        change: str,
        caution: str | None = None,
    ) -> Finding:
        """`ideal` is the best that the change could lead to, as the subject of a sentence."""
        ceiling_sec = min(ceiling_sec, self.total_sec)
        share = self.share(ceiling_sec)
        ceiling = f"{ideal} saves {percent(share)} of the training time at most ({duration(ceiling_sec)})."
        return Finding(name, title, evidence, ceiling, ceiling_sec, share, change, caution)
