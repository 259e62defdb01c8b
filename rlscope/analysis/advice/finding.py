"""One piece of advice, and the wording of its numbers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """Its texts are plain, with code in backticks, and may hold a script's own names."""

    name: str
    title: str
    evidence: str
    ceiling: str
    ceiling_sec: float
    """The most that `change` can save. Ceilings overlap, so they do not add up."""
    ceiling_share: float
    change: str
    caution: str | None = None
    """How the change alters learning or its record, if it does."""


def percent(share: float) -> str:
    return f"{100 * share:.0f}%"


def duration(seconds: float) -> str:
    for least, length, unit in ((7200, 3600, "h"), (120, 60, "min"), (1, 1, "s"), (1e-3, 1e-3, "ms")):
        if seconds >= least:
            return f"{seconds / length:,.1f} {unit}"
    return f"{max(seconds, 0) * 1e6:.0f} µs"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"
