"""Does the correction work where it matters? Tiny native calls and operations, against a bare process."""

from typing import Any

from rlscope import stages
from rlscope.bench import intervals
from rlscope.bench.intervals import Estimate, Target
from rlscope.bench.turns import BARE, OURS, TWIN, Contender, python_of, seconds_of, take_turns, traced

FORMAT = 1
TOLERANCE = 0.05
LEAST_SLOWDOWN = 1.2
# With more, the timeline would use up its default budget.
ROUNDS = 100
SPENT = "RL-Scope, timeline full"


def measure(processes: int, rounds: int = ROUNDS) -> dict[str, Any]:
    command = [python_of("torch"), "-m", "rlscope.bench.subjects.tiny_calls"]
    contenders = {
        BARE: Contender(command),
        TWIN: Contender(command),
        OURS: traced(command, "--rlscope-skip-plot"),
        SPENT: traced(command, "--rlscope-skip-plot", "--rlscope-timeline-mb", "1"),
    }
    groups = [take_turns(contenders, seed, float("inf"), rounds) for seed in range(1, processes + 1)]
    return {"format": FORMAT, "groups": groups}


def _timed(raw: dict[str, Any], name: str, part: str) -> Estimate:
    return intervals.ratio((seconds_of(g[name], part), seconds_of(g[BARE], part)) for g in raw["groups"])


def _corrected(raw: dict[str, Any], name: str, part: str) -> Estimate:
    """An arithmetic mean, because a corrected time can be negative."""
    return intervals.mean(g[name]["corrected"][part] / seconds_of(g[BARE], part) for g in raw["groups"])


def targets(raw: dict[str, Any]) -> list[Target]:
    slowdown = _timed(raw, OURS, "total")
    rows = [
        Target(
            "Tiny calls: uncorrected slowdown",
            f"≥ {LEAST_SLOWDOWN}×, or the test is too easy",
            slowdown.text(2, "×"),
            intervals.verdict(slowdown, float("inf"), LEAST_SLOWDOWN),
        )
    ]
    for stage in stages.TRAINING_STAGES:
        corrected = _corrected(raw, OURS, stage)
        verdict = intervals.verdict(corrected, 1 + TOLERANCE, 1 - TOLERANCE)
        what = f"Tiny calls: corrected {stage} against bare"
        rows.append(Target(what, f"within {TOLERANCE:.0%}", corrected.text(3, "×"), verdict))
    return rows


def details(raw: dict[str, Any]) -> str:
    rows = [
        (
            part,
            _timed(raw, TWIN, part).text(3),
            _timed(raw, OURS, part).text(3),
            _corrected(raw, OURS, part).text(3),
            _corrected(raw, SPENT, part).text(3),
        )
        for part in (*stages.TRAINING_STAGES, "total")
    ]
    head = ("Time ÷ bare", "Bare again (control)", "Uncorrected", "Corrected", "Corrected, timeline full")
    coverage = min(group[OURS]["timeline_coverage"] for group in raw["groups"])
    note = f"Groups of processes: {len(raw['groups'])}. The timeline covered {coverage:.0%} of the blocks."
    return f"{intervals.table(head, rows)}\n\n{note}"


def describe(raw: dict[str, Any]) -> str:
    return f"{details(raw)}\n\n{intervals.target_table(targets(raw))}"
