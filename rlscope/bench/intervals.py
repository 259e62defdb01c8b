"""95% intervals over independent processes, and the verdicts and tables made from them."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.special import stdtrit

NOT_MEASURED = "not measured"


class Estimate(NamedTuple):
    """One sample has no interval, so its bounds are infinite."""

    value: float
    low: float
    high: float

    def text(self, digits: int, unit: str = "") -> str:
        bounds = f"{self.low:.{digits}f} to {self.high:.{digits}f}" if math.isfinite(self.high) else "one run"
        return f"{self.value:.{digits}f}{unit} ({bounds})"


class Target(NamedTuple):
    what: str
    target: str
    measured: str = NOT_MEASURED
    verdict: str = NOT_MEASURED


def mean(samples: Iterable[float]) -> Estimate:
    """Student's interval. A sample is a whole process: its own blocks share its luck with memory layout."""
    values = list(samples)
    centre, count = fmean(values), len(values)
    margin = float(stdtrit(count - 1, 0.975)) * stdev(values) / math.sqrt(count) if count > 1 else math.inf
    return Estimate(centre, centre - margin, centre + margin)


def ratio(pairs: Iterable[tuple[float, float]]) -> Estimate:
    """The geometric mean of (numerator, denominator) pairs, so that swapping them gives the reciprocal."""
    return Estimate(*map(math.exp, mean(math.log(above / below) for above, below in pairs)))


def verdict(estimate: Estimate, highest: float, lowest: float = -math.inf) -> str:
    """The value decides; `probably` means that the interval reaches the other side of the limit."""
    if math.isinf(estimate.high):
        return "too few runs"
    if lowest <= estimate.value <= highest:
        return "met" if lowest <= estimate.low and estimate.high <= highest else "probably met"
    return "missed" if estimate.low > highest or estimate.high < lowest else "probably missed"


def at_most(what: str, estimate: Estimate, limit: float, digits: int, unit: str) -> Target:
    return Target(what, f"≤ {limit:g}{unit}", estimate.text(digits, unit), verdict(estimate, limit))


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[cell.replace("|", "\\|") for cell in row] for row in (head, *rows)]
    lines.insert(1, ["---"] * len(head))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def target_table(targets: Iterable[Target]) -> str:
    return table(("What", "Target", "Measured (95% interval)", "Verdict"), targets)
