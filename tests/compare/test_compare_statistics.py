import numpy as np
import pytest
from plot_runs import row, summary
from scipy import stats

from rlscope.analysis import bootstrap
from rlscope.analysis.comparison import compare


def noisy_run(random, simulation=1.0, machine=1.0):
    """Simulation is half of it. The machine slows all stages by about 5%, and each varies by 2% more."""
    shared = machine * random.lognormal(0, 0.05)
    parts = [("step", "Simulator", 5 * simulation), ("inference", "Backend", 2), ("train_step", "Backend", 3)]
    return summary(
        [row(name, layer, each * shared * random.lognormal(0, 0.02), 100) for name, layer, each in parts]
    )


def sides(random, runs=5, **change):
    return [noisy_run(random) for _ in range(runs)], [noisy_run(random, **change) for _ in range(runs)]


@pytest.mark.parametrize("runs", [2, 3, 5])
def test_the_interval_keeps_its_level_with_few_runs(runs):
    random = np.random.default_rng(runs)
    alarms = sum(bootstrap.change(*random.lognormal(0, 0.1, (2, runs))).clear for _ in range(300))
    assert alarms <= 9  # 3 are expected


def test_with_many_runs_the_interval_is_students():
    first, second = np.random.default_rng(0).normal(size=(2, 40))
    low, high = stats.ttest_ind(first, second).confidence_interval(bootstrap.LEVEL)
    assert bootstrap.margin(first, second) == pytest.approx((high - low) / 2, rel=0.06)


def test_noise_raises_no_alarm_and_a_slower_stage_is_named():
    random = np.random.default_rng(1)
    assert {compare(*sides(random), drift=0.1).verdict for _ in range(20)} == {"no clear difference"}
    for _ in range(20):
        result = compare(*sides(random, simulation=1.25), drift=0.1)
        assert [(stage.name, stage.layer) for stage in result.moved] == [("Simulation", "Simulator")]


def test_swapping_the_sides_swaps_the_verdict():
    before, after = sides(np.random.default_rng(2), simulation=2)
    forth, back = compare(before, after, 0.1), compare(after, before, 0.1)
    assert (forth.verdict, back.verdict) == ("slower", "faster")
    assert forth.total.bounds[0] == pytest.approx(1 / back.total.bounds[1])


def test_a_slower_machine_is_not_blamed_on_one_stage():
    result = compare(*sides(np.random.default_rng(3), machine=1.6), drift=0.1)
    assert result.verdict == "slower"
    assert result.moved_alike


def test_a_slowdown_that_the_tracers_own_work_shares_is_the_machines():
    before, after = sides(np.random.default_rng(3), machine=1.6)
    for side, cost in ((before, 200), (after, 320)):
        for run in side:
            run["correction"] = {"costs_ns": {"operation": cost}}
    result = compare(before, after, drift=0.1)
    assert (result.verdict, "60% slower during B" in result.warnings[0]) == ("no clear difference", True)
    assert compare(before, [run | {"hardware": {"cpu": "Slower"}} for run in after], 0.1).verdict == "slower"
