"""rls-prof: profile one command."""

import itertools
import sys
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from rlscope import results
from rlscope.cli import cuda_options, launch
from rlscope.cli.app import WRAPS_A_COMMAND, Version, new_app, run_app, tell
from rlscope.cli.foreground import exit_like
from rlscope.errors import RLScopeError
from rlscope.tracer import settings
from rlscope.tracer.gpu_injection import CudaSwitches

# With any of these, the job engine takes over.
_REPEATING = (
    "--calibrate --parallel-runs --re-calibrate --re-plot --retry --dry-run --gpus --max-workers --timeout "
    "--idle-timeout --executor"
).split()
_TAKES_A_VALUE = (
    "--config --retry --gpus --max-workers --timeout --idle-timeout --verbosity --executor "
    "--slurm-partition --slurm-time --slurm-cpus --slurm-gpus"
).split()
_ACCEPTED = "--no-calibrate --no-parallel-runs --debug --pdb --debug-single-thread --skip-error".split()


class Config(str, Enum):
    full = "full"
    time_breakdown = "time-breakdown"
    uninstrumented = "uninstrumented"
    check = "check"
    gpu_hw = "gpu-hw"
    interception = "interception"
    gpu_activities = "gpu-activities"
    no_gpu_activities = "no-gpu-activities"
    gpu_activities_api_time = "gpu-activities-api-time"


# The 2021 calibration runs, as (API totals, API events, activities). The CPU side stays on: overlap needs it.
_CUDA_CONFIGS = {
    Config.interception: CudaSwitches(True, True, False),
    Config.gpu_activities: CudaSwitches(True, False, True),
    Config.no_gpu_activities: CudaSwitches(True, False, False),
}


def _epilog() -> str:
    listed = [
        f"  {settings.spelling(name) + ('' if flag.kind is bool else ' X'):40}{flag.help}"
        for name, flag in settings.FLAGS.items()
        if flag.help != settings.WITHOUT_EFFECT
    ]
    return (
        "\b\nThese may stand anywhere, and never reach the script:\n"
        + "\n".join(listed)
        + f"\n\n\b\nFor repetitions and calibration, see `rls-calibrate --help`:\n  {' '.join(_REPEATING)}"
        + "\n\nExample: rls-prof python train.py --rlscope-directory results/ppo"
    )


app = new_app()


@app.command(context_settings=WRAPS_A_COMMAND, epilog=_epilog())
def prof(
    context: typer.Context,
    command: Annotated[list[str] | None, typer.Argument(metavar="COMMAND...", show_default=False)] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the directory's results.")] = False,
    config: Annotated[
        Config,
        typer.Option(metavar="NAME", help="uninstrumented only times the run; check measures the overhead."),
    ] = Config.full,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print no table.")] = False,
    cuda_api_calls: cuda_options.ApiCalls = True,
    cuda_api_events: cuda_options.ApiEvents = True,
    cuda_activities: cuda_options.Activities = True,
    accepted: Annotated[bool, typer.Option(*_ACCEPTED, hidden=True)] = False,
    verbosity: Annotated[str, typer.Option(hidden=True)] = "",
    gpu_hw: cuda_options.GpuHw = False,
    version: Version = False,
) -> None:
    """Run COMMAND once, and show where its training time went."""
    if not command:
        raise RLScopeError("no command to profile; try `rls-prof python train.py`")
    flags = context.obj | ({"disable": True} if config is Config.uninstrumented else {})
    gpu_hw = cuda_options.wants_counters(gpu_hw, config.value, flags)
    cuda = _CUDA_CONFIGS.get(config) or CudaSwitches(cuda_api_calls, cuda_api_events, cuda_activities)
    directory, status = launch.record(command, flags, replace, config is Config.check, cuda, gpu_hw)
    try:
        _report(directory, flags, replace, quiet)
    except Exception as error:  # The command's exit status must survive any fault of ours.
        tell(f"rls-prof: {error}; the trace is in {directory}")
    exit_like(status)


def _report(directory: Path, flags: settings.Flags, replace: bool, quiet: bool) -> None:
    from rlscope.report.terminal.summary import format_summary
    from rlscope.results.rebuilding import rebuild

    summary = rebuild(directory)
    if not quiet:
        tell("\n" + format_summary(summary))
    if not flags.get("skip_plot"):
        from rlscope.report.figures.breakdown import draw_run

        draw_run(directory, summary)
    wanted = results.wanted_directory(directory)
    if wanted and wanted.resolve() not in (
        directory.resolve(),
        Path(flags.get("directory", directory)).resolve(),
    ):
        launch.deliver(directory, wanted, keep_original="directory" in flags, replace=replace)
        directory = wanted
    if not quiet or "directory" not in flags:
        tell(f"Results are in {directory}")


def _our_options(words: Sequence[str]) -> list[str]:
    """The names of the options that stand before the command."""
    names = []
    remaining = iter(words)
    for word in itertools.takewhile(lambda word: word.startswith("-") and word != "--", remaining):
        names.append(word.partition("=")[0])
        if word in _TAKES_A_VALUE:
            next(remaining, None)
    return names


def main() -> None:
    try:
        flags, words = settings.split_flags(sys.argv[1:])
    except RLScopeError as error:
        tell(f"rls-prof: {error}")
        sys.exit(error.exit_status)
    options = _our_options(words)
    if "repetitions" in flags or any(option in _REPEATING for option in options):
        from rlscope.cli import calibrate

        calibrate.main(sys.argv[1:] if "--calibrate" in options else ["--no-calibrate", *sys.argv[1:]])
    else:
        run_app(app, "rls-prof", words, obj=flags)


if __name__ == "__main__":
    main()
