"""`rls-bench`: profile one framework on a set of workloads, one repetition at a time."""

from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from rlscope import results
from rlscope.bench import experiments
from rlscope.bench.calibration import rebuild_results
from rlscope.bench.jobs import Options, Outcome, Verbosity
from rlscope.bench.selectors import FRAMEWORK, PAPER_GROUPS, Selection, Workload, select
from rlscope.cli import job_options as job
from rlscope.cli import workload_options as workload
from rlscope.cli.app import Version, new_app
from rlscope.errors import RLScopeError
from rlscope.workloads import catalog

_EPILOG = f"""{workload.TRACER_FLAGS_HELP}

The framework is installed on first use. Outside a checkout it goes to $RLSCOPE_ENVIRONMENTS, by default
~/.cache/rlscope/environments.

\b
Example:
  rls-bench stable-baselines --algo ppo --env CartPole-v1
"""

app = new_app()


class Suite(str, Enum):
    stable_baselines = "stable-baselines"
    tf_agents = "tf-agents"
    reagent = "reagent"
    sb3 = "sb3"
    jax = "jax"


class Mode(str, Enum):
    run = "run"
    plot = "plot"
    all = "all"


class Config(str, Enum):
    instrumented = "instrumented"
    full = "full"
    uninstrumented = "uninstrumented"


@app.command(epilog=_EPILOG)
def bench(
    context: typer.Context,
    suite: Annotated[Suite, typer.Argument(metavar="FRAMEWORK", show_default=False)],
    mode: Annotated[Mode, typer.Option(help="Train, draw, or both.")] = Mode.all,
    root: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="All but stable-baselines write to DIR/FRAMEWORK.")
    ] = Path("output/rlscope_bench/all"),
    repetition: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Train repetition N (default 1); draw 1 to N (default all)."),
    ] = None,
    analyze: Annotated[bool, typer.Option("--analyze", help="Rebuild the summaries; do not train.")] = False,
    config: Annotated[
        Config, typer.Option(help="uninstrumented only times the window.")
    ] = Config.instrumented,
    unins_dir: Annotated[
        Path, typer.Option(metavar="DIR", help="Whole untraced trainings to hold the extrapolation against.")
    ] = Path("output/expr_total_training_time"),
    algo: workload.Algo = None,
    env: workload.Env = None,
    groups: workload.Groups = None,
    lunar: workload.Lunar = False,
    atari: workload.Atari = False,
    bullet: workload.Bullet = False,
    n_timesteps: workload.Timesteps = None,
    scale: Annotated[workload.Scale, typer.Option(help="full: the tuned cycles.")] = workload.Scale.short,
    device: workload.DeviceOption = workload.Device.auto,
    seed: workload.Seed = None,
    calibration_file: workload.CalibrationFile = None,
    dry_run: job.DryRun = False,
    replace: job.Replace = False,
    retry: job.Retry = 0,
    timeout: job.Timeout = None,
    gpus: job.Gpus = "all",
    max_workers: job.MaxWorkers = None,
    executor: job.ExecutorOption = job.Executor.local,
    slurm_partition: job.SlurmPartition = None,
    slurm_time: job.SlurmTime = None,
    slurm_cpus: job.SlurmCpus = None,
    slurm_gpus: job.SlurmGpus = None,
    skip_errors: job.SkipErrors = False,
    verbosity: job.VerbosityOption = Verbosity.progress,
    debug: job.Debug = False,
    pdb: job.Pdb = False,
    single_thread: job.SingleThread = False,
    version: Version = False,
) -> None:
    """Profile a framework on the selected workloads; by default, the paper's three groups."""
    selection = select(algo, env, groups or (), lunar=lunar, atari=atari, bullet=bullet)
    if not selection.workloads:
        selection = Selection("paper", select(groups=PAPER_GROUPS).workloads)
    framework = catalog.FRAMEWORKS[suite.name]
    selection = _trainable(selection, framework)
    if framework is not FRAMEWORK:
        root, unins_dir = root / suite.value, unins_dir / suite.value
    number = repetition or 1
    directories = {
        pair: experiments.cell_of(root / experiments.run_name(config.value, number), pair)
        for pair in selection.workloads
    }
    outcome = Outcome()
    with job.debugging(debug, pdb):
        if mode is not Mode.plot and analyze:
            _analyze(list(directories.values()), dry_run)
        elif mode is not Mode.plot:
            arguments = workload.trainer_arguments(device, seed, context.obj)
            training = experiments.Training(scale.value, n_timesteps, arguments, framework)
            jobs = [
                experiments.training_job(pair, training, config.value, number, directory)
                for pair, directory in directories.items()
            ]
            options = Options(
                dry_run=dry_run,
                replace=replace,
                retry=retry,
                timeout_sec=timeout or None,
                gpus=gpus,
                max_workers=1 if single_thread else max_workers,
                slurm=job.slurm_resources(executor, slurm_partition, slurm_time, slurm_cpus, slurm_gpus),
                verbosity=job.chosen_verbosity(verbosity, debug),
            )
            outcome = experiments.run(jobs, options, framework)
        nothing_worked = outcome.failures and not (outcome.ran or outcome.skipped)
        if mode is not Mode.run and not nothing_worked:
            _plot(root, selection, config, repetition, unins_dir, dry_run)
    job.conclude(outcome, skip_errors)


