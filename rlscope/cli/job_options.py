"""The flags of every command that runs jobs."""

import contextlib
import traceback
from collections.abc import Iterator
from typing import Annotated

import typer

from rlscope.bench.jobs import Outcome, Verbosity
from rlscope.errors import RLScopeError

DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the commands that would run; change nothing.")]
Replace = Annotated[bool, typer.Option("--replace", help="Run finished jobs again.")]
Retry = Annotated[
    int, typer.Option("--retry", min=0, metavar="N", help="Try a failed job up to N more times.")
]
Timeout = Annotated[
    float | None,
    typer.Option(
        "--timeout",
        min=0,
        metavar="SEC",
        envvar="RLSCOPE_JOB_TIMEOUT",
        help="End a job that runs longer than this. 0, the default, is no limit.",
    ),
]
IdleTimeout = Annotated[
    float,
    typer.Option(
        "--idle-timeout",
        min=0,
        metavar="SEC",
        help="End a job that neither computes nor prints for this long. 0 is no limit.",
    ),
]
Gpus = Annotated[
    str, typer.Option("--gpus", metavar="all|none|0,1", help="The GPUs to use, with one job on each.")
]
MaxWorkers = Annotated[
    int | None,
    typer.Option(
        "--max-workers", min=1, metavar="N", help="Run at most N jobs at once (default: one per two cores)."
    ),
]
SkipErrors = Annotated[
    bool, typer.Option("--skip-errors", "--skip-error", help="Name failed jobs, but exit with status 0.")
]
VerbosityOption = Annotated[
    Verbosity, typer.Option("--verbosity", help="Show progress, also each command, or also its output.")
]
Debug = Annotated[bool, typer.Option("--debug", help="Show each command, and the traceback of an error.")]
Pdb = Annotated[bool, typer.Option("--pdb", help="Open the debugger on an error in this process.")]
SingleThread = Annotated[bool, typer.Option("--debug-single-thread", help="Run one job at a time.")]


def chosen_verbosity(verbosity: Verbosity, debug: bool) -> Verbosity:
    return Verbosity.commands if debug and verbosity is Verbosity.progress else verbosity


@contextlib.contextmanager
def debugging(debug: bool, post_mortem: bool) -> Iterator[None]:
    """What `--debug` and `--pdb` do. A file that cannot be used becomes a one-line error."""
    try:
        yield
    except Exception as error:
        if debug or post_mortem:
            traceback.print_exc()
        if post_mortem:
            import pdb

            pdb.post_mortem(error.__traceback__)
        if isinstance(error, OSError) and error.filename:
            raise RLScopeError(f"cannot use {error.filename}: {error.strerror}") from error
        raise


def conclude(outcome: Outcome, skip_errors: bool) -> None:
    try:
        outcome.raise_for_failures()
    except RLScopeError as error:
        raise RLScopeError(str(error), exit_status=0 if skip_errors else 1) from None
