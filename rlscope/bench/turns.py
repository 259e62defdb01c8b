"""Live processes take turns on short blocks of the same work, so that the machine's drift hits all alike."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlscope import results
from rlscope.bench import environments
from rlscope.bench.subjects.serve import BETWEEN_TURNS, REPLY
from rlscope.errors import RLScopeError

BARE, TWIN, OURS = "bare", "bare again", "RL-Scope"
RLS_PROF = (sys.executable, "-m", "rlscope.cli.prof")
PATIENCE_SEC = 300
_ONE_THREAD = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")

Group = dict[str, dict[str, Any]]
"""For each contender its `blocks` and, if it is traced, the tracer's account of them; or its `failure`."""


class SubjectFailed(RLScopeError):
    def __init__(self, message: str) -> None:
        super().__init__(message, exit_status=1)


@dataclass(frozen=True)
class Contender:
    command: Sequence[str]
    """It runs in an empty directory, and ends in a program that calls `subjects.serve.serve`."""
    environment: Mapping[str, str] = field(default_factory=dict)
    is_traced: bool = False
    is_peer: bool = False
    """A peer may fail without ending the measurement."""


def traced(command: Sequence[str], *flags: str) -> Contender:
    return Contender([*RLS_PROF, *command, "--rlscope-directory", ".", *flags], is_traced=True)


def python_of(environment: str) -> str:
    try:
        return str(environments.ensure(environment))
    except environments.InstallError as error:
        raise RLScopeError(str(error), exit_status=1) from error


class Subject:
    """One contender's process. Leaving the `with` block ends it, and removes what it wrote."""

    def __init__(self, name: str, contender: Contender, seed: int) -> None:
        self.name = name
        self._scratch = tempfile.TemporaryDirectory(prefix="rlscope-bench-")
        self._log = Path(self._scratch.name, "log")
        self.directory = Path(self._scratch.name, "output").resolve()
        self.directory.mkdir()
        environment = {
            **os.environ,
            **dict.fromkeys(_ONE_THREAD, "1"),
            "CUDA_VISIBLE_DEVICES": "",
            "PYTHONPATH": str(environments.search_path(Path(self._scratch.name))),
            "PYTHONHASHSEED": str(seed),
            "RLSCOPE_REPETITION": str(seed),
            **contender.environment,
        }
        try:
            with self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    contender.command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    cwd=self.directory,
                    env=environment,
                    start_new_session=True,
                )
        except OSError as error:
            self._scratch.cleanup()
            raise SubjectFailed(f"{name} did not start: {error}") from error
        assert self._process.stdin and self._process.stdout
        self._orders, self._replies = self._process.stdin, self._process.stdout

    def __enter__(self) -> "Subject":
        return self

    def __exit__(self, *_: object) -> None:
        self._kill()
        with suppress(BrokenPipeError), self._process:
            pass
        self._scratch.cleanup()

    def reply(self) -> dict[str, float]:
        """The first one says that the process is ready."""
        with self._patience():
            for line in self._replies:
                if REPLY.encode() in line:
                    return json.loads(line.partition(REPLY.encode())[2])
            self._process.wait()
        raise self.failure()

    def run_block(self) -> dict[str, float]:
        with suppress(BrokenPipeError):
            os.write(self._orders.fileno(), b"\n")
        return self.reply()

    def finish(self) -> dict[str, float]:
        """Let it write its results and exit."""
        self._orders.close()
        last = self.reply()
        with self._patience():
            self._replies.read()
            if self._process.wait():
                raise self.failure()
        return last

    def failure(self) -> SubjectFailed:
        last_words = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        return SubjectFailed(f"{self.name} ended with status {self._process.returncode}: {last_words}")

    def _kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    @contextmanager
    def _patience(self) -> Iterator[None]:
        watchdog = threading.Timer(PATIENCE_SEC, self._kill)
        watchdog.start()
        try:
            yield
        finally:
            watchdog.cancel()


def take_turns(
    contenders: Mapping[str, Contender], seed: int, seconds: float, most_rounds: int = 10_000
) -> Group:
    """Start one process for each. In every round, each runs one block, in a newly shuffled order."""
    shuffler = random.Random(seed)
    group: Group = {name: {"blocks": []} for name in contenders}
    subjects: dict[str, Subject] = {}

    @contextmanager
    def peers_may_fail(name: str) -> Iterator[None]:
        try:
            yield
        except SubjectFailed as error:
            if not contenders[name].is_peer:
                raise
            group[name] = {"failure": str(error)}
            subjects.pop(name, None)

    with ExitStack() as running:
        for name in shuffler.sample(list(contenders), len(contenders)):
            with peers_may_fail(name):
                subjects[name] = running.enter_context(Subject(name, contenders[name], seed))
        for name in list(subjects):
            with peers_may_fail(name):
                subjects[name].reply()
        deadline = time.monotonic() + seconds
        for _ in range(most_rounds):
            for name in shuffler.sample(list(subjects), len(subjects)):
                with peers_may_fail(name):
                    group[name]["blocks"].append(subjects[name].run_block())
            if time.monotonic() >= deadline:
                break
        for name, subject in subjects.items():
            if contenders[name].is_traced:
                subject.finish()
                group[name] |= account_of(subject)
    return group


def account_of(subject: Subject) -> dict[str, Any]:
    """What a finished subject's summary says about the timed blocks."""
    try:
        summary = results.read_summary(subject.directory)
    except RLScopeError as error:  # rls-prof keeps the command's status, and says why in its last line.
        raise subject.failure() from error
    if not summary["complete"]:
        raise SubjectFailed(f"{subject.name} left an incomplete summary: {'; '.join(summary['warnings'])}")
    stages: dict[str, Any] = Counter()
    layers: dict[str, Any] = Counter()
    for row in summary["breakdown"]:
        if row["role"] == "main" and row["operation"] != BETWEEN_TURNS:
            stages[row["stage"]] += row["seconds"]
            layers[row["category"]] += row["seconds"]
    return {
        "corrected": {"total": sum(stages.values()), **stages},
        "layers": dict(layers),
        **{name: summary[name] for name in ("timeline_coverage", "correction", "env_steps", "versions")},
    }


def seconds_of(outcome: Mapping[str, Any], part: str = "total") -> float:
    """A sum and not a median, because rare costs such as flushing a buffer count too."""
    return sum(block[part] for block in outcome["blocks"])
