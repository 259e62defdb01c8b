"""Sums over a summary's `activities` and `over_time`. docs/summary.md describes their parts."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rlscope.stages import ACTIVITIES

Part = dict[str, Any]
Slice = dict[str, Any]
OPERATIONS_PER_SLICE = 8


def combine(weighted: Iterable[tuple[float, Mapping[str, Part]]]) -> dict[str, Part]:
    """The weighted sum of several `activities`. What one did not measure, the sum does not claim."""
    total: dict[str, Part] = {}
    for weight, activities in weighted:
        _add(total, activities, weight)
    return {activity: total[activity] for activity in ACTIVITIES if activity in total}


def _add(total: dict[str, Any], values: Mapping[str, Any], weight: float) -> None:
    for name, value in values.items():
        if isinstance(value, Mapping):
            _add(total.setdefault(name, {}), value, weight)
        else:
            so_far = total.get(name, 0)
            total[name] = None if value is None or so_far is None else so_far + weight * value


def abridged(piece: Slice) -> Slice:
    """A summary holds many slices, so each names only its costliest operations, and no noise digits."""
    for part in piece["activities"].values():
        ranked = sorted(part["operations"].items(), key=lambda item: -item[1])
        part["operations"] = dict(ranked[:OPERATIONS_PER_SLICE])
    return _rounded(piece)


def _rounded(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _rounded(value) if isinstance(value, Mapping) else value and round(value, 7)
        for name, value in values.items()
    }


def mean_over_time(repetitions: Sequence[Sequence[Slice]]) -> list[Slice]:
    """Each repetition is cut at the same fractions of its own length, and the pieces are averaged."""
    count = min(map(len, repetitions))
    width = sum(slices[-1]["end_sec"] for slices in repetitions) / len(repetitions) / count
    shares: list[list[tuple[float, Slice]]] = [[] for _ in range(count)]
    for slices in repetitions:
        scale = count / (slices[-1]["end_sec"] or 1)
        for piece in slices:
            for place, share in _spread(piece["start_sec"] * scale, piece["end_sec"] * scale, count):
                shares[place].append((share / len(repetitions), piece))
    return [
        abridged(
            {
                "start_sec": place * width,
                "end_sec": (place + 1) * width,
                "cpu_sec": sum(share * piece["cpu_sec"] for share, piece in pieces),
                "activities": combine((share, piece["activities"]) for share, piece in pieces),
            }
        )
        for place, pieces in enumerate(shares)
    ]


def _spread(start: float, end: float, count: int) -> list[tuple[int, float]]:
    """The unit intervals that a span meets, each with its share of the span."""
    overlaps = [(place, min(end, place + 1) - max(start, place)) for place in range(count)]
    met = [(place, overlap / (end - start)) for place, overlap in overlaps if overlap > 0]
    return met or [(min(int(start), count - 1), 1.0)]
