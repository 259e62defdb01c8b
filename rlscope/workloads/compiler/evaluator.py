"""From C files and pass lists to cycles: the simulator that the environments and the searches share."""

import math
import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rlscope.errors import RLScopeError
from rlscope.workloads.compiler import toolchain
from rlscope.workloads.compiler.passes import Passes, pipeline
from rlscope.workloads.compiler.worker_client import EvaluationFailed, Worker

FAILURE_CYCLES = 10**7
LONGEST_TIMEOUT_SEC = 3600
_CLANG_SEC = 120
_SHOWN_LINES = 20

Result = tuple[int, bytes]
"""A program's exit status, and a digest of its output."""


class UnusableProgram(RLScopeError):
    """It compiles, but has no result at -O0 that others could be checked against."""


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    source: Path
    bitcode: bytes
    o0_cycles: int
    result: Result

    @property
    def failure_cycles(self) -> int:
        """Failing must never look like a gain."""
        return max(FAILURE_CYCLES, 10 * self.o0_cycles)


class Outcome(NamedTuple):
    cycles: int
    failure: str | None = None
    digest: bytes | None = None
    """Of the optimised IR, if LLVM got that far."""


class Evaluator:
    """Owns a scratch directory, an LLVM worker and the cache."""

    def __init__(
        self, run_dir: Path | None = None, delete: bool = True, timeout_sec: float = toolchain.TIMEOUT_SEC
    ) -> None:
        if not (math.isfinite(timeout_sec) and 0.01 <= timeout_sec <= LONGEST_TIMEOUT_SEC):
            raise RLScopeError(
                f"the timeout is from 0.01 to {LONGEST_TIMEOUT_SEC} seconds, not {timeout_sec}"
            )
        self._clang = toolchain.clang()
        try:
            if run_dir:
                run_dir.mkdir(parents=True, exist_ok=True)
            self.directory = Path(tempfile.mkdtemp(prefix="rls-phase-", dir=run_dir)).absolute()
        except OSError as error:
            raise RLScopeError(f"cannot make a scratch directory in {run_dir}: {error.strerror}") from error
        self.worker = Worker(self.directory, timeout_sec)
        self.close = weakref.finalize(self, _clean_up, self.worker, delete and self.directory, os.getpid())
        self._outcome_of_list: dict[tuple[Program, Passes, bool], Outcome] = {}
        self._run_of_ir: dict[bytes, tuple[int, Result] | str] = {}
        self._features_of_ir: dict[bytes, tuple[int, ...]] = {}

    def __enter__(self) -> "Evaluator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def load(
        self,
        source: Path,
        name: str | None = None,
        flags: Sequence[str] = (),
        front_end: Sequence[str] = toolchain.FRONT_END_FLAGS,
    ) -> Program:
        """Compile a C file, and run it unoptimised for the result that every other build must give."""
        bitcode = self.compile(source, [*front_end, *flags])
        try:
            first, second = self._run_as_it_is(bitcode), self._run_as_it_is(bitcode)
        except EvaluationFailed as failure:
            raise UnusableProgram(f"{source} cannot be measured: at -O0, {failure}") from None
        if first != second:
            raise UnusableProgram(f"{source} cannot be measured: two runs at -O0 differ")
        return Program(name or source.stem, source.absolute(), bitcode, *first)

    def compile(self, source: Path, flags: Sequence[str]) -> bytes:
        if not os.path.isfile(source):
            raise RLScopeError(f"{source} is not a file")
        command = [self._clang, *toolchain.clang_arguments(source, flags)]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_CLANG_SEC, check=False
            )
        except subprocess.TimeoutExpired:
            raise RLScopeError(f"{toolchain.CLANG} took more than {_CLANG_SEC} s on {source}") from None
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines()[:_SHOWN_LINES]
            raise RLScopeError("\n".join([f"{source} does not compile:", *lines]))
        return done.stdout

    def evaluate(
        self, program: Program, passes: Sequence[int], after_o3: bool = False, with_features: bool = False
    ) -> Outcome:
        """A crash, a timeout or a result unlike that of -O0 is a failure, and costs `failure_cycles`."""
        key = (program, tuple(passes), after_o3)
        known = self._outcome_of_list.get(key)
        if known is None or (
            with_features and not known.failure and known.digest not in self._features_of_ir
        ):
            known = self._outcome_of_list[key] = self._build(
                program, pipeline(passes, after_o3), with_features
            )
        return known

    def features(self, outcome: Outcome) -> tuple[int, ...]:
        """Of a successful evaluation `with_features`."""
        assert outcome.digest
        return self._features_of_ir[outcome.digest]

    def forget(self) -> None:
        for cache in (self._outcome_of_list, self._run_of_ir, self._features_of_ir):
            cache.clear()

    def _run_as_it_is(self, bitcode: bytes) -> tuple[int, Result]:
        self.worker.ask("optimise", bitcode, pipeline(()))
        return self._run()

    def _run(self) -> tuple[int, Result]:
        self.worker.ask("compile")
        return self.worker.ask("run")

    def _build(self, program: Program, steps: str, with_features: bool) -> Outcome:
        try:
            digest = self.worker.ask("optimise", program.bitcode, steps)
            if with_features and digest not in self._features_of_ir:
                self._features_of_ir[digest] = self.worker.ask("features")
        except EvaluationFailed as failure:
            return Outcome(program.failure_cycles, str(failure))
        if digest not in self._run_of_ir:
            try:
                self._run_of_ir[digest] = _, result = self._run()
                if result != program.result:
                    self.worker.stop()  # A program that went wrong may have written anywhere.
            except EvaluationFailed as failure:
                self._run_of_ir[digest] = str(failure)
        run = self._run_of_ir[digest]
        if isinstance(run, str):
            return Outcome(program.failure_cycles, run, digest)
        if run[1] != program.result:
            return Outcome(program.failure_cycles, "the program's result differs from that of -O0", digest)
        return Outcome(run[0], None, digest)


def _clean_up(worker: Worker, directory: Path | bool, owner: int) -> None:
    if os.getpid() == owner:  # A forked copy of an evaluator owns neither.
        worker.stop()
        if isinstance(directory, Path):
            shutil.rmtree(directory, ignore_errors=True)
