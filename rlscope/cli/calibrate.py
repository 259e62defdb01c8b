"""rls-calibrate: profile one command several times, and check the correction on it."""

import functools
import sys
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from rlscope import results
from rlscope.bench.cells import Cell
from rlscope.bench.jobs import DEFAULT_IDLE_TIMEOUT_SEC, Options, Verbosity
from rlscope.cli import cuda_options
from rlscope.cli import job_options as common
from rlscope.cli.app import WRAPS_A_COMMAND, Version, new_app, run_app
from rlscope.errors import RLScopeError
from rlscope.tracer.gpu_injection import CudaSwitches
from rlscope.tracer.settings import Flags, join_flags, split_flags

_EPILOG = """\b
These may stand anywhere, even after the script's name:
  --rlscope-directory D      Where the results go (required).
  --rlscope-repetitions N    How many runs to average (default 1).
  --rlscope-skip-plot        Draw no figure.
Other --rlscope-* flags reach each run; see `rls-prof --help`.

Example: rls-calibrate python train.py --rlscope-directory results/ppo --rlscope-repetitions 5
"""


class Config(str, Enum):
    full = "full"
    time_breakdown = "time-breakdown"
    uninstrumented = "uninstrumented"
    gpu_hw = "gpu-hw"


class Request(NamedTuple):
    cell: Cell
    options: Options


class _Invocation(NamedTuple):
    flags: Flags
    # A queued line is only read. Its request runs later, with all the others.
    parse_only: bool = False


app = new_app()


@app.command(context_settings=WRAPS_A_COMMAND, epilog=_EPILOG)
def calibrate(
    context: typer.Context,
    command: Annotated[list[str] | None, typer.Argument(metavar="COMMAND", show_default=False)] = None,
    check: Annotated[
        bool,
        typer.Option("--calibrate/--no-calibrate", help="Also check the overhead on the workload itself."),
    ] = True,
    parallel_runs: Annotated[bool, typer.Option(help="Divide the cores and GPUs between the runs.")] = True,
    re_calibrate: Annotated[
        bool, typer.Option("--re-calibrate", help="Redo the analysis and the figure; keep the runs.")
    ] = False,
    re_plot: Annotated[bool, typer.Option("--re-plot", help="Draw the figure again.")] = False,
    config: Annotated[Config, typer.Option(help="uninstrumented needs --no-calibrate.")] = Config.full,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print no table.")] = False,
    replace: common.Replace = False,
    retry: common.Retry = 0,
    timeout: common.Timeout = None,
    idle_timeout: common.IdleTimeout = DEFAULT_IDLE_TIMEOUT_SEC,
    gpus: common.Gpus = "all",
    max_workers: common.MaxWorkers = None,
    executor: common.ExecutorOption = common.Executor.local,
    slurm_partition: common.SlurmPartition = None,
    slurm_time: common.SlurmTime = None,
    slurm_cpus: common.SlurmCpus = None,
    slurm_gpus: common.SlurmGpus = None,
    dry_run: common.DryRun = False,
    skip_errors: common.SkipErrors = False,
    verbosity: common.VerbosityOption = Verbosity.progress,
    debug: common.Debug = False,
    pdb: common.Pdb = False,
    single_thread: common.SingleThread = False,
    gpu_hw: cuda_options.GpuHw = False,
    cuda_api_calls: cuda_options.ApiCalls = True,
    cuda_api_events: cuda_options.ApiEvents = True,
    cuda_activities: cuda_options.Activities = True,
    version: Version = False,
) -> Request:
    """Profile COMMAND once per repetition, check the overhead correction on it, and show the mean."""
    flags = dict(context.obj.flags)
    if not command:
        raise RLScopeError("no command to profile; try `python train.py --rlscope-directory results`")
    if "directory" not in flags:
        raise RLScopeError("--rlscope-directory is required, so that a second call can resume")
    if check and (config is Config.uninstrumented or flags.get("disable")):
        raise RLScopeError("an uninstrumented run has no overhead to calibrate; add --no-calibrate")
    gpu_hw = cuda_options.wants_counters(gpu_hw, config.value, flags)
    directory = Path(flags.pop("directory"))
    repetitions = flags.pop("repetitions", 1 if check else None)
    figure = not flags.pop("skip_plot", False)
    flags.pop("logfile", None)  # Each run logs in its own directory.
    cell = Cell(
        # Sorted, so that the order in which they were typed is no setting.
        [*command, *join_flags(dict(sorted(flags.items())))],
        directory,
        repetitions,
        calibrate=check,
        config="uninstrumented" if config is Config.uninstrumented else "full",
        alone=not parallel_runs,
        figure=figure,
        replace=replace,
        rebuild=re_calibrate or re_plot,
        retry=retry,
        cuda=CudaSwitches(cuda_api_calls, cuda_api_events, cuda_activities),
        gpu_hw=gpu_hw,
    )
    options = Options(
        dry_run=dry_run,
        timeout_sec=timeout,
        idle_timeout_sec=idle_timeout,
        gpus=gpus,
        max_workers=1 if single_thread else max_workers,
        slurm=common.slurm_resources(executor, slurm_partition, slurm_time, slurm_cpus, slurm_gpus),
        verbosity=common.chosen_verbosity(verbosity, debug),
    )
    if not context.obj.parse_only:
        with common.debugging(debug, pdb):
            _run(cell, options, quiet, skip_errors)
    return Request(cell, options)


def _run(cell: Cell, options: Options, quiet: bool, skip_errors: bool) -> None:
    from rlscope.bench.calibration import run_cells
    from rlscope.bench.progress import say
    from rlscope.report.terminal.summary import format_summary

    outcome = run_cells([cell], options)
    if not (quiet or options.dry_run or outcome.failures):
        say("")
        print(format_summary(results.read_summary(cell.directory)), flush=True)
        say(f"Results are in {cell.directory}")
    common.conclude(outcome, skip_errors)


@functools.cache
def _command() -> Any:
    """Typer would build it again for each line of a queue, which takes far longer than parsing."""
    return typer.main.get_command(app)


def parse(arguments: Sequence[str]) -> Request:
    """What `rls-calibrate ARGUMENTS` would run."""
    flags, words = split_flags(arguments)
    try:
        request = _command().main(words, obj=_Invocation(flags, parse_only=True), standalone_mode=False)
    except typer.TyperException as error:
        raise RLScopeError(error.format_message()) from None
    if not isinstance(request, Request):
        raise RLScopeError("it asks for help or the version, and runs nothing")
    return request


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        flags, words = split_flags(sys.argv[1:] if arguments is None else arguments)
    except RLScopeError as error:
        print(f"rls-calibrate: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    run_app(app, "rls-calibrate", words, obj=_Invocation(flags))


if __name__ == "__main__":
    main()
