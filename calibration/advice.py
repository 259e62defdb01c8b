"""`python -m calibration.advice`: does following the advice help, and by no more than its ceiling?

Each example is profiled with its planted bottleneck and with its fix, in alternating order.
"""

import datetime
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, NamedTuple

import typer

from calibration.__main__ import write_between_markers
from rlscope import results, stages
from rlscope.analysis.advice import Finding, findings, reason_not_judged
from rlscope.bench import intervals
from rlscope.bench.environments import CHECKOUT
from rlscope.bench.turns import PATIENCE_SEC, RLS_PROF, python_of
from rlscope.cli.app import new_app, run_app
from rlscope.errors import RLScopeError
from rlscope.report.rows import total, training_rows
from rlscope.report.terminal.summary import format_summary

NAME = "python -m calibration.advice"
PAGE = CHECKOUT / "docs" / "advice.md"
FIXTURES = CHECKOUT / "tests" / "advice" / "example_summaries.json.gz"
EXAMPLES = {
    "frequent_checkpoints": "logging-heavy",
    "growing_replay": "decaying-throughput",
    "slow_simulator": "simulator-bound",
    "tiny_batches": "tiny-inference-batches",
    "python_updates": "python-bound-updates",
    "cheap_subprocesses": "costly-subprocesses",
    "stragglers": "stragglers",
    "too_many_threads": "oversubscribed-threads",
    "frequent_evaluation": "evaluation-heavy",
}
_HEAD = (
    "Example",
    "Finding",
    "Fires: planted, fixed",
    "Training (s)",
    "Speed-up (95% interval)",
    "Saved",
    "Ceiling",
    "Verdict",
)
Summary = dict[str, Any]


class Pair(NamedTuple):
    planted: Summary
    fixed: Summary


class Outcome(NamedTuple):
    cells: list[str]
    faults: list[str]


def profile(python: str, example: str, fixed: bool) -> Summary:
    script = [str(CHECKOUT / "examples" / f"{example}.py"), *(["--fixed"] if fixed else [])]
    with tempfile.TemporaryDirectory(prefix="rlscope-advice-") as scratch:
        flags = ["--rlscope-directory", "results", "--rlscope-skip-plot"]
        process = subprocess.run(
            [*RLS_PROF, "--quiet", python, *script, *flags],
            cwd=scratch,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "TMPDIR": scratch},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SEC,
        )
        if process.returncode:
            last_words = process.stderr.strip().rpartition("\n")[2]
            raise RLScopeError(f"{example} ended with status {process.returncode}: {last_words}", 1)
        return results.read_summary(Path(scratch, "results"))


def measure(python: str, example: str, repetitions: int) -> list[Pair]:
    pairs = []
    for number in range(repetitions):
        runs = {
            fixed: profile(python, example, fixed) for fixed in sorted((False, True), reverse=number % 2 == 1)
        }
        pairs.append(Pair(runs[False], runs[True]))
    return pairs


def _found(name: str, summaries: Sequence[Summary]) -> list[Finding]:
    return [finding for summary in summaries for finding in findings(summary) if finding.name == name]


def _learning_steps(summary: Summary) -> float:
    return summary["env_steps"] - summary["activities"].get(stages.EVALUATION, {}).get("env_steps", 0)


