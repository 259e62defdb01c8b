"""The tables, figures and calibration files that the experiments' finished runs give."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from rlscope import results
from rlscope.bench.calibration_files import calibration_files
from rlscope.bench.experiments import CHECK, TRACED, UNTRACED, cell_of, finished_runs
from rlscope.bench.jobs import Job
from rlscope.bench.selectors import GROUPS, PAPER_GROUPS, Selection, Workload
from rlscope.errors import RLScopeError
from rlscope.report.figures.plots import draw_overhead_correction

NOT_MEASURED = "not measured"
_INTERCEPTION = "category_events.python_clib_interception"
# Each file, and the one of a calibrated cell that it equals. Backends and simulators share one kind of stub.
_COST_FILES = {
    "category_events.python_annotation.json": "category_events.python_annotation.json",
    f"{_INTERCEPTION}.tensorflow.json": f"{_INTERCEPTION}.json",
    f"{_INTERCEPTION}.simulator.json": f"{_INTERCEPTION}.json",
}


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    return pd.DataFrame(rows).to_string(index=False)


def _spread(values: Sequence[float], digits: int) -> str:
    if not values:
        return NOT_MEASURED
    deviation = f" ± {stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{fmean(values):.{digits}f}{deviation}"


def _corrected_sec(summary: Mapping[str, Any]) -> float:
    return summary["wall_sec"] - summary["overhead_sec"]


def _complete_summaries(runs: Iterable[Path]) -> list[dict[str, Any]]:
    summaries = map(results.read_summary, runs)
    return [summary for summary in summaries if summary["complete"] and summary["progress_fraction"]]


def describe_times(cells: Mapping[Path, Workload]) -> str:
    """Seconds of each cell's runs, as mean ± deviation. Runs of different lengths get different rows."""
    rows = []
    for cell, workload in cells.items():
        untraced, traced = (_complete_summaries(finished_runs(cell, config)) for config in (UNTRACED, TRACED))
        for steps in dict.fromkeys(summary["total_timesteps"] for summary in untraced + traced):
            bare, full = (
                [run for run in runs if run["total_timesteps"] == steps] for runs in (untraced, traced)
            )
            rows.append(
                {
                    **workload._asdict(),
                    "steps": steps,
                    "untraced (s)": _spread([run["wall_sec"] / run["progress_fraction"] for run in bare], 2),
                    "traced (s)": _spread([run["wall_sec"] / run["progress_fraction"] for run in full], 2),
                    "corrected (s)": _spread(
                        [_corrected_sec(run) / run["progress_fraction"] for run in full], 2
                    ),
                }
            )
    return _table(rows) if rows else ""


def describe_checks(cells: Mapping[Path, Workload]) -> str:
    """What the check on the workload measured, beside what the microbenchmark predicts."""
    rows = []
    for cell, workload in cells.items():
        if checks := [json.loads((run / results.CHECK).read_bytes()) for run in finished_runs(cell, CHECK)]:
            resolved = [check for check in checks if check["slowdown"] is not None]
            ends = [end for check in resolved for end in check["interval"]]
            rows.append(
                {
                    **workload._asdict(),
                    "run": cell.name,
                    "pairs of blocks": sum(check["pairs"] for check in checks),
                    "slowdown": _spread([check["slowdown"] for check in resolved], 4),
                    "95% intervals span": f"{min(ends):.4f} to {max(ends):.4f}" if ends else NOT_MEASURED,
                    "predicted": _spread([check["predicted_slowdown"] for check in resolved], 4),
                }
            )
    return _table(rows) if rows else ""


def describe_extrapolations(runs_of: Mapping[Workload, Sequence[Path]], whole_trainings: Path) -> str:
    """Training time extrapolated from windows, beside whole untraced trainings of the same length."""
    rows = []
    for workload, runs in runs_of.items():
        if not (windows := _complete_summaries(runs)):
            continue
        steps = windows[0]["total_timesteps"]
        whole = _complete_summaries(finished_runs(cell_of(whole_trainings, workload), UNTRACED))
        rows.append(
            {
                **workload._asdict(),
                "steps": steps,
                "extrapolated (s)": _spread(
                    [_corrected_sec(run) / run["progress_fraction"] for run in windows], 0
                ),
                "whole training (s)": _spread(
                    [
                        run["wall_sec"]
                        for run in whole
                        if run["total_timesteps"] == steps and run["progress_fraction"] == 1
                    ],
                    0,
                ),
            }
        )
    return _table(rows) if rows else ""


def draw_correction(cells: Iterable[Path], output: Path, group: str) -> Path | None:
    """The overhead-correction figure of the cells that have a traced run, if any has."""
    runs = [
        run
        for cell in cells
        if finished_runs(cell, TRACED)
        for config in (TRACED, UNTRACED)
        for run in finished_runs(cell, config)
    ]
    return draw_overhead_correction(runs, output, group) if runs else None


def draw_paper_corrections(root: Path, selection: Selection) -> list[Path]:
    """The selection's figure. Without one: each of the paper's groups that has results, and `all`."""
    if selection.workloads:
        groups = {selection.name: [cell_of(root, workload) for workload in selection.workloads]}
    else:
        groups = {name: [cell_of(root, workload) for workload in GROUPS[name]] for name in PAPER_GROUPS}
        groups["all"] = sorted(root.glob("*/*"))
    drawn = [figure for name, cells in groups.items() if (figure := draw_correction(cells, root, name))]
    if not drawn:
        raise RLScopeError(
            f"{root} holds no traced training to draw; "
            "`rls-quick-expr --expr total_training_time --instrumented` records them"
        )
    return drawn


def write_costs(jobs: Sequence[Job], output: Path) -> str:
    """Write each event's cost over all of the jobs' processes."""
    summaries = [results.read_summary(job.directory) for job in jobs]
    contents = calibration_files(summaries)
    output.mkdir(parents=True, exist_ok=True)
    for name, source in _COST_FILES.items():
        results.write_json(output / name, contents[f"pyprof_overhead/{source}"])
    costs = [summary["correction"]["costs_ns"] for summary in summaries]
    rows = [{"event": event, "cost (ns)": _spread([cost[event] for cost in costs], 1)} for event in costs[0]]
    return f"{_table(rows)}\nWritten to {output}. CUDA costs are {NOT_MEASURED}, and have no file."
