"""Derives a directory's summaries from its traces."""

from pathlib import Path
from typing import Any

from rlscope.analysis.check import evaluate
from rlscope.analysis.counters import pooled
from rlscope.analysis.cuda_costs import CudaCosts
from rlscope.analysis.gpu_summary import add_gpu, add_mean_gpu
from rlscope.analysis.mean import mean_of
from rlscope.analysis.summary import find_main, summarize
from rlscope.errors import RLScopeError
from rlscope.results import (
    CHECK,
    CHECK_DIRECTORY,
    IMPORTED,
    REPETITION_PREFIX,
    RUN,
    SUMMARY,
    counter_files,
    read_summary,
    read_traces,
    read_versioned,
    repetition_directories,
    trace_files,
    write_json,
)
from rlscope.results.cuda_calibration import read_costs
from rlscope.trace.gpu import read_gpu_run
from rlscope.tracer.settings import TRACE_DIRECTORY


def rebuild(directory: Path) -> dict[str, Any]:
    """Write the summary of one run, or of each repetition and their mean, and return it."""
    directory = Path(directory)
    if not directory.is_dir():
        raise RLScopeError(f"{directory} is not a directory")
    if repetitions := repetition_directories(directory):
        check, costs = _check_of(directory / CHECK_DIRECTORY), read_costs(directory)
        summaries = {
            run.name: _rebuild_run(run, check, costs) if _has_traces(run) else read_summary(run)
            for run in repetitions
        }
        summary = mean_of(summaries)
        add_mean_gpu(summary, list(summaries.values()))
        summary["gpu_hw"] = _pooled_counters(directory)
        write_json(directory / SUMMARY, summary)
    elif directory.resolve().name.startswith(REPETITION_PREFIX):
        cell = directory / ".."
        summary = _rebuild_run(directory, _check_of(cell / CHECK_DIRECTORY), read_costs(cell))
    else:
        summary = _rebuild_run(directory, None, None)
    return summary


def _has_traces(directory: Path) -> bool:
    return bool(trace_files(directory)) or (directory / IMPORTED).exists()


def _check_of(directory: Path) -> dict[str, Any] | None:
    if not (directory / CHECK).exists():
        return None
    if trace_files(directory):
        write_json(directory / CHECK, evaluate(find_main(read_traces(directory)[0])))
    return read_versioned(directory / CHECK, ("cost_scale",))


def _rebuild_run(directory: Path, check: dict[str, Any] | None, costs: CudaCosts | None) -> dict[str, Any]:
    if (directory / IMPORTED).exists():
        return _rebuild_imported(directory)
    traces, missing = read_traces(directory)
    run = read_versioned(directory / RUN, ("hardware",)) if (directory / RUN).exists() else {}
    summary = summarize(traces, check, missing)
    summary |= {name: run.get(name) for name in ("hardware", "workload")}
    add_gpu(summary, traces, read_gpu_run(directory / TRACE_DIRECTORY, run.get("gpu_absence")), costs)
    counter_files.write_csv(directory, summary["gpu_hw"])
    if run.get("check"):
        write_json(directory / CHECK, evaluate(find_main(traces)))
        summary["complete"] = False
        summary["warnings"].append("tracing was off half the time, for the check: the breakdown is not valid")
    write_json(directory / SUMMARY, summary)
    return summary


def _pooled_counters(directory: Path) -> dict[str, Any] | None:
    runs = [counter_files.run_directory(directory, n) for n in counter_files.finished_runs(directory)]
    summaries = [_rebuild_run(run, None, None) if _has_traces(run) else read_summary(run) for run in runs]
    return pooled([summary["gpu_hw"] for summary in summaries if summary.get("gpu_hw")])


def _rebuild_imported(directory: Path) -> dict[str, Any]:
    # The importer needs ijson, which a GPU machine without a network may lack.
    from rlscope.analysis.overlap_imported import summarize_imported
    from rlscope.trace import kineto_store

    summary = summarize_imported(kineto_store.load(directory / IMPORTED))
    write_json(directory / SUMMARY, summary)
    return summary
