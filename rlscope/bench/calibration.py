"""Runs cells through the engine, then builds each one's mean, figure and calibration files."""

import contextlib
import dataclasses
import itertools
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlscope import results
from rlscope.analysis.hardware import pooling_warning
from rlscope.bench import calibration_files
from rlscope.bench.cells import Cell, distinct_cells, short_path
from rlscope.bench.engine import executor_for, is_finished, run_jobs, with_gpu_setting
from rlscope.bench.executor import Executor
from rlscope.bench.jobs import LOG_NAME, Failure, Job, Options, Outcome
from rlscope.bench.locks import holding
from rlscope.bench.progress import say
from rlscope.bench.status import ledger_of
from rlscope.errors import RLScopeError
from rlscope.results import counter_files, cuda_calibration

STAMP_NAME = ".rls-calibrate.json"
STAMP_FORMAT = 1
SUPERSEDED = "superseded"
_CALIBRATION_FILES = (*calibration_files.FILES, *cuda_calibration.FILES)


def run_cells(cells: Sequence[Cell], options: Options, other_jobs: Sequence[Job] = ()) -> Outcome:
    """Schedule all jobs together. A cell whose mean cannot be built is one more failure."""
    executor = executor_for(options)
    cells = [
        dataclasses.replace(cell, replace=cell.replace or options.replace) for cell in distinct_cells(cells)
    ]
    refused = [cell for cell in cells if _would_overwrite_a_single_run(cell)]
    cells = [cell for cell in cells if not _would_overwrite_a_single_run(cell)]
    jobs = [job for cell in cells if not _only_rebuilds(cell) for job in cell.jobs()]
    outcome = run_jobs([*jobs, *other_jobs], options, executor)
    for cell in refused:
        reason = "it holds a single run; choose another directory, or pass --replace"
        outcome.failures.append(_failure(cell, reason))
    if options.dry_run:
        return outcome
    if baselines := [job for cell in cells for job in _baselines(cell, options)]:
        later = run_jobs(baselines, options, executor)
        outcome = Outcome(
            outcome.ran + later.ran, outcome.skipped + later.skipped, outcome.failures + later.failures
        )
    for cell in cells:
        try:
            _build(cell, options, executor)
        except (RLScopeError, OSError) as error:
            outcome.failures.append(_failure(cell, f"its summary was not built: {error}"))
    return outcome


def _baselines(cell: Cell, options: Options) -> list[Job]:
    """Only a finished repetition tells whether the command uses a GPU."""
    if not cell.calibrate or not all(cell.cuda):
        return []
    return [
        cell.baseline(name, number)
        for number, run in enumerate(with_gpu_setting(cell.runs(), options), start=1)
        if is_finished(run) and _used_a_gpu(run)
        for name in cuda_calibration.BASELINES
    ]


def _used_a_gpu(run: Job) -> bool:
    with contextlib.suppress(RLScopeError):  # Building the cell reports an unreadable summary.
        return bool((results.read_summary(run.directory).get("gpu") or {}).get("busy_sec"))
    return False


def _failure(cell: Cell, reason: str) -> Failure:
    return Failure(Job(cell.name, cell.command, cell.directory), reason)


def _holds_a_single_run(cell: Cell) -> bool:
    return cell.repetitions is not None and os.path.exists(cell.directory / results.RUN)


def _would_overwrite_a_single_run(cell: Cell) -> bool:
    return _holds_a_single_run(cell) and not cell.replace


def _only_rebuilds(cell: Cell) -> bool:
    """`rls-prof --re-plot COMMAND`, on results that some other command line made."""
    if cell.repetitions is not None or not cell.rebuild or cell.replace:
        return False
    return ledger_of(cell.run(1)).holds_foreign_results()


def rebuild_results(directory: Path, figure: bool) -> None:
    # Imported here, so that a study with nothing left to do loads neither NumPy nor matplotlib.
    from rlscope.results.rebuilding import rebuild

    summary = rebuild(directory)
    if mixed := pooling_warning(map(results.read_summary, results.repetition_directories(directory))):
        say(f"Warning: {directory}: {mixed}")
    if figure:
        from rlscope.report.figures.breakdown import draw_run

        draw_run(directory, summary)


