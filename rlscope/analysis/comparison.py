"""Whether B is slower than A, and where. docs/compare.md explains the method.

A busy machine slows all stages together, so a stage's ratio to the others is far steadier than its time. Only
the total and the stages that matter can raise an alarm. Layers and the rest describe it.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from rlscope import stages
from rlscope.analysis.bootstrap import LARGEST_NOISE, LEVEL, Change, change
from rlscope.analysis.configurations import Summary
from rlscope.analysis.differences import Difference, differences
from rlscope.analysis.run_costs import (
    CROSSED_INTO,
    PARTS,
    RUN,
    STEP,
    UPDATE,
    Costs,
    costs_of,
    machine_slowdown,
    off_cpu_factor,
)
from rlscope.errors import RLScopeError

SLOWER, FASTER, SHIFTED = "slower", "faster", "shifted"
NO_CLEAR_DIFFERENCE, CANNOT_TELL = "no clear difference", "cannot tell"

SMALLEST_STAGE = 0.03
SMALLEST_MOVE = 0.01
# One pause of the process is enough to double a small stage.
SMALLEST_MOVE_OF_SINGLE_RUNS = 0.2
# A stage that clearly moved against the others needs only this to show that it was the one that moved.
DIRECTION_LEVEL = 0.90
# A busy machine slows some code more than other code, by up to this share of what it does to both.
UNEVEN_SHARE = 0.25
_NOTABLY_BUSIER = math.log(1.1)

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Stage:
    name: str
    time: Change
    layers: dict[str, Change]
    transitions: dict[str, Change]
    operation: str | None
    """Of several, the one that moved furthest in the stage's direction."""
    moved: bool = False
    against_steady: Change | None = None
    """Its ratio to the stages that held steady, in which the machine's speed cancels."""

    @property
    def evidence(self) -> Change:
        return self.against_steady if self.against_steady and self.against_steady.clear else self.time

    @property
    def layer(self) -> str | None:
        """The layer that moved most, beyond what the steady stages did."""
        drift = 1.0
        if self.time.ratio and self.evidence.ratio:
            drift = self.time.ratio / self.evidence.ratio
        moves = {name: each.after - drift * each.before for name, each in self.layers.items()}
        return _furthest(moves, self.evidence.difference)


@dataclass(frozen=True)
class Comparison:
    runs: tuple[int, int]
    unit: str
    drift: float
    verdict: str
    slowdown: float | None
    """The share by which B is slower, as far as the evidence is clear. None unless the verdict is SLOWER."""
    total: Change
    stages: list[Stage]
    steady: Parts
    moved_alike: bool
    """No stage stands out from the others, which is also how a change in the machine looks."""
    per_update: dict[str, Change] = field(default_factory=dict)
    updates_per_step: Change | None = None
    apart: dict[str, Change] = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def moved(self) -> list[Stage]:
        """The largest move first."""
        return sorted(
            (each for each in self.stages if each.moved), key=lambda each: -abs(each.time.difference)
        )

    @property
    def suspect(self) -> Stage | None:
        """Where to look first, if nothing is clear."""
        return max(self.stages, key=lambda each: abs(each.time.difference), default=None)

    def is_slower_by(self, share: float) -> bool:
        return self.slowdown is not None and self.slowdown > share


