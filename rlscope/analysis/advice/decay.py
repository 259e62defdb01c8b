"""Each step takes longer as the run goes on."""

from collections import defaultdict
from operator import truediv

from rlscope import stages
from rlscope.analysis.advice.finding import Finding
from rlscope.analysis.advice.run import Run, rows_of
from rlscope.wording import duration

PARTS = 4
FEWEST_SLICES = 2 * PARTS
LEAST_SLOWDOWN = 1.5
# Both later parts must be slower than those half a run before, so that a spell of other load is no trend.
LEAST_RISE = 1.15
# Parts that hold different numbers of updates do different work, as when they cut through long rollouts.
MOST_UNEVEN_UPDATES = 1.25
# A stage stands out if it slowed this much more than another. If none does, the machine slowed down.
STANDS_OUT = 1.3
NOTABLE_SHARE = 0.03
SHORTEST_MACHINE_TREND_SEC = 60
_STEPS, _UPDATES = "env_steps", "updates"
_STAGES = (*stages.TRAINING_STAGES, stages.OTHER)
_SUSPECTS = {
    stages.SIMULATION: "a history that a wrapper keeps, or objects that a reset adds and never removes",
    stages.INFERENCE: "a context or a recurrent state that is never cut or detached",
    stages.BACKPROPAGATION: "a replay buffer that is copied or searched whole (allocate one array, and index "
    "it), or a graph that gains nodes",
    stages.OTHER: "a list that is averaged, copied or written out whole",
}


def decaying_throughput(run: Run) -> Finding | None:
    parts = _equal_parts(run)
    if not parts:
        return None
    costs = [sum(part[stage] for stage in _STAGES) for part in parts]
    updates = [part[_UPDATES] for part in parts]
    if (
        costs[0] <= 0
        or costs[-1] < LEAST_RISE * costs[0]
        or max(updates) > MOST_UNEVEN_UPDATES * min(updates)
    ):
        return None
    first, last, steps = parts[0], parts[-1], parts[0][_STEPS]
    culprit = max(_STAGES, key=lambda stage: last[stage] - first[stage])
    # A machine that speeds up on the way hides the trend, except against the other stages.
    others = [cost - part[culprit] for cost, part in zip(costs, parts, strict=True)]
    has_yardstick = min(others) >= NOTABLE_SHARE * costs[0]
    if not (_rises(costs) or (has_yardstick and _rises(list(map(truediv, costs, others))))):
        return None
    evidence = (
        f"Training falls from {steps / costs[0]:,.0f} steps/s in the first quarter of its steps to "
        f"{steps / costs[-1]:,.0f} in the last, evaluation and warm-up left out."
    )
    slowdowns = [last[stage] / first[stage] for stage in _STAGES if first[stage] >= NOTABLE_SHARE * costs[0]]
    if len(slowdowns) < 2 or last[culprit] >= STANDS_OUT * min(slowdowns) * first[culprit]:
        evidence += (
            f" {culprit} grows from {duration(first[culprit] / steps)} to "
            f"{duration(last[culprit] / steps)} a step."
        )
        change = f"Find what grows in {culprit}, such as {_SUSPECTS[culprit]}."
        # The first quarter already holds some of the growth, so the excess over it is no upper bound.
        ideal, ceiling_sec = f"Making {culprit} free", run.seconds(culprit)
    elif run.total_sec >= SHORTEST_MACHINE_TREND_SEC:
        evidence += " All stages slow down alike."
        change = "Check the machine for swapping (a replay buffer that outgrows memory), heat and other jobs."
        at_start = max(costs[0] - (costs[1] - costs[0]), 0)
        ideal, ceiling_sec = "Keeping the speed of the start", sum(costs) - PARTS * at_start
    else:
        return None
    return run.finding("decaying-throughput", "Throughput decays", evidence, ideal, ceiling_sec, change)


def _rises(costs: list[float]) -> bool:
    halves = zip(costs, costs[PARTS // 2 :], strict=False)
    return costs[-1] >= LEAST_SLOWDOWN * costs[0] and all(
        late >= LEAST_RISE * early for early, late in halves
    )


def _equal_parts(run: Run) -> list[dict[str, float]]:
    """Steady training, cut into equal numbers of steps: the steps, updates and each stage's seconds."""
    slices = [piece["activities"].get(stages.TRAINING) for piece in run.summary.get("over_time") or ()]
    slices = [piece for piece in slices if piece]
    size = sum(piece[_STEPS] or 0 for piece in slices) / PARTS
    if sum(bool(piece[_STEPS]) for piece in slices) < FEWEST_SLICES:
        return []
    parts: list[dict[str, float]] = [defaultdict(float) for _ in range(PARTS)]
    done = 0.0
    for piece in slices:
        steps: float = piece[_STEPS] or 0
        amounts: list[tuple[str, float]] = [(_STEPS, steps), (_UPDATES, piece[_UPDATES] or 0)]
        amounts += [(row["stage"], row["seconds"]) for row in rows_of(piece)]
        for number, part in enumerate(parts):
            if steps:
                share = max(min(done + steps, (number + 1) * size) - max(done, number * size), 0) / steps
            else:  # an update belongs with the rollout before it
                share = number == min(int(max(done - 0.5, 0) / size), PARTS - 1)
            for name, amount in amounts:
                part[name] += share * amount
        done += steps
    return parts
