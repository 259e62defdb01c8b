"""The run over time: the shapes of its two charts, and its activities and phases as tables."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matplotlib.ticker import MaxNLocator

from rlscope import stages
from rlscope.report.html.breakdown import Part, parts
from rlscope.report.html.wording import number, ratio
from rlscope.report.rows import Summary, main_rows, seconds_by, total
from rlscope.wording import time_unit

SERIES = (
    *stages.TRAINING_STAGES,
    stages.OTHER,
    *(activity for activity in stages.ACTIVITIES if activity != stages.TRAINING),
)
MOST_COLUMNS = 160
MOST_TREND_SPANS = 16
# Steps arrive only while collecting, so a rate over fewer rounds mostly shows where the span was cut.
ROUNDS_PER_TREND_SPAN = 6
# A rate from a sliver of a column would be noise.
LEAST_STEADY_SHARE = 0.25
PHASES_SHOWN = 12


@dataclass
class _Span:
    start: float
    end: float = 0
    seconds: Counter[str] = field(default_factory=Counter)
    steps: float = 0
    steady_sec: float = 0

    @property
    def rate(self) -> float | None:
        is_steady = self.steady_sec >= LEAST_STEADY_SHARE * (self.end - self.start)
        return ratio(self.steps, self.steady_sec) if is_steady else None


class Tick(NamedTuple):
    place: float
    text: str


class Rates(NamedTuple):
    area: str
    trend: str
    """SVG paths in a box of 100 by 100."""
    ticks: list[Tick]
    description: str


class Charts(NamedTuple):
    bands: list[tuple[str, str]]
    """Each series, and the CSS polygon of it and all below it. The topmost comes first."""
    ticks: list[Tick]
    rates: Rates | None


class Activity(NamedTuple):
    name: str
    seconds: float
    share: float | None
    env_steps: float | None
    rate: float | None
    stages: list[Part]


def _by_stage(part: Mapping[str, Any]) -> dict[str, float]:
    return {stage: sum(layers.values()) for stage, layers in part["seconds"].items()}


def _pooled(slices: Sequence[Mapping[str, Any]], count: int) -> list[_Span]:
    """At most `count` spans: each slice joins the one in which its middle falls."""
    spans: dict[int, _Span] = {}
    for piece in slices:
        middle = (piece["start_sec"] + piece["end_sec"]) / 2 / slices[-1]["end_sec"]
        span = spans.setdefault(min(int(middle * count), count - 1), _Span(piece["start_sec"]))
        span.end = piece["end_sec"]
        for activity, part in piece["activities"].items():
            by_stage = _by_stage(part)
            if activity == stages.TRAINING:
                span.seconds.update(by_stage)
                span.steps += part["env_steps"] or 0
                span.steady_sec += sum(by_stage.values())
            else:
                span.seconds.update({activity: sum(by_stage.values())})
    return list(spans.values())


def charts(summary: Summary) -> Charts | None:
    slices = summary.get("over_time")
    if not slices or not summary["instrumented"] or slices[-1]["end_sec"] <= 0:
        return None
    columns, end = _pooled(slices, MOST_COLUMNS), slices[-1]["end_sec"]
    unit_sec, unit = time_unit(end)
    ticks = [
        Tick(value * unit_sec / end, f"{value:g}\N{NO-BREAK SPACE}{unit}")
        for value in _round_values(end / unit_sec, 5)
        if value * unit_sec <= end
    ]
    return Charts(_bands(columns, end), ticks, _rates(summary, columns, end))


def _round_values(top: float, most_steps: int) -> list[float]:
    return list(MaxNLocator(most_steps, steps=[1, 2, 2.5, 5, 10]).tick_values(0, top))


def _bands(columns: Sequence[_Span], end: float) -> list[tuple[str, str]]:
    # Unary plus drops over-corrected times, which have no height to draw.
    seconds = [+column.seconds for column in columns]
    bands, heights = [], [0.0] * len(columns)
    for series in SERIES:
        if any(series in each for each in seconds):
            shares = (ratio(each[series], each.total()) or 0 for each in seconds)
            heights = [height + share for height, share in zip(heights, shares, strict=True)]
            corners = [(0.0, 100.0), *_corners(columns, heights, end), (100.0, 100.0)]
            bands.append((series, ",".join(f"{x:g}% {y:g}%" for x, y in corners)))
    return bands[::-1]


def _corners(spans: Iterable[_Span], heights: Iterable[float], end: float) -> list[tuple[float, float]]:
    return [
        (round(100 * time / end, 2), abs(round(100 - 100 * height, 1)))
        for span, height in zip(spans, heights, strict=True)
        for time in (span.start, span.end)
    ]


def _rates(summary: Summary, columns: Sequence[_Span], end: float) -> Rates | None:
    steady = [piece for piece in summary["over_time"] if stages.TRAINING in piece["activities"]]
    rounds = (summary.get("loop") or {}).get("rounds")
    count = (
        min(max(int(rounds // ROUNDS_PER_TREND_SPAN), 1), MOST_TREND_SPANS) if rounds else MOST_TREND_SPANS
    )
    trend = [span for span in _pooled(steady, count) if span.steady_sec > 0] if steady else []
    trend_rates = [span.steps / span.steady_sec for span in trend]
    if not any(trend_rates):
        return None
    rates = [column.rate or 0 for column in columns]
    values = _round_values(max(*rates, *trend_rates), 4)
    top = values[-1]

    def path(spans: Sequence[_Span], heights: Sequence[float]) -> str:
        return " ".join(f"{x:g},{y:g}" for x, y in _corners(spans, (each / top for each in heights), end))

    description = f"Steps per second of steady training: {number(trend_rates[0])}"
    if len(trend) > 1:
        description += f" at first and {number(trend_rates[-1])} at the end"
    return Rates(
        f"M0,100 {path(columns, rates)} 100,100Z",
        f"M{path(trend, trend_rates)}",
        [Tick(value / top, _short(value)) for value in values],
        description,
    )


def _short(value: float) -> str:
    size, suffix = next((pair for pair in ((1e6, "M"), (1e3, "k")) if value >= pair[0]), (1, ""))
    return f"{value / size:g}{suffix}"


def activities(summary: Summary) -> list[Activity]:
    found = summary.get("activities") or {}
    seconds = {name: _by_stage(found[name]) for name in stages.ACTIVITIES if name in found}
    whole = sum(sum(by_stage.values()) for by_stage in seconds.values())
    table = []
    for name, by_stage in seconds.items():
        own, steps = sum(by_stage.values()), found[name]["env_steps"]
        table.append(
            Activity(name, own, ratio(own, whole), steps, ratio(steps, own), parts(by_stage, stages.STAGES))
        )
    return table


def phases(summary: Summary) -> list[tuple[Part, list[Part]]]:
    """The longest of those that the script named, each with its stages."""
    rows = main_rows(summary)
    seconds = Counter(seconds_by("phase", rows))
    if len(seconds) < 2:
        return []
    longest = dict(seconds.most_common(PHASES_SHOWN))
    return [
        (
            phase,
            parts(seconds_by("stage", (row for row in rows if row["phase"] == phase.name)), stages.STAGES),
        )
        for phase in parts(longest, seconds, total(rows))
    ]