class _Sides:
    """Changes in anything that can be read off one run's costs."""

    def __init__(self, before: Sequence[Summary], after: Sequence[Summary], drift: float) -> None:
        self.costs, self.unit = costs_of([*before, *after])
        if min(each.total for each in self.costs) <= 0:
            raise RLScopeError("a run recorded no training time, so there is nothing to compare")
        self._split = len(before)
        self.allowance = self._drift = math.log1p(drift)
        is_single = len(self.costs) == 2
        self._smallest_move = SMALLEST_MOVE_OF_SINGLE_RUNS if is_single else SMALLEST_MOVE
        self._known: dict[tuple[str, Parts], Change] = {}
        self.total_before = fmean(each.total / each.counts[self.unit] for each in self.costs[: len(before)])

    def change(self, read: Callable[[Costs], float], allowance: float, level: float = LEVEL) -> Change:
        values = [read(each) for each in self.costs]
        return change(values[: self._split], values[self._split :], allowance, level)

    def time(self, read: Callable[[Costs], float], unit: str | None = None, level: float = LEVEL) -> Change:
        return self.change(lambda each: read(each) / each.counts[unit or self.unit], self.allowance, level)

    def cells(self, table: str, stage: str) -> dict[str, Callable[[Costs], float]]:
        def reader(name: str) -> Callable[[Costs], float]:
            return lambda each: getattr(each, table).get((stage, name), 0.0)

        names = {name for each in self.costs for part, name in getattr(each, table) if part == stage}
        return {name: reader(name) for name in sorted(names)}

    def shares(self, parts: Parts) -> tuple[float, float]:
        values = [each.of(parts) / each.total for each in self.costs]
        return fmean(values[: self._split]), fmean(values[self._split :])

    def own(self, parts: Parts, level: float = LEVEL) -> Change:
        return self.time(lambda each: each.of(parts), level=level)

    def against(self, stage: str, others: Parts) -> Change | None:
        if not others or min(each.of(others) for each in self.costs) <= 0:
            return None
        if (stage, others) not in self._known:
            moves = [math.log(self.own(parts).ratio or 1) for parts in ((stage,), others)]
            shared = min(map(abs, moves)) if moves[0] * moves[1] > 0 else 0
            allowance = UNEVEN_SHARE * (self._drift + shared)
            self._known[stage, others] = self.change(
                lambda each: each.of([stage]) / each.of(others), allowance
            )
        return self._known[stage, others]

    def has_changed(self, parts: Parts) -> bool:
        own = self.own(parts)
        return own.clear and abs(own.difference) >= self._smallest_move * self.total_before

    def stands_out(self, stage: str, others: Parts) -> bool:
        ratio, (before, after) = self.against(stage, others), self.shares((stage,))
        return ratio is not None and ratio.clear and abs(after - before) >= self._smallest_move

    def are_alike(self, parts: Parts) -> bool:
        return not any(self.stands_out(stage, _without(parts, stage)) for stage in parts)

    def misfit(self, parts: Parts) -> float:
        tests = [self.own(parts), *(self.against(stage, _without(parts, stage)) for stage in parts)]
        return sum(each.strength**2 for each in tests if each)


def compare(before: Sequence[Summary], after: Sequence[Summary], drift: float) -> Comparison:
    """`drift` is the share by which the machine's speed may differ between the sides without an alarm."""
    sides = _Sides(before, after, drift)
    present = tuple(part for part in PARTS if sides.cells("layers", part))
    major = tuple(part for part in present if max(sides.shares((part,))) >= SMALLEST_STAGE)
    moved_alike = len(major) > 1 and sides.are_alike(major)
    off_cpu = [fmean(map(off_cpu_factor, side)) for side in (before, after)]
    busier = math.log(off_cpu[1] / off_cpu[0])
    if moved_alike:
        sides.allowance += abs(busier)

    pace = machine_slowdown(before, after)
    if pace * sides.time(lambda each: each.total).difference > 0:
        sides.allowance += abs(pace)

    total, steady = sides.time(lambda each: each.total), _steady_stages(sides, major)
    found = [_stage(sides, name, steady, can_move=name in major) for name in present]
    verdict, slowdown = _verdict(sides, total, [each for each in found if each.moved])
    runs = len(before), len(after)
    has_updates = sides.unit == STEP and all(UPDATE in each.counts for each in sides.costs)
    updated = {"Total": lambda each: each.total}
    if stages.BACKPROPAGATION in present:
        updated[stages.BACKPROPAGATION] = lambda each: each.of([stages.BACKPROPAGATION])
    return Comparison(
        runs,
        sides.unit,
        drift,
        CANNOT_TELL if verdict == NO_CLEAR_DIFFERENCE and min(runs) == 1 else verdict,
        slowdown,
        total,
        found,
        steady,
        moved_alike,
        {name: sides.time(read, UPDATE) for name, read in updated.items() if has_updates},
        sides.change(_updates_per_step, 0) if has_updates else None,
        _apart(sides),
        differences(before, after),
        [*_pace_warning(pace), *_warnings(before, after, sides, busier)],
    )


def _without(parts: Parts, stage: str) -> Parts:
    return tuple(part for part in parts if part != stage)


def _furthest(moves: dict[str, float], direction: float) -> str | None:
    return max(moves, key=lambda name: moves[name] * direction, default=None)