def _trainable(selection: Selection, framework: catalog.Framework) -> Selection:
    """The selectors name stable-baselines' workloads, of which each other framework has only some."""
    kept, refusals = [], {}
    for pair in selection.workloads:
        try:
            catalog.check_cell(framework.name, *pair)
            kept.append(pair)
        except RLScopeError as refusal:
            refusals[pair] = refusal
    if not kept:
        raise next(iter(refusals.values()))
    if refusals:
        print(f"Left out, since {framework.library} cannot train them: {', '.join(map(str, refusals))}")
    return Selection(selection.name, kept)


def _analyze(directories: Sequence[Path], dry_run: bool) -> None:
    recorded = [directory for directory in directories if dry_run or results.trace_files(directory)]
    if not recorded:
        raise RLScopeError(f"nothing to analyze: no trace in {directories[0]}; train without --analyze first")
    for directory in directories:
        if directory not in recorded:
            print(f"No trace in {directory}")
        elif dry_run:
            print(f"Would analyze {directory}")
        else:
            rebuild_results(directory, figure=True)
            print(f"Analyzed {directory}")


def _plot(
    root: Path, selection: Selection, config: Config, last: int | None, whole_trainings: Path, dry_run: bool
) -> None:
    output = root / "plots" / selection.name
    if dry_run:
        print(f"Would draw {output}")
        return
    from rlscope.bench.experiments_report import describe_extrapolations
    from rlscope.report.figures.plot_request import PlotRequest
    from rlscope.report.figures.plots import draw_plots, warn
    from rlscope.results.search import load_configurations

    repetitions = (
        [root / experiments.run_name(config.value, number) for number in range(1, last + 1)]
        if last
        else sorted(root.glob(f"config_{config.value}_repetition_*"))
    )
    runs_of: dict[Workload, list[Path]] = {}
    for pair in selection.workloads:
        runs = (experiments.cell_of(repetition, pair) for repetition in repetitions)
        runs_of[pair] = [run for run in runs if (run / results.SUMMARY).is_file()]
    if not any(runs_of.values()):
        raise RLScopeError(
            f"{root} holds no {config.value} run of these workloads; train them with --mode run"
        )
    for pair in (pair for pair, runs in runs_of.items() if not runs):
        warn(f"left out: {pair} has no run yet")
    print(describe_extrapolations(runs_of, whole_trainings))
    if config is not Config.uninstrumented:
        every_run = [run for runs in runs_of.values() for run in runs]
        draw_plots(load_configurations(every_run, warn), output, PlotRequest(), False)
        print(f"The figures are in {output}")


def main(argv: Sequence[str] | None = None) -> None:
    workload.run_with_tracer_flags(app, "rls-bench", argv)


if __name__ == "__main__":
    main()
