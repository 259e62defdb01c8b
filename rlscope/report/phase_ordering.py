"""The files and lines in which `rls-phase` reports. The pipe-separated ones have AutoPhase's columns."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean

from rlscope.spreadsheet import escape_cell
from rlscope.wording import counted, duration, printable
from rlscope.workloads.compiler.workbench import Baseline, Result

_BASELINE_HEAD = "Benchmark|-O0|-O3|-O0 Runtime(s)|-O3 Runtime(s)\n"
_SEARCH_HEAD = "Benchmark | Cycle Counts | Algorithm Runtime (s)| Sample Sizes | Passes\n"


def _table(head: str, rows: Iterable[Sequence[object]], delimiter: str = "|") -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(
        map(escape_cell, row) for row in rows
    )
    return (head + text.getvalue()).encode(errors="backslashreplace")


def baseline_report(baselines: Iterable[Baseline]) -> bytes:
    return _table(
        _BASELINE_HEAD,
        (
            (each.name, each.o0_cycles, each.o3_cycles, round(each.o0_sec, 4), round(each.o3_sec, 4))
            for each in baselines
        ),
    )


def search_report(results: Iterable[Result]) -> bytes:
    return _table(
        _SEARCH_HEAD,
        (
            (name, found.cycles, round(found.wall_sec, 3), found.samples, list(found.passes))
            for name, _, found, _ in results
        ),
    )


def cycles_csv(results: Iterable[Result]) -> bytes:
    return _table("program,cycles\n", ((each.name, each.record.cycles) for each in results), ",")


def curves_csv(searches: Mapping[str, Sequence[Result]]) -> bytes:
    rows = (
        (search, each.name, sample, cycles, each.o3_cycles)
        for search, results in searches.items()
        for each in results
        for sample, cycles in each.record.improvements
    )
    return _table("search,program,sample,best_cycles,o3_cycles\n", rows, ",")


def reproducing_script(results: Iterable[Result]) -> bytes:
    lines = [
        "#!/bin/bash",
        "# Writes each program's optimised IR into the working directory.",
        "set -eo pipefail",
    ]
    lines += [command for each in results for command in each.commands]
    return ("\n".join(lines) + "\n").encode(errors="surrogateescape")


def baseline_line(baseline: Baseline) -> str:
    return f"{printable(baseline.name)}: {baseline.o0_cycles:,} cycles at -O0, {baseline.o3_cycles:,} at -O3"


def result_line(result: Result) -> str:
    record = result.record
    failures = "".join(
        f"; {count:,} × {printable(why, 200)}" for why, count in record.failures.most_common(3)
    )
    return (
        f"{printable(result.name)}: {record.cycles:,} cycles, {result.against_o3:.3f}× those of -O3 "
        f"({counted(record.samples, 'sample')}, {duration(record.wall_sec)}{failures})"
    )


def mean_against_o3(results: Iterable[Result]) -> float:
    return geometric_mean(each.against_o3 for each in results)


def comparison_rows(searches: Mapping[str, Sequence[Result]]) -> list[list[str]]:
    """With their head."""
    return [["Search", "Cycles / -O3", "Beats -O3 on", "Samples", "Seconds"]] + [
        [
            name,
            f"{mean_against_o3(results):.3f}",
            f"{sum(each.against_o3 < 1 for each in results)} of {len(results)}",
            f"{sum(each.record.samples for each in results):,}",
            f"{sum(each.record.wall_sec for each in results):,.1f}",
        ]
        for name, results in searches.items()
    ]


def comparison_report(searches: Mapping[str, Sequence[Result]]) -> bytes:
    return _table("", comparison_rows(searches))