def _updates_per_step(costs: Costs) -> float:
    return costs.counts[UPDATE] / costs.counts[STEP]


def _steady_stages(sides: _Sides, major: Parts) -> Parts:
    """The simplest explanation: the most stages that kept both their time and their proportions."""
    unchanged = tuple(stage for stage in major if not sides.has_changed((stage,)))
    for size in range(len(unchanged), 0, -1):
        if fitting := list(filter(sides.are_alike, itertools.combinations(unchanged, size))):
            return min(fitting, key=sides.misfit)
    return ()


def _stage(sides: _Sides, name: str, steady: Parts, can_move: bool) -> Stage:
    time = sides.own((name,))
    is_suspect = can_move and name not in steady
    moved = is_suspect and (sides.has_changed((name,)) or sides.stands_out(name, steady))
    operations = {key: sides.time(read).difference for key, read in sides.cells("operations", name).items()}
    transitions = sides.cells("transitions", name)
    return Stage(
        name,
        time,
        {layer: sides.time(read) for layer, read in sides.cells("layers", name).items()},
        {layer: sides.change(transitions[layer], 0) for layer in CROSSED_INTO if layer in transitions},
        _furthest(operations, time.difference) if len(operations) > 1 else None,
        moved,
        sides.against(name, steady) if moved else None,
    )


def _verdict(sides: _Sides, total: Change, moved: Sequence[Stage]) -> tuple[str, float | None]:
    measured = total.difference / total.before
    if total.clear:
        return (SLOWER, measured) if measured > 0 else (FASTER, None)
    if not moved:
        return NO_CLEAR_DIFFERENCE, None
    for stage in moved:
        own = sides.own((stage.name,), DIRECTION_LEVEL)
        if not own.clear or min(measured * own.difference, measured * stage.evidence.difference) <= 0:
            return SHIFTED, None
    if measured < 0:
        return FASTER, None
    # The total holds the machine's drift too, so it counts only as far as these stages account for it.
    added = sum(
        stage.time.before * (stage.evidence.ratio - 1) if stage.evidence.ratio else stage.time.difference
        for stage in moved
    )
    return SLOWER, min(measured, added / total.before)


def _apart(sides: _Sides) -> dict[str, Change]:
    def reader(name: str) -> Callable[[Costs], float]:
        return lambda each: each.apart.get(name, 0.0)

    names = [name for name in stages.ACTIVITIES if any(name in each.apart for each in sides.costs)]
    return {name: sides.time(reader(name), RUN) for name in names}


def _pace_warning(pace: float) -> list[str]:
    text = (
        f"the tracer's own fixed work was {math.expm1(abs(pace)):.0%} slower "
        f"during {'B' if pace > 0 else 'A'}, so the machine's speed changed; "
        "run the sides in turns, or on a quieter machine"
    )
    return [text] if abs(pace) > _NOTABLY_BUSIER else []


def _warnings(before: Sequence[Summary], after: Sequence[Summary], sides: _Sides, busier: float) -> list[str]:
    warnings = []
    if single := [name for name, side in (("A", before), ("B", after)) if len(side) == 1]:
        cure = "repeat both with `rls-prof --rlscope-repetitions 5`"
        warnings.append(
            f"a single run cannot tell a change from the machine's noise, "
            f"unless it exceeds {LARGEST_NOISE:g}x; {cure}"
            if len(single) == 2
            else f"a single run cannot tell its own noise, "
            f"so {single[0]} is taken to vary as the other does; {cure}"
        )
    if abs(busier) > _NOTABLY_BUSIER:
        name = "B" if busier > 0 else "A"
        warnings.append(
            f"{name} spent more of its time off the CPU, which alone makes it {math.expm1(abs(busier)):.0%} "
            "slower: other work had the machine, or it blocked in calls that are not timed"
        )
    if not sides.costs[0].layers:
        warnings.append("not every run has stages, so only the whole windows are compared, start-up included")
    if sides.unit != STEP:
        warnings.append(
            f"not every run counted environment steps, so times are per {sides.unit}; "
            f"they compare only if each {sides.unit} does the same work"
        )
    said = [dict.fromkeys(text for each in side for text in each["warnings"]) for side in (before, after)]
    for text in said[0] | said[1]:
        where = " and ".join(name for name, texts in zip("AB", said, strict=True) if text in texts)
        warnings.append(f"{where}: {text}")
    return warnings
