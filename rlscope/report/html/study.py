"""What several runs say together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rlscope import stages
from rlscope.analysis.advice import Finding, findings, reason_not_judged
from rlscope.report.html.breakdown import Verdict, largest, stage_parts
from rlscope.report.html.runs import Run
from rlscope.report.html.wording import number
from rlscope.wording import counted, listed

MOST_RACES = 6


class Common(NamedTuple):
    """One kind of finding, over the runs that have it."""

    runs: int
    worst: Finding
    worst_run: Run


def verdict(runs: Sequence[Run]) -> Verdict:
    measured = [by_stage for run in runs if (by_stage := stage_parts(run.summary))]
    named = [by_stage for by_stage in measured if any(part.name != stages.OTHER for part in by_stage)]
    if not named:
        return Verdict("Stages were not measured in any of these runs.", "")
    (stage, count), *others = Counter(largest(by_stage).name for by_stage in named).most_common()
    among = f"all {count}" if count == len(runs) else f"{count} of {len(runs)}"
    details = [f"{listed(f'{name} leads in {led}' for name, led in others)}."] if others else []
    if len(named) < len(runs):
        details.append(f"Stages were not measured in {counted(len(runs) - len(named), 'run')}.")
    return Verdict(f"{stage} takes the most time in {among} runs.", " ".join(details))


def races(runs: Sequence[Run]) -> list[tuple[str, str]]:
    """For each workload that several runs trained on the same hardware: the fastest against the slowest."""
    groups: dict[tuple[str, str], list[tuple[float, Run]]] = defaultdict(list)
    for run in runs:
        if run.workload and run.rate and run.summary["complete"]:
            groups[run.workload, repr(run.summary["hardware"])].append((run.rate, run))
    rivals = sorted((group for group in groups.values() if len(group) > 1), key=len, reverse=True)
    return [
        (group[0][1].workload, _race(sorted(group, key=lambda pair: pair[0])))
        for group in rivals[:MOST_RACES]
    ]


def _race(group: Sequence[tuple[float, Run]]) -> str:
    (low, slowest), (high, fastest) = group[0], group[-1]
    names = [run.variant for _, run in group]
    slow, fast = (
        run.variant if names.count(run.variant) == 1 and run.variant else run.place
        for run in (slowest, fastest)
    )
    text = (
        f"{fast} makes {number(high)} steps/s, {high / low:.2f}× as many as {slow}, "
        f"the slowest of {len(group)}."
    )
    if not slowest.spread or not fastest.spread:
        return f"{text} Without repetitions, that may be noise."
    return text + " Their repetitions overlap, so that may be noise." * (
        slowest.spread.high >= fastest.spread.low
    )


def common_findings(runs: Sequence[Run]) -> list[Common]:
    found = defaultdict(list)
    for run in runs:
        for finding in findings(run.summary):
            found[finding.name].append((finding, run))
    common = [
        Common(len(each), *max(each, key=lambda pair: pair[0].ceiling_share)) for each in found.values()
    ]
    return sorted(common, key=lambda each: (-each.runs, -each.worst.ceiling_share))


def ambiguous(runs: Sequence[Run]) -> set[int]:
    """The numbers of those that need their directory to be told apart."""
    names = Counter((run.title, run.variant) for run in runs)
    return {run.number for run in runs if not run.variant or names[run.title, run.variant] > 1}


def judged(runs: Sequence[Run]) -> int:
    return sum(reason_not_judged(run.summary) is None for run in runs)


def machines(runs: Sequence[Run]) -> list[str]:
    known = (hardware for run in runs if (hardware := run.summary["hardware"]))
    return sorted({f"{each.get('cpu')}, {counted(each.get('cores') or 0, 'core')}" for each in known})
