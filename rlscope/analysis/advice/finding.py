"""One piece of advice."""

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
