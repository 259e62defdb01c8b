"""What every command shares: plain help, `--version`, and errors as one line."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from rlscope import __version__
from rlscope.errors import RLScopeError

_HELP = {"help_option_names": ["-h", "--help"]}

# For commands that end in somebody else's command line: our options stop at its first word.
WRAPS_A_COMMAND = {"allow_interspersed_args": False, **_HELP}


def tell(text: str) -> None:
    """On stderr, which may be closed, or a terminal that is gone by now."""
    with suppress(OSError):
        if sys.stderr:
            print(text, file=sys.stderr, flush=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rlscope {__version__}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
]


def new_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings=_HELP,
    )


def run_app(app: typer.Typer, name: str, arguments: Sequence[str] | None = None, obj: object = None) -> None:
    try:
        app(args=arguments, prog_name=name, obj=obj)
    except RLScopeError as error:
        print(f"{name}: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