def judge(example: str, pairs: Sequence[Pair]) -> Outcome:
    name, count = EXAMPLES[example], len(pairs)
    planted, fixed = zip(*pairs, strict=True)
    before, after = ([total(training_rows(summary)) for summary in side] for side in (planted, fixed))
    fired, lingered = _found(name, planted), _found(name, fixed)
    speed_up = intervals.ratio(zip(before, after, strict=True))
    saved = 1 - sum(after) / sum(before)
    ceiling = sum(finding.ceiling_sec for finding in fired) / sum(before) if len(fired) == count else None
    work = {(_learning_steps(summary), summary["updates"]) for summary in (*planted, *fixed)}
    checks = {
        "the runs differ in steps or updates": len(work) > 1,
        "does not fire on every planted run": ceiling is None,
        "fires on a fixed run": bool(lingered),
        "a fixed run cannot be judged": any(map(reason_not_judged, fixed)),
        "no clear speed-up": speed_up.low <= 1,
        "saves more than the ceiling": ceiling is not None and saved > ceiling,
    }
    faults = [fault for fault, applies in checks.items() if applies]
    cells = [
        f"[{example}](../examples/{example}.py)",
        f"`{name}`",
        f"{len(fired)}/{count}, {len(lingered)}/{count}",
        f"{fmean(before):.2f} → {fmean(after):.2f}",
        speed_up.text(2, "×"),
        f"{saved:.0%}",
        "-" if ceiling is None else f"{ceiling:.0%}",
        "; ".join(faults) or "holds",
    ]
    return Outcome(cells, faults)


def _walk_through(example: str, pair: Pair) -> str:
    blocks = [
        f"$ rls-prof .venvs/torch/bin/python examples/{example}.py{flag}\n{format_summary(summary)}"
        for flag, summary in zip(("", " --fixed"), pair, strict=True)
    ]
    return "\n\n".join(f"```\n{block}\n```" for block in blocks)


def _provenance(measured: Mapping[str, Sequence[Pair]], load: float, seconds: float) -> str:
    pairs = next(iter(measured.values()))
    machine = "{cpu}, {cores} cores, {memory_gb} GB".format_map(pairs[0].planted["hardware"])
    return (
        f"Measured by `{NAME}` on {datetime.date.today()}, in {seconds:.0f} s: "
        f"{len(pairs)} pairs of runs for "
        f"each example; {machine}, no GPU; load average {load:.1f} at the start."
    )


app = new_app()


@app.command(epilog=f"Examples: {', '.join(EXAMPLES)}. Without one, all of them run.")
def verify(
    names: Annotated[list[str] | None, typer.Argument(metavar="[EXAMPLE]...", show_default=False)] = None,
    repetitions: Annotated[int, typer.Option(min=1, help="Pairs of runs for each example.")] = 4,
    write_docs: Annotated[
        bool, typer.Option("--write-docs", help="Put the table and the walk-through into docs/advice.md.")
    ] = False,
    write_fixtures: Annotated[
        bool, typer.Option("--write-fixtures", help="Store each example's first pair for the quick tests.")
    ] = False,
) -> None:
    """Check each finding against its example and the fix. It needs two quiet cores."""
    if unknown := [name for name in names or () if name not in EXAMPLES]:
        raise RLScopeError(f"unknown example {unknown[0]!r}; choose from {', '.join(EXAMPLES)}")
    if names and (write_docs or write_fixtures):
        raise RLScopeError("--write-docs and --write-fixtures need all the examples")
    python, load, began = python_of("torch"), os.getloadavg()[0], time.monotonic()
    measured, outcomes = {}, {}
    for example in names or EXAMPLES:
        measured[example] = measure(python, example, repetitions)
        outcomes[example] = judge(example, measured[example])
        print(f"{example}: {', '.join(outcomes[example].cells[2:])}", file=sys.stderr)
    table = intervals.table(_HEAD, [outcome.cells for outcome in outcomes.values()])
    text = f"{table}\n\n{_provenance(measured, load, time.monotonic() - began)}"
    print(text)
    if write_docs:
        write_between_markers(PAGE, text)
        walk = _walk_through("tiny_batches", measured["tiny_batches"][0])
        write_between_markers(PAGE, walk, "<!-- begin walk-through -->", "<!-- end walk-through -->")
    if write_fixtures:
        first_pairs = {example: pairs[0]._asdict() for example, pairs in measured.items()}
        FIXTURES.write_bytes(gzip.compress(json.dumps(first_pairs).encode(), mtime=0))
    if failed := [example for example, outcome in outcomes.items() if outcome.faults]:
        raise RLScopeError(f"the advice does not hold for {', '.join(failed)}", exit_status=1)


if __name__ == "__main__":
    run_app(app, NAME)
