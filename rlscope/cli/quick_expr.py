"""`rls-quick-expr`: experiments on whole trainings and on the profiler's own overhead."""

from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from rlscope.bench import experiments
from rlscope.bench.jobs import Job, Options, Outcome, Verbosity
from rlscope.bench.selectors import Selection, select
from rlscope.cli import job_options as job
from rlscope.cli import workload_options as workload
from rlscope.cli.app import Version, new_app
from rlscope.errors import RLScopeError

app = new_app()


class Experiment(str, Enum):
    total_training_time = "total_training_time"
    subtraction_validation = "subtraction_validation"
    microbenchmark = "microbenchmark"
    plot_fig = "plot_fig"


class CalibrationMode(str, Enum):
    calibration = "calibration"
    validation = "validation"


class Figure(str, Enum):
    overhead_correction = "fig_13_overhead_correction"


@app.command(
    epilog=f"{workload.TRACER_FLAGS_HELP}\n\n"
    "Example: rls-quick-expr --expr total_training_time --algo ppo --env CartPole-v1 --n-timesteps 20000"
)
def quick_expr(
    context: typer.Context,
    experiment: Annotated[Experiment, typer.Option("--expr", show_default=False)],
    directory: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="Results go to DIR/expr_<EXPR>/SUBDIR.")
    ] = Path("output"),
    subdir: Annotated[str, typer.Option("--subdir", metavar="SUBDIR")] = "",
    repetitions: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Default: 3, and 5 for microbenchmark.")
    ] = None,
    plot: Annotated[bool, typer.Option("--plot", help="Train nothing; report on the finished runs.")] = False,
    instrumented: Annotated[bool, typer.Option("--instrumented", help="total_training_time: trace.")] = False,
    calibration_mode: Annotated[
        CalibrationMode,
        typer.Option(help="subtraction_validation: validation adds traced and untraced runs."),
    ] = CalibrationMode.calibration,
    one_minute_iterations: Annotated[
        int, typer.Option(min=1, metavar="N", help="subtraction_validation: run i has N × 2^i steps.")
    ] = 22528,
    num_runs: Annotated[int, typer.Option(min=1, max=20, metavar="N", help="... for each i below N.")] = 3,
    only_runs: Annotated[
        list[int] | None, typer.Option(metavar="I", help="... keep only this i; repeat it for more.")
    ] = None,
    long_run: Annotated[bool, typer.Option("--long-run", help="... and for i = 5.")] = False,
    iterations: Annotated[
        int, typer.Option(min=1, metavar="N", help="microbenchmark: time at least N calls per repetition.")
    ] = 10000,
    output_directory: Annotated[
        Path, typer.Option(metavar="DIR", help="microbenchmark: where its JSON files go.")
    ] = Path("calibration/microbench"),
    figure: Annotated[
        Figure, typer.Option("--fig", help="plot_fig: the figure.")
    ] = Figure.overhead_correction,
    root_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="plot_fig: default total_training_time's results.")
    ] = None,
    algo: workload.Algo = None,
    env: workload.Env = None,
    groups: workload.Groups = None,
    lunar: workload.Lunar = False,
    atari: workload.Atari = False,
    bullet: workload.Bullet = False,
    n_timesteps: workload.Timesteps = None,
    scale: Annotated[
        workload.Scale | None, typer.Option(help="Default: full for total_training_time, else short.")
    ] = None,
    device: workload.DeviceOption = workload.Device.auto,
    seed: workload.Seed = None,
    calibration_file: workload.CalibrationFile = None,
    debug_memoize: Annotated[bool, typer.Option("--debug-memoize", hidden=True)] = False,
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
    """Time whole stable-baselines trainings, or measure and validate the profiler's overhead."""
    selection = select(algo, env, groups or (), lunar=lunar, atari=atari, bullet=bullet)
    is_whole = experiment in (Experiment.total_training_time, Experiment.plot_fig)
    root = directory / f"expr_{'total_training_time' if is_whole else experiment.value}" / subdir
    scale = scale or (workload.Scale.full if is_whole else workload.Scale.short)
    arguments = workload.trainer_arguments(device, seed, context.obj)
    training = experiments.Training(scale.value, n_timesteps, arguments)

    jobs: list[Job] = []
    counts: Sequence[int | None] = [None]
    if experiment is Experiment.plot_fig:
        root = root_dir or root
    elif experiment is Experiment.microbenchmark:
        jobs = experiments.microbenchmark_jobs(
            root, selection.workloads, training, iterations, repetitions or 5
        )
    elif not selection.workloads and experiment is Experiment.total_training_time:
        raise RLScopeError(
            "no workload is selected; give --algo, --env, --algo-env-group, --lunar, --atari or --bullet"
        )
    elif experiment is Experiment.total_training_time:
        jobs = experiments.whole_training_jobs(
            root, selection.workloads, training, instrumented, repetitions or 3
        )
    else:
        doubling = experiments.iteration_counts(one_minute_iterations, num_runs, only_runs or (), long_run)
        counts = lengths = [n_timesteps] if n_timesteps else doubling
        validate = calibration_mode is CalibrationMode.validation
        jobs = experiments.subtraction_jobs(
            root, selection.workloads, training, lengths, validate, repetitions or 3
        )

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

    def report_paired(name: str, groups: int) -> None:
        from rlscope.bench import paired_experiments

        print(paired_experiments.report(name, root, groups, replace, saved_only=plot))

    with job.debugging(debug, pdb):
        outcome = Outcome() if plot or not jobs else experiments.run(jobs, options)
        if dry_run:
            print(f"Would report on {root}")
        elif experiment is Experiment.plot_fig:
            from rlscope.bench.experiments_report import draw_paper_corrections

            print(*draw_paper_corrections(root, selection), sep="\n")
        elif experiment is Experiment.microbenchmark:
            from rlscope.bench.experiments_report import write_costs

            if not outcome.failures:
                print(write_costs(jobs, output_directory))
                report_paired("event_costs", repetitions or 5)
        elif not selection.workloads:
            report_paired("accuracy", repetitions or 3)
        else:
            _report(root, selection, counts, plot)
            if experiment is Experiment.subtraction_validation and validate:
                report_paired("accuracy", repetitions or 3)
    job.conclude(outcome, skip_errors)


def _report(root: Path, selection: Selection, counts: Sequence[int | None], draw: bool) -> None:
    from rlscope.bench.experiments_report import describe_checks, describe_times, draw_correction

    cells = {experiments.cell_of(root, pair, count): pair for pair in selection.workloads for count in counts}
    tables = list(filter(None, [describe_checks(cells), describe_times(cells)]))
    if tables:
        print(*tables, sep="\n\n")
    elif draw:
        raise RLScopeError(f"{root} holds no finished run of these workloads; run them without --plot first")
    for count in counts if draw else ():
        group = selection.name + (f".iterations_{count}" if count else "")
        same_length = [experiments.cell_of(root, pair, count) for pair in selection.workloads]
        print(draw_correction(same_length, root, group) or f"No figure for {group}: it has no traced run.")


def main(argv: Sequence[str] | None = None) -> None:
    workload.run_with_tracer_flags(app, "rls-quick-expr", argv)


if __name__ == "__main__":
    main()