def _build(cell: Cell, options: Options, executor: Executor) -> None:
    if _only_rebuilds(cell):
        rebuild_results(cell.directory, figure=cell.figure)
        return
    if not os.path.isdir(cell.directory) or (not cell.rebuild and _is_built(cell)):
        return
    jobs = with_gpu_setting(cell.jobs(), options)
    # We must neither read a run that another driver is replacing, nor disturb one that it is timing.
    job_locks = {ledger_of(job).lock for job in [*jobs, *_unrequested_jobs(cell), *_existing_baselines(cell)]}
    waiting = "Waiting for another RL-Scope driver before building a summary."
    with holding({*job_locks, *executor.machine_locks}, lambda: say(waiting)):
        if not cell.rebuild and _is_built(cell):
            return
        if not any(map(is_finished, with_gpu_setting(cell.runs(), options))):
            return  # Each of them is a failure already.
        if stale := [job.directory.name for job in jobs if _holds_other_results(job)]:
            raise RLScopeError(f"the results in {', '.join(stale)} are from other settings")
        say(f"Building the summary of {cell.name}")
        _supersede(cell, options)
        is_calibrated = cell.repetitions and (cell.calibrate or cell.check().directory.exists())
        if is_calibrated:
            cuda_calibration.write_files(cell.directory)
        # A figure from before is redrawn even if none is wanted now, lest it contradict the summary.
        rebuild_results(cell.directory, figure=cell.figure or (cell.directory / results.FIGURE).exists())
        if is_calibrated:
            calibration_files.write_calibration_files(cell.directory)
        results.write_json(cell.directory / STAMP_NAME, _stamp(cell))


def _holds_other_results(job: Job) -> bool:
    return (job.directory / str(job.product)).exists() and not is_finished(job)


def _unrequested_jobs(cell: Cell) -> list[Job]:
    """What an earlier command, with more repetitions or with a check, left in the directory."""
    if cell.repetitions is None:
        return []
    numbers = [path.name.rpartition("_")[2] for path in results.repetition_directories(cell.directory)]
    jobs = [
        cell.run(int(number)) for number in numbers if number.isdigit() and int(number) > cell.repetitions
    ]
    requested = len(cell.counter_runs())
    jobs += [cell.counter_run(n) for n in counter_files.finished_runs(cell.directory) if n > requested]
    return jobs if cell.calibrate or not cell.check().directory.exists() else [*jobs, cell.check()]


def _existing_baselines(cell: Cell) -> list[Job]:
    return [
        cell.baseline(name, number)
        for name in cuda_calibration.BASELINES
        for number in cuda_calibration.finished_baselines(cell.directory, name)
    ]


def _supersede(cell: Cell, options: Options) -> None:
    """Move away what ran with other settings, so that no mean or figure mixes it in."""
    unrequested = with_gpu_setting([*_unrequested_jobs(cell), *_existing_baselines(cell)], options)
    paths = [job.directory for job in unrequested if _holds_other_results(job)]
    if cell.check().directory in paths:
        paths += {cell.directory / Path(name).parent for name in _CALIBRATION_FILES}
    if _holds_a_single_run(cell):
        paths += [cell.directory / name for name in (*results.RUN_FILES, LOG_NAME)]
    if paths := [path for path in paths if path.exists()]:
        archives = (cell.directory / SUPERSEDED / str(number) for number in itertools.count(1))
        archive = next(path for path in archives if not path.exists())
        archive.mkdir(parents=True)
        for path in paths:
            path.rename(archive / path.name)
        say(f"Moved results of other settings to {short_path(archive)}")


def _stamp(cell: Cell) -> dict[str, Any]:
    """The state of the logs, which change whenever a run does."""
    logs = cell.directory.glob(f"config_*/{LOG_NAME}" if cell.repetitions else LOG_NAME)
    states = {str(log.relative_to(cell.directory)): log.stat() for log in logs}
    return {"format": STAMP_FORMAT, "logs": {name: [s.st_size, s.st_mtime_ns] for name, s in states.items()}}


def _is_built(cell: Cell) -> bool:
    products = [results.SUMMARY]
    products += [results.FIGURE] if cell.figure else []
    products += _CALIBRATION_FILES if cell.calibrate else []
    try:
        is_current = json.loads((cell.directory / STAMP_NAME).read_bytes()) == _stamp(cell)
    except (OSError, ValueError):
        return False
    return is_current and all((cell.directory / name).exists() for name in products)
