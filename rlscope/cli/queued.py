"""What a queued command line means: a cell if it calls the profiler, else one job."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from rlscope.bench.cells import Cell, distinct_cells, short_path
from rlscope.bench.engine import distinct_jobs
from rlscope.bench.jobs import Job, Options
from rlscope.bench.queue_file import Entry
from rlscope.bench.slots import check_gpu_request
from rlscope.cli import calibrate
from rlscope.errors import RLScopeError

_DEFAULTS_OF = {"rls-prof": ["--no-calibrate"], "rls-calibrate": []}


@dataclasses.dataclass
class Batch:
    """What is scheduled together."""

    cells: list[Cell] = dataclasses.field(default_factory=list)
    jobs: list[Job] = dataclasses.field(default_factory=list)


def plan(entries: Sequence[Entry], options: Options, log_root: Path) -> dict[Options, Batch]:
    """One batch, and one more for each way in which lines override `options`, such as their own --gpus."""
    batches: dict[Options, Batch] = {}
    for entry in entries:
        try:
            defaults = _DEFAULTS_OF.get(Path(entry.command[0]).name)
            if defaults is None:
                batches.setdefault(options, Batch()).jobs.append(_job(entry, log_root))
                continue
            request = calibrate.parse([*defaults, *entry.command[1:]])
            check_gpu_request(request.options.gpus)
        except RLScopeError as error:
            raise RLScopeError(f"{entry.origin}: {error}") from None
        cell = dataclasses.replace(request.cell, environment=entry.environment)
        batches.setdefault(_overridden(options, request.options), Batch()).cells.append(cell)
    # Only for their errors, which must come before the first batch runs.
    cells = distinct_cells([cell for batch in batches.values() for cell in batch.cells])
    other_jobs = [job for batch in batches.values() for job in batch.jobs]
    distinct_jobs([*(job for cell in cells for job in cell.jobs()), *other_jobs])
    return batches


def _overridden(options: Options, line: Options) -> Options:
    defaults = vars(Options())
    return dataclasses.replace(options, **{name: v for name, v in vars(line).items() if v != defaults[name]})


def _job(entry: Entry, log_root: Path) -> Job:
    # --rlscope-logfile is ours, and any program may be given it. The directory is the program's too.
    logfile, command = _take_flag(entry.command, "--rlscope-logfile")
    directory, _ = _take_flag(command, "--rlscope-directory")
    if not command:
        raise RLScopeError("there is no command")
    if logfile:
        log = Path(logfile)
        return Job(short_path(log), command, log.parent, environment=entry.environment, log_name=log.name)
    if directory:
        return Job(short_path(Path(directory)), command, Path(directory), environment=entry.environment)
    program = Path(command[0]).name
    digest = hashlib.sha256(json.dumps([command, entry.environment], sort_keys=True).encode()).hexdigest()
    name = f"{program} ({entry.origin})"
    return Job(name, command, log_root / f"{program[:60]}-{digest[:12]}", environment=entry.environment)


def _take_flag(words: Sequence[str], flag: str) -> tuple[str | None, list[str]]:
    """Not the tracer's `split_flags`: programs such as rls-plot have --rlscope-* flags of their own."""
    value, others = None, []
    remaining = iter(words)
    for word in remaining:
        name, has_value, text = word.partition("=")
        if name != flag:
            others.append(word)
        elif not (value := text if has_value else next(remaining, "")):
            raise RLScopeError(f"{flag} needs a value")
    return value, others
