"""The check on the workload: how much slower are traced blocks than their untraced partners?"""

from typing import Any

import numpy as np

from rlscope.analysis.correction import event_ticks
from rlscope.trace import layout
from rlscope.trace.reader import Trace

FORMAT = 1
FEWEST_PAIRS = 20
MOST_GROUPS = 400
RESAMPLES = 2000


def paired_ticks(blocks: np.ndarray) -> np.ndarray:
    """One row of (traced, untraced) per pair. Successive blocks of one phase and operation pair up."""
    pairs = [np.empty((0, 2))]
    kinds = blocks["phase"].astype(int) * layout.MAX_OPERATIONS + blocks["operation"]
    for kind in np.unique(kinds):
        own = blocks[kinds == kind][2:]  # The first may hold one-off work, such as building a graph.
        two_by_two = own[: len(own) // 2 * 2].reshape(-1, 2)
        two_by_two = two_by_two[two_by_two["traced"].sum(axis=1) == 1]
        is_traced = two_by_two["traced"] == 1
        pairs.append(np.column_stack([two_by_two["ticks"][is_traced], two_by_two["ticks"][~is_traced]]))
    return np.concatenate(pairs)


def ratio_with_interval(pairs: np.ndarray) -> tuple[float, list[float]]:
    """The ratio of the columns' sums, with a 95% bootstrap interval over random groups of pairs."""
    generator = np.random.default_rng(0)
    count = min(len(pairs), MOST_GROUPS)
    groups = np.array([part.sum(axis=0) for part in np.array_split(generator.permutation(pairs), count)])
    sums = groups[generator.integers(count, size=(RESAMPLES, count))].sum(axis=1)
    interval = np.quantile(sums[:, 0] / sums[:, 1], [0.025, 0.975])
    return float(pairs[:, 0].sum() / pairs[:, 1].sum()), interval.tolist()


def evaluate(trace: Trace) -> dict[str, Any]:
    blocks = np.concatenate([np.empty(0, layout.CHECK_BLOCK), *trace.check_blocks])
    blocks = blocks[trace.in_window(blocks["phase"])]
    pairs = paired_ticks(blocks)
    result: dict[str, Any] = {"format": FORMAT, "pairs": len(pairs), "cost_scale": 1.0}
    if len(pairs) < FEWEST_PAIRS:
        return result | {"slowdown": None, "interval": None, "predicted_slowdown": None}
    slowdown, (low, high) = ratio_with_interval(pairs)
    predicted_share = event_ticks(trace, trace.sites)[trace.in_window(trace.sites["phase"])].sum()
    predicted_share /= blocks["ticks"][blocks["traced"] == 1].sum()
    predicted = float(1 / (1 - min(predicted_share, 0.99)))
    if predicted - 1 > high - low and low > 1:
        result["cost_scale"] = float((1 - 1 / slowdown) / predicted_share)
    return result | {"slowdown": slowdown, "interval": [low, high], "predicted_slowdown": predicted}
