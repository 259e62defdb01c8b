"""Times an uncached evaluation of 12 passes beside `opt` and `lli` as subprocesses. Prints the docs' table.

Both sides take the same bitcode and the same random lists, in turns. Only ours also counts cycles.
"""

import random
import subprocess
import time
from statistics import median
from typing import Annotated

import typer

from rlscope.bench import intervals
from rlscope.workloads.compiler.evaluator import Evaluator, Program
from rlscope.workloads.compiler.passes import ACTIONS, pipeline
from rlscope.workloads.compiler.programs import KERNELS, load_files
from rlscope.workloads.compiler.toolchain import OPT

TARGET, LENGTH = 8, 12
LLI = {"`lli`": ["lli-14"], "`lli -O0`": ["lli-14", "-O0"]}


def as_subprocesses(program: Program, passes: list[int], lli: list[str]) -> float:
    began = time.perf_counter()
    optimised = subprocess.check_output([OPT, f"-passes={pipeline(passes)}"], input=program.bitcode)
    subprocess.check_output(lli, input=optimised)
    return time.perf_counter() - began


def in_the_worker(evaluator: Evaluator, program: Program, passes: list[int]) -> float:
    evaluator.forget()
    began = time.perf_counter()
    outcome = evaluator.evaluate(program, passes)
    assert not outcome.failure, outcome.failure
    return time.perf_counter() - began


def main(lists: Annotated[int, typer.Option(min=2, help="For each kernel.")] = 15) -> None:
    choose = random.Random(1).choices
    timings: dict[str, list[tuple[float, float]]] = {name: [] for name in LLI}
    with Evaluator() as evaluator:
        for program in load_files(evaluator, list(KERNELS)):
            for passes in (choose(ACTIONS, k=LENGTH) for _ in range(lists)):
                for name, lli in LLI.items():
                    theirs = as_subprocesses(program, passes, lli)
                    timings[name].append((theirs, in_the_worker(evaluator, program, passes)))
    rows = []
    for name, pairs in timings.items():
        speed_up = intervals.ratio(pairs)
        medians = [f"{1000 * median(side):.1f} ms" for side in zip(*pairs, strict=True)]
        verdict = intervals.verdict(speed_up, float("inf"), TARGET)
        rows.append([f"`opt` and {name}", *medians, speed_up.text(1, "×"), verdict])
    print(intervals.table(("Against", "Theirs", "Ours", "Speed-up (95% interval)", f"≥ {TARGET}×"), rows))


if __name__ == "__main__":
    typer.run(main)
