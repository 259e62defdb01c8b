"""A comparison for people: plain text, or Markdown for a pull request."""

import io
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from rlscope.analysis import comparison as verdicts
from rlscope.analysis.bootstrap import LEVEL, Change
from rlscope.analysis.comparison import Comparison, Stage
from rlscope.analysis.run_costs import STEP
from rlscope.report.rows import LAYERS
from rlscope.wording import duration, printable, three_digits

Quote = Callable[[str], str]
"""Makes a user's text safe to show."""

_SMALLEST_LAYER = 0.005
_WIDEST_TEXT = 400
_CHANGE_COLUMNS = ("A", "B", "Change", f"{LEVEL:.0%} interval")


class _Table(NamedTuple):
    head: Sequence[str]
    rows: list[list[str]]
    has_numbers: bool = True


def as_text(comparison: Comparison, names: Sequence[str]) -> str:
    head, *details = sentences(comparison)
    blocks = ["\n".join([head, *details]), "\n".join(_sides(comparison, names, _plain))]
    blocks += map(_aligned, _tables(comparison, _plain, "  "))
    blocks.append("\n".join(f"Warning: {_plain(text)}" for text in comparison.warnings))
    return "\n\n".join(filter(None, blocks))


def as_markdown(comparison: Comparison, names: Sequence[str]) -> str:
    head, *details = sentences(comparison, _code)
    blocks = [f"### {head}", "\n".join(details)]
    blocks.append("\n".join(f"- {line}" for line in _sides(comparison, names, _code)))
    for table in _tables(comparison, _code, "&emsp;"):
        rule = ["---", *["---:" if table.has_numbers else "---"] * (len(table.head) - 1)]
        rows = ([cell.replace("|", "\\|") for cell in row] for row in (table.head, rule, *table.rows))
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    blocks.append("\n".join(f"- **Warning:** {_code(text)}" for text in comparison.warnings))
    return "\n\n".join(filter(None, blocks))


def _plain(text: str) -> str:
    return printable(text, _WIDEST_TEXT)


