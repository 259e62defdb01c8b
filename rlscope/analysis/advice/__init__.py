"""What to change in a run, judged from its summary alone. docs/advice.md describes the findings.

A rule takes a `Run` and returns a `Finding` or None. To add one, write it and list it in `_RULES`.
Only the standard library is imported, so that advice adds nothing noticeable to a command's exit.
"""

from collections.abc import Mapping
from typing import Any

from rlscope import stages
from rlscope.analysis.advice import decay, gpu, inference, side_work, simulator, threads, updates, workers
from rlscope.analysis.advice.finding import Finding
from rlscope.analysis.advice.run import Run

SHORTEST_SEC = 0.5
FEWEST_STEPS = 50
_RULES = (
    simulator.simulator_bound,
    inference.tiny_batches,
    updates.python_bound,
    workers.costly_subprocesses,
    workers.stragglers,
    threads.oversubscribed,
    side_work.evaluation,
    side_work.logging,
    decay.decaying_throughput,
    gpu.launch_bound,
)


def findings(summary: Mapping[str, Any]) -> list[Finding]:
    """The highest ceiling first. None for a healthy run, or for one that cannot be judged."""
    run = Run(summary)
    return [] if _obstacle(run) else _apply_rules(run)


def reason_not_judged(summary: Mapping[str, Any]) -> str | None:
    """Why a lack of findings does not mean that this run is healthy."""
    run = Run(summary)
    if obstacle := _obstacle(run):
        return obstacle
    has_stages = any(row["stage"] in stages.TRAINING_STAGES for row in run.rows)
    return None if has_stages or _apply_rules(run) else "no stage was recognised"


def _apply_rules(run: Run) -> list[Finding]:
    found = (rule(run) for rule in _RULES)
    return sorted(filter(None, found), key=lambda finding: -finding.ceiling_sec)


def _obstacle(run: Run) -> str | None:
    if not run.summary.get("instrumented", True):
        return "the run was not instrumented"
    if any("the breakdown is not valid" in warning for warning in run.summary["warnings"]):
        return "the breakdown is not valid"
    if min(run.total_sec, run.steady_sec() + run.evaluation_sec) < SHORTEST_SEC:
        return f"the run trained for under {SHORTEST_SEC} s after set-up, warm-up and compilation"
    if 0 < (run.summary["env_steps"] or 0) < FEWEST_STEPS:
        return f"the run took under {FEWEST_STEPS} environment steps"
    return None
