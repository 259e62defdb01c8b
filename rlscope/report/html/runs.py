"""A configuration as the page presents it: one summary, its names, and how its repetitions vary."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from rlscope.analysis import counters
from rlscope.analysis.configurations import Configuration, Summary
from rlscope.analysis.gpu_summary import add_mean_gpu
from rlscope.analysis.mean import mean_of
from rlscope.report.rows import main_rows, steps_per_second, total, training_rows
from rlscope.wording import printable

LONGEST_NAME = 120


class Spread(NamedTuple):
    low: float
    high: float
    deviation: float
    """As a share of the mean."""
    is_rate: bool
    """Steps per second, or seconds where steps were not counted."""


@dataclass(frozen=True)
class Run:
    number: int
    place: str
    """Its directory, without the part that would only tell a reader about the author's machine."""
    summary: Summary
    repetitions: int
    spread: Spread | None
    untraced: Sequence[Summary]
    """Runs of the same workload without the profiler."""

    @property
    def workload(self) -> str:
        metadata, settings = self.summary["metadata"], self.summary.get("settings") or {}
        algo = str(metadata.get("algo") or settings.get("algorithm") or "").upper()
        env = str(metadata.get("env") or settings.get("env_id") or "")
        return printable(" on ".join(filter(None, (algo, env))), LONGEST_NAME)

    @property
    def variant(self) -> str:
        metadata = self.summary["metadata"]
        names = (metadata.get("library") or metadata.get("framework"), metadata.get("framework_label"))
        return printable(", ".join(str(name) for name in names if name), LONGEST_NAME)

    @property
    def title(self) -> str:
        program = next((row["process"] for row in main_rows(self.summary)), self.place)
        return self.workload or printable(program, LONGEST_NAME)

    @property
    def rate(self) -> float | None:
        return steps_per_second(self.summary)

    @property
    def training_sec(self) -> float:
        return total(training_rows(self.summary))


def common_root(configurations: Sequence[Configuration]) -> Path:
    return Path(os.path.commonpath([each.directory.parent for each in configurations]))


def run_of(configuration: Configuration, root: Path, number: int) -> Run:
    summaries = list(configuration.runs.values())
    summary = dict(summaries[0])
    if len(summaries) > 1:
        summary = mean_of({f"repetition {key}": each for key, each in configuration.runs.items()})
        add_mean_gpu(summary, summaries)
    if summaries[0]["gpu_hw"] and not summaries[0].get("repetitions"):
        summary["warnings"] = [*summary["warnings"], counters.DISTORTED]
    summary["gpu_hw"] = counters.pooled([each["gpu_hw"] for each in configuration.counted.values()])
    return Run(
        number,
        str(configuration.directory.relative_to(root)),
        summary,
        len(summary.get("repetitions") or summaries),
        _spread(summaries),
        list(configuration.uninstrumented.values()) if configuration.traced else [],
    )


def _spread(summaries: Sequence[Summary]) -> Spread | None:
    rates = [rate for summary in summaries if (rate := steps_per_second(summary))]
    is_rate = len(rates) == len(summaries)
    values = rates if is_rate else [summary["wall_sec"] - summary["overhead_sec"] for summary in summaries]
    if len(values) < 2 or fmean(values) <= 0:
        return None
    return Spread(min(values), max(values), stdev(values) / fmean(values), is_rate)
