"""Where one run's time went: the verdict, stage × layer, and what is inside each stage."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rlscope import stages
from rlscope.report.html.wording import duration, ratio
from rlscope.report.rows import GPU_ONLY, LAYERS, Row, Summary, main_rows, seconds_by, total, training_rows

OPERATIONS_SHOWN = 10
_LAYER_PHRASES = {
    "Python": "in Python",
    "Backend": "in the ML backend's native calls",
    "Simulator": "in the simulator's native calls",
    "CUDA": "in CUDA calls",
    GPU_ONLY: "waiting for the GPU",
    "Wait": "in blocking calls",
}


class Part(NamedTuple):
    name: str
    seconds: float
    share: float | None


class Verdict(NamedTuple):
    headline: str
    detail: str


class StageRow(NamedTuple):
    stage: str
    seconds: float
    share: float | None
    """None outside training."""
    layers: dict[str, Part]
    """Their shares are of the largest stage, which sets the scale of the bars."""


class Call(NamedTuple):
    name: str
    layer: str
    seconds: float
    share: float | None
    calls: float | None


class Inside(NamedTuple):
    stage: str
    seconds: float
    operations: list[Part]
    calls: list[Call]
    is_open: bool


def parts(seconds: Mapping[str, float], order: Iterable[str], whole: float | None = None) -> list[Part]:
    whole = sum(seconds.values()) if whole is None else whole
    return [Part(name, seconds[name], ratio(seconds[name], whole)) for name in order if name in seconds]


def stage_parts(summary: Summary) -> list[Part]:
    """Shares of the training time. Empty if stages were not measured."""
    rows = training_rows(summary)
    is_measured = summary["instrumented"] and total(rows) > 0
    return parts(seconds_by("stage", rows), stages.STAGES) if is_measured else []


def largest(among: Sequence[Part]) -> Part:
    return max(among, key=lambda part: part.seconds)


def verdict(summary: Summary) -> Verdict:
    if not summary["instrumented"]:
        headline = f"The run took {duration(summary['wall_sec'])}."
        return Verdict(headline, "It was not instrumented, so its stages and layers were not measured.")
    if not (by_stage := stage_parts(summary)):
        return Verdict("Training never began.", f"All {duration(summary['wall_sec'])} went to starting up.")
    stage = largest(by_stage)
    rows = [row for row in training_rows(summary) if row["stage"] == stage.name]
    layer = largest(parts(seconds_by("category", rows), LAYERS))
    detail = f"Of that, {layer.share:.0%} is spent {_LAYER_PHRASES[layer.name]}."
    if all(part.name == stages.OTHER for part in by_stage):
        whole = f"Of its {duration(stage.seconds)}, {layer.share:.0%} is spent {_LAYER_PHRASES[layer.name]}."
        return Verdict("No stage of training was recognised in this run.", whole)
    if stage.name == stages.OTHER:
        name, seconds = Counter(seconds_by("operation", rows)).most_common(1)[0]
        where = "outside every operation" if name in stages.NOT_OPERATIONS else f"in the operation “{name}”"
        headline = f"Work outside the three stages takes {stage.share:.0%} of the training time."
        return Verdict(headline, f"Of that, {seconds / stage.seconds:.0%} is spent {where}.")
    return Verdict(f"{stage.name} takes {stage.share:.0%} of the training time.", detail)


def layers_of(summary: Summary) -> list[str]:
    present = seconds_by("category", main_rows(summary))
    return [layer for layer in LAYERS if layer in present]


def stage_rows(summary: Summary) -> list[StageRow]:
    """The stages, their sum, and then what does not grow with the training."""
    training = training_rows(summary)
    in_training = set(map(id, training))
    by_stage = seconds_by("stage", training)

    def row_of(name: str, rows: Sequence[Row], whole: float | None) -> StageRow:
        layers = parts(seconds_by("category", rows), LAYERS, max(by_stage.values(), default=0))
        return StageRow(name, total(rows), ratio(total(rows), whole), {part.name: part for part in layers})

    table = [
        row_of(stage, [row for row in training if row["stage"] == stage], total(training))
        for stage in (*stages.TRAINING_STAGES, stages.OTHER)
    ]
    table.append(row_of("All training", training, total(training)))
    rest = [row for row in main_rows(summary) if id(row) not in in_training]
    return table + ([row_of("Start-up and exit", rest, None)] if rest else [])


def insides(summary: Summary) -> list[Inside]:
    by_stage = stage_parts(summary)
    opened = {stages.OTHER, largest(by_stage).name if by_stage else stages.STARTUP}
    found = []
    for stage in stages.STAGES:
        if rows := [row for row in main_rows(summary) if row["stage"] == stage]:
            calls = _calls(summary, stage, rows)
            found.append(Inside(stage, total(rows), _operations(rows), calls, stage in opened))
    return found


def _operations(rows: Sequence[Row]) -> list[Part]:
    ranked = Counter(seconds_by("operation", rows)).most_common()
    if rest := ranked[OPERATIONS_SHOWN:]:
        ranked[OPERATIONS_SHOWN:] = [(f"({len(rest):,} more)", sum(seconds for _, seconds in rest))]
    return [Part(name, seconds, ratio(seconds, total(rows))) for name, seconds in ranked]


def _calls(summary: Summary, stage: str, rows: Sequence[Row]) -> list[Call]:
    """The costliest calls, and then what else makes up the stage."""
    named = [call for call in summary.get("native_calls") or () if call["stage"] == stage]
    if not named:
        return []
    found = [(call["name"], call["category"], call["seconds"], call["calls"]) for call in named]
    # With a GPU, a call's time includes CUDA's and the waits, which the breakdown moves to other layers.
    if summary.get("gpu") is None:
        shown = seconds_by("category", named)
        for layer, seconds in seconds_by("category", rows).items():
            if (rest := seconds - shown.get(layer, 0)) > 1e-3 * abs(total(rows)):
                name = "(Python, between native calls)" if layer == "Python" else f"(other {layer} calls)"
                found.append((name, layer, rest, None))
    return [
        Call(name, layer, seconds, ratio(seconds, total(rows)), calls)
        for name, layer, seconds, calls in sorted(found, key=lambda call: (call[3] is None, -call[2]))
    ]
