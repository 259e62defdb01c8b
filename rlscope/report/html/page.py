"""Fills the page's templates."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import jinja2
from markupsafe import Markup

from rlscope import __version__, stages
from rlscope.analysis import advice
from rlscope.analysis.configurations import Configuration
from rlscope.errors import RLScopeError
from rlscope.report import style
from rlscope.report.html import breakdown, over_time, study, trust, wording, workers
from rlscope.report.html.runs import Run, common_root, run_of
from rlscope.wording import counted

# With the overview of the largest study, the page stays under 5 MB.
DETAIL_BYTES = 3_000_000
_TEAL, _AMBER = style.LAYER_COLOURS["Simulator"], style.LAYER_COLOURS["Python"]
_RUST, _NIGHT = style.LAYER_COLOURS["CUDA"], style.LAYER_COLOURS["GPU"]


def _stripes(degrees: int, colour: str) -> str:
    return f"repeating-linear-gradient({degrees}deg, {colour} 0 3px, #fff 3px 5px)"


# Whatever is not steady training has stripes, each in its own direction, so colour is never the only cue.
_PAINTS = {
    **style.STAGE_COLOURS,
    **style.LAYER_COLOURS,
    stages.SET_UP: style.STAGE_COLOURS[stages.STARTUP],
    stages.WARM_UP: _stripes(45, _RUST),
    stages.COMPILATION: _stripes(0, _NIGHT),
    stages.EVALUATION: _stripes(135, "#7a5aa6"),
    **dict(zip(workers.WAIT_PARTS.values(), (_TEAL, _RUST, _NIGHT), strict=True)),
    **dict(zip(workers.RESOURCES, (_AMBER, _RUST, _NIGHT, style.GRID), strict=True)),
}
_PAINT_CLASSES = {name: re.sub(r"\W+", "-", name.lower()) for name in _PAINTS}


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rlscope.report.html"),
        autoescape=True,
        finalize=wording.as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        advice=advice, breakdown=breakdown, over_time=over_time, study=study, trust=trust, workers=workers
    )
    filters = ("duration", "extent", "number", "percent", "ratio", "sentence", "with_code")
    environment.filters.update({name: getattr(wording, name) for name in filters}, counted=counted)
    environment.filters["paint"] = lambda name: _PAINT_CLASSES.get(name, "other")
    return environment


@contextmanager
def _blaming(directory: Path) -> Iterator[None]:
    """Reading a summary checks the fields that every tool needs. A flaw in the others surfaces here."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, jinja2.UndefinedError) as error:
        raise RLScopeError(
            f"the summary in {directory} has a missing or ill-typed field ({error}); "
            "rebuild it with rls-run --rlscope-directory"
        ) from error


def render(
    configurations: Sequence[Configuration], notes: Sequence[str], warn: Callable[[str], None]
) -> bytes:
    """`notes` say what was left out."""
    environment, root = _environment(), common_root(configurations)
    notes, room = list(notes), DETAIL_BYTES
    shown: list[tuple[Run, Markup | None]] = []
    for configuration in configurations:
        try:
            with _blaming(configuration.directory):
                run = run_of(configuration, root, len(shown) + 1)
                level = 2 if len(configurations) == 1 else 3
                detail = Markup(environment.get_template("run.html.j2").render(run=run, level=level))
        except RLScopeError as error:
            if not shown and configuration is configurations[-1]:
                raise
            notes.append(f"left out: {error}")
            warn(notes[-1])
            continue
        room -= len(detail.encode())
        shown.append((run, detail if room >= 0 or not shown else None))
    if omitted := sum(detail is None for _, detail in shown):
        warn(f"to keep the page small, the last {omitted} runs have no details; report on them apart")
    page = environment.get_template("page.html.j2").render(
        shown=shown,
        is_study=len(configurations) > 1,
        notes=[note.replace(f"{root}{os.sep}", "") for note in notes],
        paints={_PAINT_CLASSES[name]: paint for name, paint in _PAINTS.items()},
        version=__version__,
    )
    return page.encode()
