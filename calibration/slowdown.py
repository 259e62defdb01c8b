"""How much each profiler slows training, and how near our corrected time comes to a bare run."""

import math
import sys
from collections.abc import Sequence
from typing import Any

from calibration.contenders import PEERS, SB3_WORKLOADS, TF_AGENTS, command_of, peer
from calibration.size import Size
from rlscope.bench import intervals
from rlscope.bench.intervals import NOT_MEASURED, Estimate, Target
from rlscope.bench.turns import BARE, OURS, TWIN, Contender, Group, seconds_of, take_turns, traced

MOST_SLOWDOWN = 1.02
TOLERANCE = 0.01


def measure(size: Size) -> dict[str, Any]:
    counts = dict.fromkeys(SB3_WORKLOADS, size.groups) | {TF_AGENTS: size.tensorflow_groups}
    workloads: dict[str, list[Group]] = {workload: [] for workload in counts}
    for workload, count in counts.items():
        command = command_of(workload)
        for seed in range(1, count + 1):
            print(f"  {workload}, group {seed} of {count}", file=sys.stderr)
            bare = Contender(command)
            contenders = {BARE: bare, TWIN: bare, OURS: traced(command, "--rlscope-skip-plot")}
            if workload in SB3_WORKLOADS and seed <= size.groups_with_peers:
                contenders |= {name: peer(name, command) for name in PEERS}
            workloads[workload].append(take_turns(contenders, seed, size.turn_sec * len(contenders)))
    return {"workloads": workloads}


def time_ratio(groups: Sequence[Group], name: str, baseline: str = BARE) -> Estimate | None:
    timed = [g for g in groups if all("blocks" in g.get(each, ()) for each in (name, baseline))]
    return intervals.ratio((seconds_of(g[name]), seconds_of(g[baseline])) for g in timed) if timed else None


def _corrected(groups: Sequence[Group]) -> Estimate:
    return intervals.ratio((g[OURS]["corrected"]["total"], seconds_of(g[BARE])) for g in groups)


def _text(estimate: Estimate | None) -> str:
    return estimate.text(3) if estimate else NOT_MEASURED


def _against_peers(workload: str, groups: Sequence[Group]) -> Target:
    what, target = f"{workload}: time against the fastest peer", "≤ 1×"
    ratios = {name: ratio for name in PEERS if (ratio := time_ratio(groups, OURS, name))}
    if not ratios:
        return Target(what, target)
    fastest = max(ratios, key=lambda name: ratios[name].value)
    absent = "".join(f"; {name} {NOT_MEASURED}" for name in PEERS if name not in ratios)
    measured = f"{ratios[fastest].text(3, '×')} of {fastest}{absent}"
    return Target(what, target, measured, intervals.verdict(ratios[fastest], 1))


def _against_bare(workload: str, groups: Sequence[Group]) -> Target:
    corrected, control = _corrected(groups), time_ratio(groups, TWIN)
    verdict = intervals.verdict(corrected, 1 + TOLERANCE, 1 - TOLERANCE)
    is_like_control = (
        control and math.isfinite(control.high) and control.low <= corrected.value <= control.high
    )
    if verdict != "met" and is_like_control:
        verdict = "met: within the control's interval"
    target = f"within {TOLERANCE:.0%}, or the control's interval"
    return Target(f"{workload}: corrected total against bare", target, corrected.text(3, "×"), verdict)


def targets(raw: dict[str, Any]) -> list[Target]:
    workloads = raw["workloads"].items()
    return [
        *(
            intervals.at_most(f"{workload}: uncorrected slowdown", slowdown, MOST_SLOWDOWN, 3, "×")
            for workload, groups in workloads
            if (slowdown := time_ratio(groups, OURS))
        ),
        *(_against_peers(workload, groups) for workload, groups in workloads if workload in SB3_WORKLOADS),
        *(_against_bare(workload, groups) for workload, groups in workloads),
    ]


def details(raw: dict[str, Any]) -> str:
    columns: list[list[Group]] = list(raw["workloads"].values())
    labels = {TWIN: "Bare again (control)", OURS: "RL-Scope, uncorrected"} | {name: name for name in PEERS}
    rows = [
        [label, *(_text(time_ratio(groups, name)) for groups in columns)] for name, label in labels.items()
    ]
    rows.insert(2, ["RL-Scope, corrected", *(_text(_corrected(groups)) for groups in columns)])
    facts = [_facts(groups) for groups in columns]
    rows += [[label, *(column[label] for column in facts)] for label in facts[0]]
    failures = {
        f"- {workload}: {outcome['failure']}": None
        for workload, groups in raw["workloads"].items()
        for group in groups
        for outcome in group.values()
        if "failure" in outcome
    }
    return "\n".join([intervals.table(["Time ÷ bare", *raw["workloads"]], rows), "", *failures]).strip()


def _facts(groups: Sequence[Group]) -> dict[str, str]:
    ours = [group[OURS] for group in groups]
    blocks = sum(len(outcome["blocks"]) for outcome in ours)
    calls = sum(outcome["correction"]["events"]["native_calls"] for outcome in ours)
    bare_sec = sum(seconds_of(group[BARE]) for group in groups)
    with_peers = sum(any(name in group for name in PEERS) for group in groups)
    return {
        "Groups of processes (with peers)": f"{len(groups)} ({with_peers})",
        "Blocks for each contender": f"{blocks} of {1000 * bare_sec / blocks:.0f} ms",
        "Native calls a second": f"{calls / bare_sec:,.0f}",
        "Timeline coverage": f"{min(outcome['timeline_coverage'] for outcome in ours):.0%}",
    }
