"""`python -m calibration.compare`: does rls-compare stay quiet on noise, and name a planted slowdown?

No run serves in two trials, and one side's runs all come before the other's, as they do for a user.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer

from calibration.__main__ import write_between_markers
from rlscope import results, stages
from rlscope.analysis import comparison
from rlscope.bench import intervals
from rlscope.bench.environments import CHECKOUT
from rlscope.bench.turns import RLS_PROF

PROGRAM = CHECKOUT / "calibration" / "programs" / "cart_pole_dqn.py"
PAGE = CHECKOUT / "docs" / "compare.md"
Verdict = dict[str, Any]


def record(directory: Path, runs: int, *arguments: str) -> Path:
    for run in range(runs):
        if (directory / str(run) / results.SUMMARY).exists():
            continue
        command = [*RLS_PROF, "--quiet", sys.executable, str(PROGRAM), "--seed", str(run), *arguments]
        subprocess.run(
            [*command, "--rlscope-directory", str(directory / str(run)), "--rlscope-skip-plot"], check=True
        )
    return directory


def compare(before: Path, after: Path) -> Verdict:
    command = [sys.executable, "-m", "rlscope.cli.compare", str(before), str(after), "--json"]
    return json.loads(subprocess.run([*command, "--fail-if-slower", "5"], capture_output=True).stdout)


def trial(directory: Path, runs: int) -> tuple[Verdict, Verdict]:
    same, baseline = (record(directory / name, runs) for name in ("same", "baseline"))
    slower = record(directory / "slower", runs, "--slower-simulator")
    return compare(same, baseline), compare(baseline, slower)


def names_the_simulator(verdict: Verdict) -> bool:
    return [(each["stage"], each["layer"]) for each in verdict["moved"]] == [(stages.SIMULATION, "Python")]


def main(
    trials: Annotated[int, typer.Option(min=1)] = 20,
    runs: Annotated[int, typer.Option(min=2, help="On each side.")] = 5,
    directory: Annotated[Path, typer.Option(help="Runs that it holds are reused.")] = Path("output/compare"),
    write_docs: Annotated[bool, typer.Option("--write-docs", help="Update docs/compare.md.")] = False,
) -> None:
    same, planted = zip(*(trial(directory / str(number), runs) for number in range(trials)), strict=True)
    share = fmean(each["stages"][stages.SIMULATION]["time"]["a"] / each["total"]["a"] for each in planted)
    counts = {
        "With itself: no alarm": sum(each["verdict"] == comparison.NO_CLEAR_DIFFERENCE for each in same),
        "Planted: names Simulation and its Python layer, and nothing else": sum(
            map(names_the_simulator, planted)
        ),
        "Planted: `--fail-if-slower 5` exits 1": sum(each["failed"] for each in planted),
    }
    table = intervals.table(
        ("Comparison", "Trials"), [(what, f"{n} of {trials}") for what, n in counts.items()]
    )
    noise = [each["total"]["percent"] for each in same]
    text = (
        f"{table}\n\nEach side had {runs} runs, and the simulator was {share:.0%} of a run. "
        f"Between identical sides the total moved by {min(noise):+.1f}% to {max(noise):+.1f}%."
    )
    print(text)
    if write_docs:
        write_between_markers(PAGE, text)


if __name__ == "__main__":
    typer.run(main)
