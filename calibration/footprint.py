"""What profiling adds to a whole command on PPO CartPole: time, memory and files."""

import math
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from calibration.contenders import CARTPOLE, PEERS, command_of, peer
from calibration.size import Size
from rlscope import results
from rlscope.bench import intervals
from rlscope.bench.intervals import NOT_MEASURED, Estimate, Target
from rlscope.bench.turns import BARE, OURS, Contender, Subject, SubjectFailed, account_of, traced
from rlscope.trace import layout
from rlscope.trace.reader import read_trace

LONGER = 10
HELP_RUNS = 10
DAY_SEC = 86_400
# As in the tracer's ledger.c: a bucket of totals lasts at least this fraction of the run so far.
BUCKET_SHARE = 1 / 128
MOST_MEMORY_MB = 30
MOST_GROWTH_MB = 3
Run = dict[str, Any]


def measure(size: Size) -> dict[str, Any]:
    command = command_of(CARTPOLE)
    both = {BARE: Contender(command), OURS: traced(command)}

    def pairs(count: int, blocks: int) -> list[dict[str, Run]]:
        return [
            {name: _run(name, both[name], seed, blocks) for name in sorted(both, reverse=seed % 2 == 0)}
            for seed in range(1, count + 1)
        ]

    return {
        "short": pairs(size.commands, size.command_blocks),
        "peers": {name: _run(name, peer(name, command), 1, size.command_blocks) for name in PEERS},
        "long": pairs(size.long_commands, size.command_blocks * LONGER),
        "help_sec": [_time_help() for _ in range(HELP_RUNS)],
    }


def _run(name: str, contender: Contender, seed: int, blocks: int) -> Run:
    began = time.perf_counter()
    try:
        with Subject(name, contender, seed) as subject:
            subject.reply()
            for _ in range(blocks):
                subject.run_block()
            run: Run = subject.finish()
            run["wall_sec"] = time.perf_counter() - began
            run["bytes"] = sum(path.stat().st_size for path in subject.directory.rglob("*") if path.is_file())
            return run | (_trace_facts(subject) if contender.is_traced else {})
    except SubjectFailed as error:
        if not contender.is_peer:
            raise
        return {"failure": str(error)}


def _trace_facts(subject: Subject) -> Run:
    paths = results.trace_files(subject.directory)
    path = max(paths, key=lambda path: path.stat().st_size)
    trace = read_trace(path)
    age_ns = int(trace.last_beat["monotonic_ns"]) - int(trace.header["start"]["monotonic_ns"])
    # The last few events lie in the file's fixed part.
    events = int(trace.header["event_count"])
    timeline_bytes = (events - events % layout.BUFFERED_EVENTS) * layout.EVENT.itemsize
    return {
        "env_steps": account_of(subject)["env_steps"],
        "trace_bytes": sum(path.stat().st_size for path in paths),
        "totals_bytes": path.stat().st_size - timeline_bytes,
        "largest_bucket_bytes": max(head.nbytes + rows.nbytes for head, rows in trace.buckets),
        "age_sec": age_ns / 1e9,
    }


def _time_help() -> float:
    began = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("rls-prof"), "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


def totals_after_a_day_mb(run: Run) -> float:
    """The measured totals, plus the most buckets that the rest of a day can add, each like the largest."""
    further_buckets = math.log(DAY_SEC / run["age_sec"]) / math.log1p(BUCKET_SHARE)
    return (run["totals_bytes"] + further_buckets * run["largest_bucket_bytes"]) / 1e6


def _added(pairs: list[dict[str, Run]], field: str) -> list[float]:
    return [pair[OURS][field] - pair[BARE][field] for pair in pairs]


def _trace_size(raw: dict[str, Any]) -> Target:
    what, theirs = "Trace size against torch.profiler's", raw["peers"]["torch.profiler"]
    if "failure" in theirs:
        return Target(what, "≤ 2%")
    share = intervals.mean(100 * pair[OURS]["trace_bytes"] / theirs["bytes"] for pair in raw["short"])
    return intervals.at_most(what, share, 2, 2, "%")


def targets(raw: dict[str, Any]) -> list[Target]:
    short, long = _added(raw["short"], "peak_mb"), _added(raw["long"], "peak_mb")
    growth = intervals.mean(after - before for before, after in zip(short, long, strict=False))
    day = intervals.mean(totals_after_a_day_mb(pair[OURS]) for pair in raw["long"])
    added_sec = intervals.mean(_added(raw["short"], "wall_sec"))
    return [
        intervals.at_most("Time added to the whole command", added_sec, 2, 2, " s"),
        intervals.at_most("`rls-prof --help`", intervals.mean(raw["help_sec"]), 0.3, 3, " s"),
        intervals.at_most("Memory added to the training", intervals.mean(short), MOST_MEMORY_MB, 1, " MB"),
        intervals.at_most(f"The same, {LONGER} times longer", intervals.mean(long), MOST_MEMORY_MB, 1, " MB"),
        intervals.at_most("Growth of the added memory between the two", growth, MOST_GROWTH_MB, 1, " MB"),
        _trace_size(raw),
        intervals.at_most("Totals after a day (derived)", day, 10, 1, " MB"),
    ]


def details(raw: dict[str, Any]) -> str:
    def row(label: str, runs: list[Run]) -> list[str]:
        if "failure" in runs[0]:
            return [label, f"{NOT_MEASURED}: {runs[0]['failure']}", NOT_MEASURED, NOT_MEASURED]

        def mean(field: str, unit: float = 1) -> Estimate:
            return intervals.mean(run[field] / unit for run in runs)

        return [label, mean("wall_sec").text(1), mean("peak_mb").text(0), f"{mean('bytes', 1e6).value:.2f}"]

    rows = [
        *(row(name, [pair[name] for pair in raw["short"]]) for name in (BARE, OURS)),
        *(row(name, [run]) for name, run in raw["peers"].items()),
        *(row(f"{name}, {LONGER} times longer", [p[name] for p in raw["long"]]) for name in (BARE, OURS)),
    ]
    subject = f"{CARTPOLE}, {raw['short'][0][OURS]['env_steps']:,} steps after the warm-up"
    return intervals.table((subject, "Whole command (s)", "Peak memory (MB)", "Files (MB)"), rows)
