"""Numbers and users' names as the page shows them. What was not measured says so."""

from markupsafe import Markup

from rlscope import wording
from rlscope.wording import printable

NOT_MEASURED = "not measured"
LONGEST_TEXT = 1000


def duration(seconds: float | None) -> str:
    return NOT_MEASURED if seconds is None else wording.duration(seconds).replace(" ", "\N{NO-BREAK SPACE}")


def number(value: float | None) -> str:
    return NOT_MEASURED if value is None else wording.number(value)


def percent(share: float | None) -> str:
    if share is None:
        return NOT_MEASURED
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole and whole > 0 else None


def extent(share: float | None) -> str:
    """For CSS. An over-corrected time is below zero: its figure shows that, and its bar is empty."""
    return f"{100 * min(max(share or 0, 0), 1):.4g}%"


def sentence(clause: str) -> str:
    """The first letter stays as it is: it may begin a user's name."""
    return clause if clause.endswith(".") else f"{clause}."


def as_text(value: object) -> object:
    """Every string on the page passes here before it is escaped."""
    return printable(value, LONGEST_TEXT) if type(value) is str and not _is_plain(value) else value


def _is_plain(text: str) -> bool:
    return len(text) <= LONGEST_TEXT and text.replace("\N{NO-BREAK SPACE}", "").isprintable()


def with_code(text: str) -> Markup:
    """Advice puts code in `backticks`."""
    pieces = printable(text, 2 * LONGEST_TEXT).split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if place % 2 else piece for place, piece in enumerate(pieces)
    )
