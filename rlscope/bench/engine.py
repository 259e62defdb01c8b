"""Runs the jobs that are not finished, and names those that fail."""

import contextlib
import dataclasses
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from rlscope.bench import slots
from rlscope.bench.executor import Attempt, Executor, LocalExecutor
from rlscope.bench.jobs import Failure, Job, Options, Outcome, Verbosity
from rlscope.bench.locks import Locks
from rlscope.bench.progress import Forecast, format_duration, say
from rlscope.bench.status import Status, ledger_of, settings_of, status_of
from rlscope.bench.supervisor import Report
from rlscope.errors import RLScopeError

POLL_SEC = 0.25
_DEFAULTS = Options()
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def is_finished(job: Job) -> bool:
    return status_of(job) is Status.FINISHED


def run_jobs(jobs: Sequence[Job], options: Options = _DEFAULTS, executor: Executor | None = None) -> Outcome:
    """Run every job that has to. One that fails does not stop the others; the outcome lists it."""
    executor = executor or LocalExecutor(options)
    outcome = Outcome()
    pending = []
    for job in _interleave(distinct_jobs(with_gpu_setting(jobs, options))):
        job = dataclasses.replace(job, replace=job.replace or options.replace)
        # An error here, an unreadable log say, becomes that job's failure when its turn comes.
        with contextlib.suppress(OSError):
            if not job.replace and is_finished(job):
                outcome.skipped.append(job)
                continue
        pending.append(job)
    if outcome.skipped or pending:
        say(f"Jobs: {len(outcome.skipped)} already finished, {len(pending)} to run.")
    if options.dry_run:
        for job in pending:
            print(job.line)
    elif pending:
        _Scheduler(pending, outcome, options, executor).run()
    return outcome


def with_gpu_setting(jobs: Sequence[Job], options: Options) -> Sequence[Job]:
    """Which GPU a job got is no setting, but that it was denied the GPUs of its machine is."""
    if options.gpus != "none" or not slots.visible_gpus():
        return jobs
    return [dataclasses.replace(job, environment={slots.GPU_VARIABLE: "", **job.environment}) for job in jobs]


def distinct_jobs(jobs: Sequence[Job]) -> list[Job]:
    by_log: dict[Path, Job] = {}
    for job in jobs:
        first = by_log.setdefault(Path(os.path.realpath(job.logfile)), job)
        if settings_of(first) != settings_of(job):
            raise RLScopeError(
                f"two different commands would write {job.logfile}; give each its own directory: "
                f"`{first.line}` and `{job.line}`"
            )
    return list(by_log.values())


def _interleave(jobs: Sequence[Job]) -> list[Job]:
    """Every cell's first repetition, then every second, so that the machine's drift favours no cell."""
    return sorted(jobs, key=lambda job: job.repetition or 0)


@contextlib.contextmanager
def _noting_stop_signals() -> Iterator[list[int]]:
    """Turn signals into a list, so that none lands between two steps of starting a job."""
    received: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in _STOP_SIGNALS
        # `nohup` asks us to go on when the terminal closes.
        if in_main_thread and (number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN)
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@dataclasses.dataclass(eq=False)
class _Task:
    job: Job
    failed_attempts: int = 0
    started: float = 0
    claim: Locks = dataclasses.field(default_factory=Locks)
    echoed_log: BinaryIO | None = None


