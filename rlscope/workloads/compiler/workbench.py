"""A set of programs with their -O3 cycles, and each way of ordering passes as a stream of results."""

import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rlscope.errors import RLScopeError
from rlscope.workloads.compiler import toolchain
from rlscope.workloads.compiler.evaluator import Evaluator, Program
from rlscope.workloads.compiler.objective import Budget, Objective, Record, run_search
from rlscope.workloads.compiler.passes import O3_FLAGS, Passes, pipeline
from rlscope.workloads.compiler.settings import Mode


class Baseline(NamedTuple):
    name: str
    o0_cycles: int
    o3_cycles: int
    o0_sec: float
    o3_sec: float


class Result(NamedTuple):
    name: str
    o3_cycles: int
    record: Record
    commands: list[str]
    """For each program, the shell line that gives the IR of the best list."""

    @property
    def against_o3(self) -> float:
        return self.record.cycles / self.o3_cycles


@dataclass(frozen=True)
class Workbench:
    evaluator: Evaluator
    programs: Sequence[Program]
    flags: Sequence[str] = ()
    after_o3: bool = False
    as_group: bool = False
    on_sample: Callable[[], None] = lambda: None

    @property
    def groups(self) -> list[Sequence[Program]]:
        return [self.programs] if self.as_group else [[program] for program in self.programs]

    def baselines(self, in_clang: bool) -> Iterator[Baseline]:
        for program in self.programs:
            began = time.monotonic()
            o0_cycles = self.evaluator.evaluate(program, ()).cycles
            between = time.monotonic()
            o3_cycles = self._clang_o3_cycles(program) if in_clang else self._o3_cycles(program)
            self.on_sample()
            yield Baseline(program.name, o0_cycles, o3_cycles, between - began, time.monotonic() - between)

    def search(self, search: Callable[[Objective], None], samples: int) -> Iterator[Result]:
        """`samples` for each program, or for the group."""
        for group in self.groups:
            objective = Objective(self.evaluator, group, Budget(samples, self.on_sample), self.after_o3)
            yield from self._run(partial(search, objective), [objective])

    def apply(self, passes: Passes) -> Iterator[Result]:
        """The list's own cycles, also where they are worse than those of no pass at all."""

        def measure(objective: Objective) -> None:
            record = objective.record
            record.cycles, record.passes = objective(passes), passes
            record.improvements = [(1, record.cycles)]

        return self.search(measure, 1)

    def train(
        self, samples: int, mode: Mode, steps: int, seed: int, directory: Path, log: Path | None = None
    ) -> Iterator[Result]:
        """One policy on `samples` for each program. A result is the best list that training met."""
        from rlscope.workloads.compiler import ppo

        budget = Budget(samples * len(self.programs), self.on_sample)
        objectives = [Objective(self.evaluator, [each], budget, self.after_o3) for each in self.programs]
        return self._run(lambda: ppo.train(objectives, mode, steps, seed, directory, log), objectives)

    def _run(self, search: Callable[[], None], objectives: Sequence[Objective]) -> Iterator[Result]:
        """After Ctrl-C, the best so far is still a result."""
        o3_cycles = [sum(map(self._o3_cycles, each.record.programs)) for each in objectives]
        interruption = None
        try:
            run_search(search, objectives)
        except KeyboardInterrupt as error:
            interruption = error
        for objective, cycles in zip(objectives, o3_cycles, strict=True):
            record = objective.record
            commands = [self._command(program, record.passes) for program in record.programs]
            yield Result("+".join(program.name for program in record.programs), cycles, record, commands)
        if interruption:
            raise interruption

    def _o3_cycles(self, program: Program) -> int:
        outcome = self.evaluator.evaluate(program, (), after_o3=True)
        if outcome.failure:
            raise _no_baseline(program, outcome.failure)
        return outcome.cycles

    def _clang_o3_cycles(self, program: Program) -> int:
        optimised = self.evaluator.load(program.source, flags=self.flags, front_end=toolchain.CLANG_O3_FLAGS)
        if optimised.result != program.result:
            raise _no_baseline(program, "the program's result differs from that of -O0")
        return optimised.o0_cycles

    def _command(self, program: Program, passes: Passes) -> str:
        # The user's flags may hold relative paths.
        own = [f"-working-directory={Path.cwd()}", *self.flags] if self.flags else []
        front_end = toolchain.clang_arguments(program.source, [*toolchain.FRONT_END_FLAGS, *own])
        optimiser = [toolchain.OPT, *O3_FLAGS * self.after_o3, f"-passes={pipeline(passes, self.after_o3)}"]
        optimiser += ["-S", "-o", f"./{program.name}.ll"]
        return f"{shlex.join([toolchain.CLANG, *front_end])} | {shlex.join(optimiser)}"


def _no_baseline(program: Program, failure: str) -> RLScopeError:
    return RLScopeError(f"{program.source} fails at -O3: {failure}; its behaviour may be undefined")