def _code(text: str) -> str:
    """A code span: unlike backslashes, it also keeps GitHub from linking URLs and notifying an @name."""
    text = _plain(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if len(fence) > 1 or not text else f"`{text}`"


def sentences(comparison: Comparison, quote: Quote = _plain) -> list[str]:
    """The verdict, and then what it rests on."""
    total, moved = comparison.total, comparison.moved
    per_unit = f"Time per {_unit(comparison)}: {_with_bounds(total)}"
    lines = [_headline(comparison, quote), per_unit + ("." if total.clear else ", which noise can explain.")]
    lines += [_move(stage, comparison, quote) for stage in moved]
    if comparison.verdict == verdicts.SHIFTED and not all(stage.time.clear for stage in moved):
        lines.append("Either that stage changed, or the others did the opposite; more runs can tell which.")
    if comparison.moved_alike and total.clear and total.bounds:
        lines.append("No stage stands out from the others, so check that the machine itself was unchanged.")
    if comparison.verdict == verdicts.CANNOT_TELL and (stage := comparison.suspect):
        lines.append(f"Unconfirmed: {stage.name} moved most ({_percent(stage.time)}){_where(stage, quote)}.")
    lines += [
        f"Apart from training, {name} went from {duration(each.before)} to {duration(each.after)} a run."
        for name, each in comparison.apart.items()
        if each.clear
    ]
    return lines


def _headline(comparison: Comparison, quote: Quote) -> str:
    if comparison.verdict == verdicts.NO_CLEAR_DIFFERENCE:
        return "No clear difference."
    if comparison.verdict == verdicts.CANNOT_TELL:
        return "No clear difference, but a single run cannot tell."
    start = "The time shifted" if comparison.verdict == verdicts.SHIFTED else f"B is {comparison.verdict}"
    if not comparison.moved:
        return f"{start}."
    stage = comparison.moved[0]
    layer = f", mostly in the {_layer(stage.layer, quote)} layer" if stage.layer else ""
    return f"{start}: {stage.name} {'grew' if stage.evidence.difference > 0 else 'shrank'}{layer}."


def _move(stage: Stage, comparison: Comparison, quote: Quote) -> str:
    text = f"{stage.name}: {_with_bounds(stage.time)}{_where(stage, quote)}"
    if (ratio := stage.against_steady) and ratio.ratio:
        text += f"; {_with_bounds(ratio)} against {' and '.join(comparison.steady)}"
    return text + "."


def _where(stage: Stage, quote: Quote) -> str:
    places = [_layer(stage.layer, quote)] if stage.layer else []
    places += [f"operation {quote(stage.operation)}"] if stage.operation else []
    return f", mostly in {' and in '.join(places)}" if places else ""


def _layer(name: str, quote: Quote) -> str:
    return name if name in LAYERS else quote(name)


def _unit(comparison: Comparison) -> str:
    return "environment step" if comparison.unit == STEP else comparison.unit


def _sides(comparison: Comparison, names: Sequence[str], quote: Quote) -> list[str]:
    lines = [
        f"{side}: {quote(name)} ({runs} run{'s' * (runs > 1)})"
        for side, name, runs in zip("AB", names, comparison.runs, strict=True)
    ]
    return lines + (
        [] if comparison.differences else ["Their recorded hardware, versions and settings agree."]
    )


def _tables(comparison: Comparison, quote: Quote, indent: str) -> list[_Table]:
    def shows(layer: Change) -> bool:
        total = comparison.total
        return max(abs(layer.before) / total.before, abs(layer.after) / total.after) >= _SMALLEST_LAYER

    times = [_row("Total", comparison.total, duration)]
    transitions = []
    for stage in comparison.stages:
        times.append(_row(stage.name + " (moved)" * stage.moved, stage.time, duration))
        if len(layers := {name: each for name, each in stage.layers.items() if shows(each)}) > 1:
            ordered = sorted(layers, key=lambda name: (*LAYERS, name).index(name))
            times += [_row(indent + _layer(name, quote), layers[name], duration) for name in ordered]
        transitions += [
            _row(f"{stage.name} to {layer}", each, three_digits)
            for layer, each in stage.transitions.items()
            if each.before or each.after
        ]
    updates = [_row(name, each, duration) for name, each in comparison.per_update.items()]
    if comparison.updates_per_step:
        updates.append(_row("Updates per step", comparison.updates_per_step, three_digits))
    apart = [_row(name.capitalize(), each, duration) for name, each in comparison.apart.items()]
    titled = [(f"Per {_unit(comparison)}", times), ("Per update", updates)]
    titled += [(f"Transitions per {comparison.unit}", transitions), ("Apart, per run", apart)]
    columns = _CHANGE_COLUMNS[: None if comparison.total.bounds else -1]
    tables = [_Table((title, *columns), [row[: len(columns) + 1] for row in rows]) for title, rows in titled]
    differed = [
        [f"{kind}: {quote(name)}", *(_values(side, quote) for side in sides)]
        for kind, name, *sides in comparison.differences
    ]
    tables.append(_Table(("What differed", "A", "B"), differed, has_numbers=False))
    return [table for table in tables if table.rows]


def _values(values: Sequence[str | None], quote: Quote) -> str:
    shown = ["-" if value is None else quote(printable(value)) for value in values[:3]]
    return ", ".join(shown) + (f" and {len(values) - 3} more" if len(values) > 3 else "")


def _row(name: str, change: Change, spell: Callable[[float], str]) -> list[str]:
    means = [spell(mean) if mean else "-" for mean in (change.before, change.after)]
    return [name, *means, _percent(change), _bounds(change)]


def _with_bounds(change: Change) -> str:
    return _percent(change) + (f" ({_bounds(change)})" if change.bounds else "")


def _percent(change: Change) -> str:
    if change.ratio is not None:
        return _relative(change.ratio, change.ratio)
    return "new" if not change.before and change.after else "gone" if not change.after else "-"


def _bounds(change: Change) -> str:
    if not change.bounds or change.ratio is None:
        return "-"
    return " to ".join(_relative(bound, change.ratio) for bound in change.bounds)


def _relative(ratio: float, estimate: float) -> str:
    """Beyond a threefold growth a factor reads better, and bounds follow their estimate."""
    if estimate >= 3:
        return f"{three_digits(ratio)}x"
    return f"{round(100 * (ratio - 1), 1) + 0.0:+,.1f}%"


def _aligned(table: _Table) -> str:
    drawn = RichTable(box=None, pad_edge=False)
    for index, title in enumerate(table.head):
        drawn.add_column(title, justify="right" if index and table.has_numbers else "left")
    for row in table.rows:
        drawn.add_row(*map(Text, row))
    page = io.StringIO()
    Console(file=page, width=8 * _WIDEST_TEXT, color_system=None).print(drawn)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())
