"""The flags of every command that runs jobs."""

import contextlib
import re
import traceback
from collections.abc import Iterator
from enum import Enum
from typing import Annotated

import typer

from rlscope.bench.jobs import DEFAULT_SLURM_JOBS, Outcome, SlurmResources, Verbosity
from rlscope.bench.slots import CORES_PER_JOB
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
        "--max-workers",
        min=1,
        metavar="N",
        help=f"Run at most N jobs at once (default: one per two cores; {DEFAULT_SLURM_JOBS} on Slurm).",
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


class Executor(str, Enum):
    local = "local"
    slurm = "slurm"


ExecutorOption = Annotated[Executor, typer.Option("--executor", help="Where the jobs run.")]
SlurmPartition = Annotated[
    str | None, typer.Option("--slurm-partition", metavar="NAME", help="Default: the cluster's.")
]
SlurmTime = Annotated[
    str | None,
    typer.Option("--slurm-time", metavar="TIME", help="A job's limit: minutes, or [DD-]HH:MM:SS."),
]
SlurmCpus = Annotated[
    int | None,
    typer.Option("--slurm-cpus", min=1, metavar="N", help=f"CPUs of each job (default: {CORES_PER_JOB})."),
]
SlurmGpus = Annotated[
    str | None, typer.Option("--slurm-gpus", metavar="[TYPE:]N", help="GPUs of each job (default: none).")
]


def slurm_resources(
    executor: Executor, partition: str | None, time: str | None, cpus: int | None, gpus: str | None
) -> SlurmResources | None:
    if executor is Executor.local:
        if partition or time or cpus or gpus:
            raise RLScopeError("the --slurm-* options need --executor slurm")
        return None
    if partition and not re.fullmatch(r"[\w.,+@:-]+", partition):
        raise RLScopeError(f"--slurm-partition takes a name, or names with commas, not {partition!r}")
    if time and not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", time):
        raise RLScopeError(f"--slurm-time takes minutes or [DD-]HH:MM:SS, not {time!r}")
    if gpus and not re.fullmatch(r"([\w.-]+:)?\d+", gpus):
        raise RLScopeError(f"--slurm-gpus takes N or TYPE:N, not {gpus!r}")
    has_gpus = gpus and int(gpus.rpartition(":")[2])
    return SlurmResources(cpus or CORES_PER_JOB, partition or None, time or None, gpus if has_gpus else None)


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
