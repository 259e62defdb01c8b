"""Numbers and users' names as the page shows them. What was not measured says so."""

from collections.abc import Iterable

from markupsafe import Markup

from rlscope.report.terminal import printable

NOT_MEASURED = "not measured"
LONGEST_TEXT = 1000
_UNITS = ((7200, 3600, "h"), (120, 60, "min"), (1, 1, "s"), (1e-3, 1e-3, "ms"), (1e-6, 1e-6, "µs"))


def time_unit(seconds: float) -> tuple[float, str]:
    """The length and the name of the unit that suits this time."""
    return next(((length, name) for least, length, name in _UNITS if abs(seconds) >= least), (1e-9, "ns"))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NOT_MEASURED
    length, unit = time_unit(seconds or 1)
    return f"{number(seconds / length)}\N{NO-BREAK SPACE}{unit}"


def number(value: float | None) -> str:
    if value is None:
        return NOT_MEASURED
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def percent(share: float | None) -> str:
    if share is None:
        return NOT_MEASURED
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole and whole > 0 else None


def extent(share: float | None) -> str:
    """For CSS. An over-corrected time is below zero: its figure shows that, and its bar is empty."""
    return f"{100 * min(max(share or 0, 0), 1):.4g}%"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if round(count) == 1 else plural or noun + 's'}"


def listed(parts: Iterable[str]) -> str:
    *rest, last = parts
    return f"{', '.join(rest)} and {last}" if rest else last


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