class _Scheduler:
    def __init__(self, jobs: Sequence[Job], outcome: Outcome, options: Options, executor: Executor) -> None:
        self._waiting = [_Task(job) for job in jobs]
        self._running: dict[_Task, Attempt] = {}
        self._outcome = outcome
        self._options = options
        self._executor = executor
        self._total = len(jobs) + len(outcome.skipped)
        self._stopping = False
        self._said_blocked = False
        self._forecast = Forecast(executor.capacity)
        for job in outcome.skipped:
            record = ledger_of(job).record()
            if record and record.seconds is not None:
                self._forecast.learn(job, record.seconds)

    def run(self) -> None:
        with _noting_stop_signals() as signals:
            try:
                while (self._waiting or self._running) and not signals:
                    self._start_what_fits()
                    if self._waiting or self._running:
                        self._collect()
            finally:
                self._stopping = True
                for attempt in self._running.values():
                    attempt.stop()
                while self._running:
                    self._collect()
        if signals:
            finished = len(self._outcome.ran) + len(self._outcome.skipped)
            failed = "".join(f"\n  failed: {failure}" for failure in self._outcome.failures)
            raise RLScopeError(
                f"interrupted with {finished} of {self._total} jobs finished; run it again to resume{failed}",
                exit_status=128 + signals[0],
            )

    def _start_what_fits(self) -> None:
        for task in list(self._waiting):
            if len(self._running) >= self._executor.capacity:
                return
            try:
                if not self._offer(task):
                    break
            except OSError as error:
                self._waiting.remove(task)
                self._fail(task.job, f"cannot use {error.filename or task.job.directory}: {error.strerror}")
            finally:
                if task not in self._running:
                    task.claim.release()
        blocked = bool(self._waiting) and not self._running
        if blocked and not self._said_blocked:
            say("Waiting for another RL-Scope driver, which is using these cores or running these jobs.")
        self._said_blocked = blocked

    def _offer(self, task: _Task) -> bool:
        """Start the task, or settle it without a run. False if it needs room that there is not."""
        job, ledger = task.job, ledger_of(task.job)
        if not task.claim.acquire([ledger.lock]):
            return True  # Another driver has it. We look again later.
        ledger.settle()
        if not job.replace and is_finished(job):
            self._waiting.remove(task)
            self._outcome.skipped.append(job)
        elif not job.replace and ledger.holds_foreign_results():
            self._waiting.remove(task)
            self._fail(job, f"{job.directory} holds results that no job wrote; --replace overwrites them")
        elif attempt := self._executor.start(job, task.claim, lambda place: self._begin(task, place)):
            self._waiting.remove(task)
            self._running[task] = attempt
        else:
            return False
        return True

    def _begin(self, task: _Task, place: str) -> None:
        job = task.job
        why = " again, since its settings changed" if status_of(job) is Status.CHANGED else ""
        if task.failed_attempts:
            why = f" again (retry {task.failed_attempts} of {self._retries(job)})"
        ledger_of(job).begin(settings_of(job), f"started {time.strftime('%Y-%m-%d %H:%M:%S %Z')} on {place}")
        task.started = time.monotonic()
        where = f" on {place}" if self._executor.capacity > 1 else ""
        self._report(f"running {job.name}{why}{where}", with_eta=True)
        if self._options.verbosity is not Verbosity.progress:
            say(f"$ {job.line}")
        if self._options.verbosity is Verbosity.output:
            task.echoed_log = job.logfile.open("rb")
            task.echoed_log.seek(0, os.SEEK_END)

    def _collect(self) -> None:
        self._executor.wait(list(self._running.values()), POLL_SEC)
        for task, attempt in list(self._running.items()):
            report = attempt.poll()
            if task.echoed_log:
                with contextlib.suppress(OSError):
                    sys.stdout.flush()
                    sys.stdout.buffer.write(task.echoed_log.read())
                    sys.stdout.flush()
            if report:
                del self._running[task]
                task.claim.release()
                if task.echoed_log:
                    task.echoed_log.close()
                self._conclude(task, report)

    def _conclude(self, task: _Task, report: Report) -> None:
        job = task.job
        if not report.failure:
            self._outcome.ran.append(job)
            self._forecast.learn(job, report.seconds)
            self._report(f"finished {job.name} in {format_duration(report.seconds)}")
        elif self._stopping:
            self._report(f"stopped {job.name}")
        elif task.failed_attempts < self._retries(job):
            # At the back: a passing cause has time to pass, and a lasting one delays no other job.
            task.failed_attempts += 1
            self._waiting.append(task)
            self._report(f"will retry {job.name}: {report.failure}")
        else:
            attempts = f" ({task.failed_attempts + 1} attempts)" if task.failed_attempts else ""
            kept = ", and its earlier result is kept" if ledger_of(job).record() else ""
            self._fail(job, report.failure + attempts + kept, Path(report.logfile))

    def _retries(self, job: Job) -> int:
        return max(job.retry, self._options.retry)

    def _fail(self, job: Job, reason: str, logfile: Path | None = None) -> None:
        self._outcome.failures.append(Failure(job, reason, logfile))
        self._report(f"FAILED {job.name}: {reason}")
        if logfile and self._options.verbosity is not Verbosity.output:
            for line in _last_lines(logfile):
                say(f"    | {line}")

    def _report(self, event: str, with_eta: bool = False) -> None:
        done = len(self._outcome.ran) + len(self._outcome.skipped) + len(self._outcome.failures)
        eta = ""
        if with_eta:
            left = [(task.job, 0.0) for task in self._waiting]
            left += [(task.job, time.monotonic() - task.started) for task in self._running]
            seconds = self._forecast.seconds_left(left)
            eta = f", ETA {'unknown' if seconds is None else format_duration(seconds)}"
        say(f"[{done}/{self._total}{eta}] {event}")


def _last_lines(logfile: Path, count: int = 5, tail_bytes: int = 2000) -> list[str]:
    """The end of what the job printed, which usually names the cause."""
    with contextlib.suppress(OSError), logfile.open("rb") as log:
        log.readline(), log.readline()  # Our header.
        log.seek(max(log.tell(), logfile.stat().st_size - tail_bytes))
        lines = [line for line in log.read().decode(errors="replace").splitlines() if line.strip()]
        return lines[-count - 1 : -1]  # Without our trailer.
    return []
