"""Our split of training time into layers, against py-spy's native stacks of an untraced process."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from calibration.contenders import WALKER, command_of, py_spy
from calibration.size import Size
from rlscope.bench import intervals
from rlscope.bench.intervals import Estimate, Target
from rlscope.bench.turns import OURS, Subject, SubjectFailed, account_of, traced

MOST_POINTS = 5
FREEING = "freeing"
_LIBRARIES = {"Backend": re.compile(r"\(lib(torch|c10)\w*\.so"), "Simulator": re.compile(r"\(pybullet\.c")}
# Unwinding stops the process for milliseconds. At a higher rate py-spy lags, which skews its shares.
_OPTIONS = ("--native", "--nolineno", "--rate", "40")
_WHAT = f"{WALKER}: largest gap between our layers and py-spy's"


def measure(size: Size) -> dict[str, Any]:
    def train(subject: Subject) -> None:
        subject.reply()
        for _ in range(size.sampled_blocks):
            subject.run_block()
        subject.finish()

    command = command_of(WALKER)
    with Subject(OURS, traced(command, "--rlscope-skip-plot"), seed=1) as subject:
        train(subject)
        raw = {"seconds": account_of(subject)["layers"]}
    try:
        with Subject("py-spy", py_spy(command, *_OPTIONS), seed=1) as subject:
            train(subject)
            stacks = subject.directory / "stacks.txt"
            samples = count_samples(
                stacks.read_text(errors="replace").splitlines() if stacks.exists() else []
            )
    except SubjectFailed as error:
        return raw | {"failure": str(error)}
    return raw | ({"samples": samples} if samples else {"failure": "py-spy took no sample of the training"})


def count_samples(folded_stacks: Iterable[str]) -> dict[str, int]:
    """Samples inside the timed blocks by layer. `FREEING` counts those of Backend that free a tensor."""
    samples: Counter[str] = Counter()
    for line in folded_stacks:
        stack, _, count = line.rpartition(" ")
        frames = stack.partition("timed_blocks (")[2].split(";")[1:]
        if not frames or "block (" not in frames[0]:
            continue
        # The outermost native library decides: Python that it calls back is its time for the tracer too.
        entries = ((name, frame) for frame in frames for name in _LIBRARIES if _LIBRARIES[name].search(frame))
        layer, entry = next(entries, ("Python", ""))
        samples[layer] += int(count)
        if layer == "Backend" and re.search("dealloc|_clear", entry):
            samples[FREEING] += int(count)
    return dict(samples)


def _shares(raw: dict[str, Any]) -> dict[str, tuple[float, Estimate]]:
    """Percentages: ours, and the sampler's with its Wilson interval."""
    from scipy.stats import binomtest  # It takes a second to import.

    layers = ("Python", *_LIBRARIES)
    total = sum(raw["samples"].get(layer, 0) for layer in layers)
    shares = {}
    for layer in layers:
        test = binomtest(raw["samples"].get(layer, 0), total)
        sampled = Estimate(*(100 * share for share in (test.statistic, *test.proportion_ci(method="wilson"))))
        shares[layer] = 100 * raw["seconds"].get(layer, 0) / sum(raw["seconds"].values()), sampled
    return shares


def _gap(ours: float, sampled: Estimate) -> Estimate:
    return Estimate(ours - sampled.value, ours - sampled.high, ours - sampled.low)


def targets(raw: dict[str, Any]) -> list[Target]:
    target = f"within {MOST_POINTS} points"
    if "failure" in raw:
        return [Target(_WHAT, target)]
    gaps = {layer: _gap(*pair) for layer, pair in _shares(raw).items()}
    worst = max(gaps, key=lambda layer: abs(gaps[layer].value))
    verdict = intervals.verdict(gaps[worst], MOST_POINTS, -MOST_POINTS)
    return [Target(_WHAT, target, f"{worst}: {gaps[worst].text(1, ' points')}", verdict)]


def details(raw: dict[str, Any]) -> str:
    if "failure" in raw:
        return f"Not measured: {raw['failure']}"
    rows = [
        (layer, f"{ours:.1f}", sampled.text(1), _gap(ours, sampled).text(1))
        for layer, (ours, sampled) in _shares(raw).items()
    ]
    freeing = raw["samples"].get(FREEING, 0)
    total = sum(raw["samples"].values()) - freeing
    return (
        intervals.table((WALKER, "RL-Scope (%)", "py-spy --native (%)", "Gap (points)"), rows)
        + f"\n\nOf {total:,} samples, {freeing / total:.1%} are freeing a tensor, "
        "which is Backend for py-spy and Python for RL-Scope."
    )
