"""What one native call and one operation cost, beside two clock reads and an empty context manager."""

import sys
from statistics import median
from typing import Any

from rlscope.bench import intervals
from rlscope.bench.intervals import Target
from rlscope.bench.turns import BARE, OURS, Contender, take_turns, traced

FORMAT = 1
ROUNDS = 60
_YARDSTICKS = {"two_clock_reads": "two `clock_gettime` reads", "empty_manager": "an empty context manager"}
_EVENTS = (
    ("Cost added to a native call", OURS, "native_call", "two_clock_reads"),
    ("`rlscope.operation`, profiled", OURS, "operation", "empty_manager"),
    ("`rlscope.operation`, not profiled", BARE, "operation", "empty_manager"),
    ("`prof.operation`, profiled", OURS, "strict_operation", "empty_manager"),
    ("`prof.operation`, not profiled", BARE, "strict_operation", "empty_manager"),
)


def measure(processes: int, rounds: int = ROUNDS) -> dict[str, Any]:
    command = [sys.executable, "-m", "rlscope.bench.subjects.single_events"]
    contenders = {BARE: Contender(command), OURS: traced(command, "--rlscope-skip-plot")}
    groups = [take_turns(contenders, seed, float("inf"), rounds) for seed in range(1, processes + 1)]
    return {"format": FORMAT, "groups": groups}


def _nanoseconds(raw: dict[str, Any], name: str, event: str) -> list[float]:
    """One median for each process: a loop lasts under a millisecond, so one interruption would swamp it."""
    return [1e9 * median(block[event] for block in group[name]["blocks"]) for group in raw["groups"]]


def targets(raw: dict[str, Any]) -> list[Target]:
    rows = []
    for what, name, event, yardstick in _EVENTS:
        costs, limits = _nanoseconds(raw, name, event), _nanoseconds(raw, name, yardstick)
        excess = intervals.mean(cost - limit for cost, limit in zip(costs, limits, strict=True))
        target = f"≤ {_YARDSTICKS[yardstick]}: {intervals.mean(limits).text(0, ' ns')}"
        rows.append(Target(what, target, intervals.mean(costs).text(0, " ns"), intervals.verdict(excess, 0)))
    return rows


def describe(raw: dict[str, Any]) -> str:
    return intervals.target_table(targets(raw))
