"""rls-run-expr: queue commands in a file, and run those that are not finished."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from rlscope.bench import queue_file
from rlscope.bench.jobs import DEFAULT_IDLE_TIMEOUT_SEC, Options, Outcome, Verbosity
from rlscope.cli import job_options as common
from rlscope.cli.app import WRAPS_A_COMMAND, Version, new_app
from rlscope.errors import RLScopeError

_EPILOG = """\b
Example:
  rls-run-expr --sh study.sh --append rls-prof --calibrate python train.py \\
      --rlscope-repetitions 5 --rlscope-directory results/ppo
  rls-run-expr --sh study.sh --run-sh --retry 1
  rls-run-expr --sh study.sh --run-sh --executor slurm --slurm-partition gpu --slurm-gpus 1
"""

app = new_app()


@app.command(context_settings=WRAPS_A_COMMAND, epilog=_EPILOG)
def run_expr(
    command: Annotated[list[str] | None, typer.Argument(metavar="COMMAND", show_default=False)] = None,
    sh: Annotated[Path | None, typer.Option("--sh", metavar="FILE", help="The queue file.")] = None,
    append: Annotated[bool, typer.Option("--append", help="Add COMMAND to the queue.")] = False,
    run: Annotated[bool, typer.Option("--run", help="Run COMMAND now, unless it is finished.")] = False,
    run_sh: Annotated[bool, typer.Option("--run-sh", help="Run the queue's unfinished jobs.")] = False,
    tee: Annotated[bool, typer.Option("--tee", help="Show the jobs' output as well as logging it.")] = False,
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
    version: Version = False,
) -> None:
    """Queue commands, and run them so that each finishes once. These options go before COMMAND."""
    entry = queue_file.entry_of(command or [], "the command")
    if run_sh == (append or run):
        raise RLScopeError("choose --append COMMAND, --run COMMAND or --run-sh")
    if run_sh and command:
        raise RLScopeError(f"--run-sh takes no command, but got {command[0]!r}")
    if not run_sh and not entry.command:
        raise RLScopeError(f"{'--append' if append else '--run'} needs a command")
    if sh is None and (append or run_sh):
        raise RLScopeError(f"{'--append' if append else '--run-sh'} needs --sh FILE, before the command")
    options = Options(
        dry_run=dry_run,
        replace=replace,
        retry=retry,
        timeout_sec=timeout,
        idle_timeout_sec=idle_timeout,
        gpus=gpus,
        max_workers=1 if single_thread else max_workers,
        slurm=common.slurm_resources(executor, slurm_partition, slurm_time, slurm_cpus, slurm_gpus),
        verbosity=Verbosity.output if tee else common.chosen_verbosity(verbosity, debug),
    )
    with common.debugging(debug, pdb):
        if append and sh:
            if dry_run:
                print(queue_file.shell_line(entry.environment, entry.command))
            else:
                queue_file.append(sh, entry)
        if run or run_sh:
            entries = queue_file.read(sh) if run_sh and sh else [entry]
            common.conclude(_run(entries, options, Path(f"{sh or 'rls-run-expr'}.logs")), skip_errors)


def _run(entries: Sequence[queue_file.Entry], options: Options, log_root: Path) -> Outcome:
    from rlscope.bench.calibration import run_cells
    from rlscope.bench.progress import say
    from rlscope.cli.queued import plan

    if not entries:
        say("The queue holds no command.")
    total = Outcome()
    for batch_options, batch in plan(entries, options, log_root).items():
        outcome = run_cells(batch.cells, batch_options, batch.jobs)
        total.ran += outcome.ran
        total.skipped += outcome.skipped
        total.failures += outcome.failures
    return total
