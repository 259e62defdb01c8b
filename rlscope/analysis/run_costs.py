"""What each run spent per unit of work, measured alike for all the runs of a comparison."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean

from rlscope import stages
from rlscope.analysis.configurations import Summary, in_operation
from rlscope.analysis.hardware import unlike_hardware

STEP, UPDATE, PASS, RUN = "step", "update", "pass", "run"
EVALUATION = "Evaluation"
PARTS = (*stages.TRAINING_STAGES, stages.OTHER, EVALUATION)
GPU_ONLY = "GPU"
CROSSED_INTO = ("Backend", "Simulator", "CUDA")
_COUNTS = {STEP: "env_steps", UPDATE: "updates", PASS: "passes"}

Cells = dict[tuple[str, str], float]


@dataclass
class Costs:
    """Seconds of the main process. The tables are by stage and a second name."""

    total: float
    counts: dict[str, float]
    """The steps, updates and passes that `total` paid for, where there were any."""
    layers: Cells = field(default_factory=dict)
    operations: Cells = field(default_factory=dict)
    transitions: Cells = field(default_factory=dict)
    """Per unit of work already."""
    apart: dict[str, float] = field(default_factory=dict)
    """Per run: what does not grow with the training."""

    def of(self, parts: Sequence[str]) -> float:
        return sum(seconds for (part, _), seconds in self.layers.items() if part in parts)


def costs_of(summaries: Sequence[Summary]) -> tuple[list[Costs], str]:
    """Each run's costs, as finely as the coarsest run allows, and the unit of work that all of them count."""
    kinds = {(each["instrumented"], any(map(in_operation, each["breakdown"]))) for each in summaries}
    if len(kinds) > 1 or not summaries[0]["instrumented"]:
        costs = [Costs(each["wall_sec"] - each["overhead_sec"], _counts(each)) for each in summaries]
        return costs, _shared_unit(costs)
    costs = [_from_breakdown(each) for each in summaries]
    unit = _shared_unit(costs)
    for each, summary in zip(costs, summaries, strict=True):
        each.transitions = {key: calls / each.counts[unit] for key, calls in _sums(summary, "calls").items()}
    if all(_has_steady_training(each, unit) for each in summaries):
        for each, summary in zip(costs, summaries, strict=True):
            _keep_steady_training(each, summary)
    return costs, unit


def off_cpu_factor(summary: Summary) -> float:
    """How much longer the run took than it computed or waited: above 1, other work had its core."""
    waited = sum(
        row["uncorrected_seconds"]
        for row in summary["breakdown"]
        if row["role"] == "main" and row["category"] in ("Wait", "CUDA", "")
    )
    if not summary.get("cpu_sec") or not summary["instrumented"]:
        return 1.0
    return max(summary["wall_sec"] / (summary["cpu_sec"] + waited), 1.0)


def machine_slowdown(before: Sequence[Summary], after: Sequence[Summary]) -> float:
    """As a logarithm, from the cost of an operation, which each run times whatever its workload.

    It is 0 where that is no yardstick. Another machine or interpreter is a change that the user wants to see.
    """
    runs = [*before, *after]
    costs = [((each.get("correction") or {}).get("costs_ns") or {}).get("operation") or 0 for each in runs]
    tracers = {
        repr([(each.get("versions") or {}).get(name) for name in ("python", "rlscope")]) for each in runs
    }
    if min(costs) <= 0 or len(tracers) > 1 or unlike_hardware(runs):
        return 0.0
    return math.log(geometric_mean(costs[len(before) :]) / geometric_mean(costs[: len(before)]))


def _counts(record: Summary) -> dict[str, float]:
    return {unit: record[name] for unit, name in _COUNTS.items() if (record.get(name) or 0) > 0} | {RUN: 1}


def _shared_unit(costs: Sequence[Costs]) -> str:
    return next(unit for unit in (*_COUNTS, RUN) if all(unit in each.counts for each in costs))


def _sums(summary: Summary, value: str, name: str = "category") -> Cells:
    sums: Cells = defaultdict(float)
    for row in summary["breakdown"]:
        if row["role"] == "main" and row["stage"] in PARTS and row["operation"] != stages.INTERPRETER_EXIT:
            sums[row["stage"], row[name] or GPU_ONLY] += row[value]
    return dict(sums)


def _from_breakdown(summary: Summary) -> Costs:
    layers = _sums(summary, "seconds")
    set_up = [
        row["seconds"]
        for row in summary["breakdown"]
        if row["role"] == "main"
        and (row["stage"] == stages.STARTUP or row["operation"] == stages.INTERPRETER_EXIT)
    ]
    apart = {stages.SET_UP: sum(set_up)} if set_up else {}
    operations = _sums(summary, "seconds", "operation")
    return Costs(sum(layers.values()), _counts(summary), layers, operations, apart=apart)


def _has_steady_training(summary: Summary, unit: str) -> bool:
    steady = (summary.get("activities") or {}).get(stages.TRAINING)
    return steady is not None and unit in _counts(steady)


def _keep_steady_training(costs: Costs, summary: Summary) -> None:
    """Evaluation recurs, so it stays in the total as a part of its own; its steps do not train."""
    layers: Cells = defaultdict(float)
    for activity, content in summary["activities"].items():
        cells = [(stage, *cell) for stage, row in content["seconds"].items() for cell in row.items()]
        if activity in (stages.TRAINING, stages.EVALUATION):
            for stage, layer, seconds in cells:
                layers[stage if activity == stages.TRAINING else EVALUATION, layer] += seconds
        else:
            costs.apart[activity] = sum(seconds for _, _, seconds in cells)
    if any(layer in ("CUDA", GPU_ONLY) for _, layer in costs.layers):
        layers = _with_gpu_layers(layers, costs)
    costs.layers, costs.total = dict(layers), sum(layers.values())
    costs.counts = _counts(summary["activities"][stages.TRAINING])


def _with_gpu_layers(steady: Cells, whole: Costs) -> Cells:
    """Only the whole window is split into CUDA and GPU time, so each stage takes its proportions."""
    layers = {cell: seconds for cell, seconds in steady.items() if cell[0] == EVALUATION}
    for (stage, layer), seconds in whole.layers.items():
        kept = sum(value for (part, _), value in steady.items() if part == stage)
        layers[stage, layer] = seconds * kept / (whole.of([stage]) or 1)
    return layers
