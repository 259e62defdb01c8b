"""`rls-compare`: what changed between two runs, or two sets of repetitions."""

import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from rlscope.cli.app import Version, new_app, run_app
from rlscope.errors import RLScopeError

DEFAULT_DRIFT_PERCENT = 10.0

app = new_app()


def _percent(text: str | float) -> float:
    try:
        value = float(str(text).strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise typer.BadParameter(f"{text!r} is not a percentage of 0 or more, such as 5")
    return value


def _percent_option(description: str) -> Any:
    return typer.Option(metavar="PERCENT", parser=_percent, help=description)


@app.command(
    epilog="The exit status is 1 only for --fail-if-slower, and 2 for bad input.\n\n"
    "Example: rls-compare results/before results/after --fail-if-slower 5"
)
def compare(
    a: Annotated[
        Path, typer.Argument(metavar="A", help="The baseline: a run, or a directory of repetitions.")
    ],
    b: Annotated[Path, typer.Argument(metavar="B", help="The same after the change.")],
    fail_if_slower: Annotated[
        float | None, _percent_option("Exit 1 if B is clearly slower, and by more than this.")
    ] = None,
    drift: Annotated[
        float, _percent_option("How far the machine's speed may have moved between A and B.")
    ] = DEFAULT_DRIFT_PERCENT,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    version: Version = False,
) -> None:
    """Say whether B trains slower or faster than A, and name the stage and layer that moved."""
    if as_json and as_markdown:
        raise RLScopeError("choose one of --json and --markdown")
    from rlscope.analysis import comparison
    from rlscope.report.comparison import for_people, for_programs
    from rlscope.results.search import find_repetitions

    warnings: list[str] = []
    before, after = (find_repetitions(directory, warnings.append) for directory in (a, b))
    if set(map(os.path.realpath, before)) & set(map(os.path.realpath, after)):
        warnings.append("A and B share runs, so they are more alike than independent runs would be")
    result = comparison.compare(list(before.values()), list(after.values()), drift / 100)
    result.warnings.extend(dict.fromkeys(warnings))

    names, limit = (str(a), str(b)), None if fail_if_slower is None else fail_if_slower / 100
    if as_json:
        text = for_programs.as_json(result, names, limit)
    else:
        text = (for_people.as_markdown if as_markdown else for_people.as_text)(result, names)
    typer.echo(text.encode(sys.stdout.encoding, "backslashreplace"))
    if limit is not None and result.slowdown and result.is_slower_by(limit):
        raise RLScopeError(
            f"B is {result.slowdown:.1%} slower, and --fail-if-slower allows {fail_if_slower:g}%",
            exit_status=1,
        )


def main(argv: Sequence[str] | None = None) -> None:
    run_app(app, "rls-compare", argv)


if __name__ == "__main__":
    main()
