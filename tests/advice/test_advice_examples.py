"""The findings on runs of examples/ that `python -m calibration.advice --write-fixtures` recorded."""

import copy
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

from rlscope.analysis.advice import findings, reason_not_judged
from rlscope.report.rows import total, training_rows
from rlscope.report.terminal.summary import format_summary

ROOT = Path(__file__).parents[2]
RECORDED = json.loads(gzip.decompress((Path(__file__).parent / "example_summaries.json.gz").read_bytes()))
PLANTED = {
    "slow_simulator": "simulator-bound",
    "tiny_batches": "tiny-inference-batches",
    "python_updates": "python-bound-updates",
    "cheap_subprocesses": "costly-subprocesses",
    "stragglers": "stragglers",
    "too_many_threads": "oversubscribed-threads",
    "frequent_evaluation": "evaluation-heavy",
    "frequent_checkpoints": "logging-heavy",
    "growing_replay": "decaying-throughput",
}


def names(summary):
    return [finding.name for finding in findings(summary)]


@pytest.mark.parametrize("example", PLANTED)
def test_a_finding_fires_on_the_bottleneck_and_not_on_its_fix(example):
    planted, fixed = RECORDED[example]["planted"], RECORDED[example]["fixed"]
    (finding,) = (each for each in findings(planted) if each.name == PLANTED[example])
    assert PLANTED[example] not in names(fixed)
    assert reason_not_judged(fixed) is None
    # One pair is too noisy to hold against the ceiling. The long test below does that.
    assert total(training_rows(fixed)) < total(training_rows(planted))
    assert 0.2 < finding.ceiling_share < 1
    printed = " ".join(format_summary(planted).split())
    for part in (finding.title, finding.evidence, finding.ceiling, finding.change):
        assert part in printed


def test_a_healthy_run_gets_no_advice():
    healthy = RECORDED["tiny_batches"]["fixed"]
    assert names(healthy) == []
    assert reason_not_judged(healthy) is None


def test_the_ceiling_of_a_free_simulator_is_the_time_of_simulation():
    summary = RECORDED["slow_simulator"]["planted"]
    (finding,) = (each for each in findings(summary) if each.name == "simulator-bound")
    simulation = [
        row for row in summary["breakdown"] if (row["role"], row["stage"]) == ("main", "Simulation")
    ]
    assert finding.ceiling_sec == pytest.approx(sum(row["seconds"] for row in simulation))


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"instrumented": False}, "not instrumented"), ({"env_steps": 10}, "under 50 environment steps")],
)
def test_a_run_that_cannot_be_judged_is_not_called_healthy(change, reason):
    summary = RECORDED["slow_simulator"]["planted"] | change
    assert names(summary) == []
    assert reason in reason_not_judged(summary)


@pytest.mark.parametrize(
    "field", ["loop", "settings", "activities", "over_time", "native_calls", "processes"]
)
def test_a_summary_that_lacks_a_field_gives_no_finding_that_it_did_not_have(field):
    for pair in RECORDED.values():
        summary = {name: value for name, value in pair["fixed"].items() if name != field}
        assert set(names(summary)) <= set(names(pair["fixed"]))


def on_a_gpu(kernel_sec, kernels=20_000):
    """A recorded CPU run, with made-up kernels that run while it is in the backend."""
    summary = copy.deepcopy(RECORDED["tiny_batches"]["fixed"])
    updates = [
        row
        for row in summary["breakdown"]
        if (row["stage"], row["category"]) == ("Backpropagation", "Backend")
    ]
    row, busy = max(updates, key=lambda row: row["seconds"]), kernels * kernel_sec
    summary["breakdown"].append(row | {"category": "CUDA", "seconds": 1.0})
    summary["breakdown"].append(row | {"resource": "CPU + GPU", "seconds": busy})
    launched = row | {"kernels": kernels, "copies": 100, "call_sec": 0.9, "sync_sec": 0.1}
    return summary | {"gpu": {"busy_sec": busy, "kernel_sec": busy, "operations": [launched]}}


def test_tiny_kernels_on_an_idle_gpu_are_launch_bound_and_long_ones_are_not():
    (finding,) = (each for each in findings(on_a_gpu(3e-6)) if each.name == "launch-bound-gpu")
    assert "20,000 kernels take 3.00 µs each" in finding.evidence
    assert "device='cpu'" in finding.change
    assert "launch-bound-gpu" not in names(on_a_gpu(3e-4))
    assert "launch-bound-gpu" not in names(on_a_gpu(3e-6, kernels=500))


@pytest.mark.long
def test_every_finding_holds_on_this_machine():
    done = subprocess.run(
        [sys.executable, "-m", "calibration.advice"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("acting", "updating", "decays"),
    [
        ([0.5] * 4, [1.0, 1.7, 2.4, 3.1], True),
        ([0.55, 0.27, 0.26, 0.25], [1.77, 1.65, 2.18, 2.76], True),  # the machine doubled its speed
        ([0.5, 0.5, 1, 1], [1, 1, 2, 2], False),  # the machine halved it
        ([0.5] * 4, [1, 1, 1, 3], False),  # one spell
        ([1, 0.6, 0.4, 0.3], [1] * 4, False),  # acting got cheaper
    ],
)
def test_a_decay_is_told_from_the_machines_moods(acting, updating, decays):
    parts = [
        {
            "env_steps": 500,
            "updates": 50,
            "seconds": {"Inference": {"Python": a}, "Backpropagation": {"Python": u}},
        }
        for a, u in zip(acting, updating, strict=True)
    ]
    slices = [{"activities": {"training": part}} for part in parts for _ in range(2)]
    summary = RECORDED["growing_replay"]["fixed"] | {"over_time": slices}
    assert ("decaying-throughput" in names(summary)) == decays
