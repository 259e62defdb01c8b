"""What every search minimises, under one sample budget, and the record that it leaves."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rlscope.workloads.compiler.evaluator import Evaluator, Outcome, Program
from rlscope.workloads.compiler.passes import Passes


class BudgetSpent(Exception):
    """Unwinds a search from its next evaluation."""


@dataclass
class Budget:
    """A sample is one pass list tried, whether or not the cache knew it."""

    samples: int
    on_sample: Callable[[], None] = lambda: None
    spent: int = 0

    def take(self) -> None:
        if self.spent >= self.samples:
            raise BudgetSpent
        self.spent += 1
        self.on_sample()


@dataclass
class Record:
    """The best list so far for one program, or for the sum of a group. It starts as the empty list."""

    programs: Sequence[Program]
    cycles: int
    passes: Passes = ()
    samples: int = 0
    wall_sec: float = 0.0
    improvements: list[tuple[int, int]] = field(default_factory=list)
    """The sample, and the cycles from then on."""
    failures: Counter[str] = field(default_factory=Counter)


class Objective:
    def __init__(
        self, evaluator: Evaluator, programs: Sequence[Program], budget: Budget, after_o3: bool = False
    ) -> None:
        self.evaluator, self.budget, self.after_o3 = evaluator, budget, after_o3
        start = sum(evaluator.evaluate(program, (), after_o3).cycles for program in programs)
        self.record = Record(programs, start, improvements=[(0, start)])

    def __call__(self, passes: Sequence[int]) -> int:
        return sum(outcome.cycles for outcome in self.sample(passes))

    def sample(self, passes: Sequence[int], with_features: bool = False) -> list[Outcome]:
        self.budget.take()
        record, passes = self.record, tuple(map(int, passes))
        outcomes = [
            self.evaluator.evaluate(each, passes, self.after_o3, with_features) for each in record.programs
        ]
        record.samples += 1
        failures = [outcome.failure for outcome in outcomes if outcome.failure]
        record.failures.update(failures)
        cycles = sum(outcome.cycles for outcome in outcomes)
        if not failures and (cycles, len(passes)) < (record.cycles, len(record.passes)):
            record.cycles, record.passes = cycles, passes
            record.improvements.append((record.samples, cycles))
        return outcomes


def run_search(search: Callable[[], None], objectives: Sequence[Objective]) -> None:
    """Until it ends or its budget does. Objectives that are searched together share the time by samples."""
    began = time.monotonic()
    try:
        search()
    except BudgetSpent:
        pass
    finally:
        seconds = time.monotonic() - began
        records = [objective.record for objective in objectives]
        samples = sum(record.samples for record in records) or 1
        for record in records:
            record.wall_sec = seconds * record.samples / samples
