"""Result directories: their layout, and rebuilding what they hold from the traces.

NumPy and matplotlib are imported only for a rebuild, so that reading a summary stays quick.
"""

import json
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlscope import counter_results
from rlscope.errors import RLScopeError
from rlscope.tracer.settings import TRACE_DIRECTORY

if TYPE_CHECKING:
    from rlscope.analysis.cuda_costs import CudaCosts
    from rlscope.trace.reader import Trace

FORMAT = 1
RUN, SUMMARY, CHECK, FIGURE = "run.json", "summary.json", "check.json", "breakdown.png"
RUN_FILES = (TRACE_DIRECTORY, RUN, SUMMARY, CHECK, FIGURE, counter_results.CSV)
CHECK_DIRECTORY = "config_calibration_check"
MOST_TRACES = 10_000
IMPORTED = Path(TRACE_DIRECTORY, "imported.npz")
_REPETITION = "config_time_breakdown_repetition_"
_SUMMARY_FIELDS = ("wall_sec", "overhead_sec", "env_steps", "breakdown", "complete", "warnings")


def write_json(path: Path, value: Any) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(json.dumps(value, indent=1, allow_nan=False) + "\n")
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise RLScopeError(f"cannot write {path}: {error.strerror}") from error


def _read_versioned(path: Path, fields: tuple[str, ...]) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise RLScopeError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise RLScopeError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(content, dict) or "format" not in content:
        raise RLScopeError(f"{path} was not written by RL-Scope: it has no format field")
    if content["format"] != FORMAT:
        raise RLScopeError(f"{path} has format {content['format']!r}; this release reads {FORMAT}")
    if absent := [field for field in fields if field not in content]:
        raise RLScopeError(f"{path} lacks {', '.join(absent)}")
    return content


def read_summary(directory: Path) -> dict[str, Any]:
    return _read_versioned(Path(directory) / SUMMARY, _SUMMARY_FIELDS)


def repetition_directory(directory: Path, number: int) -> Path:
    return Path(directory) / f"{_REPETITION}{number:02}"


def repetition_directories(directory: Path) -> list[Path]:
    found = (summary.parent for summary in Path(directory).glob(f"{_REPETITION}*/{SUMMARY}"))
    return sorted(found, key=lambda path: (len(path.name), path.name))


def trace_files(directory: Path) -> list[Path]:
    return sorted((directory / TRACE_DIRECTORY).glob("*.rlst"))


def refusals(directory: Path) -> list[str]:
    """Why some interpreters could not start the tracer."""
    files = (directory / TRACE_DIRECTORY).glob("*.refused")
    return sorted(
        {path.read_text(errors="replace") or "a Python could not write its trace" for path in files}
    )


def read_traces(directory: Path) -> tuple[list["Trace"], list[str]]:
    """The readable traces, and what is wrong with the others."""
    from rlscope.trace.reader import DamagedTrace, read_trace

    traces, missing, paths = [], refusals(directory), trace_files(directory)
    if len(paths) > MOST_TRACES:
        raise RLScopeError(
            f"{directory} holds {len(paths):,} traces; at most {MOST_TRACES:,} processes are analysed"
        )
    for path in paths:
        try:
            traces.append(read_trace(path))
        except DamagedTrace as damage:
            missing.append(str(damage))
    if not traces:
        raise RLScopeError(missing[0] if missing else f"{directory} holds no trace; record one with rls-prof")
    return traces, missing


def wanted_directory(directory: Path) -> Path | None:
    """Where the script asked for its results to go, if it did."""
    from rlscope.analysis.summary import find_main

    wanted = find_main(read_traces(directory)[0]).notes.get("wanted_directory")
    return Path(wanted) if wanted else None


def rebuild(directory: Path, figure: bool = True) -> dict[str, Any]:
    """Write the summary of one run, or of each repetition and their mean, and return it."""
    from rlscope.analysis.gpu_summary import add_mean_gpu
    from rlscope.analysis.mean import mean_of
    from rlscope.cuda_calibration import read_costs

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
    elif directory.resolve().name.startswith(_REPETITION):
        cell = directory / ".."
        summary = _rebuild_run(directory, _check_of(cell / CHECK_DIRECTORY), read_costs(cell))
    else:
        summary = _rebuild_run(directory, None, None)
    if figure:
        draw_figure(directory, summary)
    return summary


def import_trace(source: Path, directory: Path, replace: bool = False, figure: bool = True) -> dict[str, Any]:
    """Make a run of a Kineto trace. Old results stay as they are until the new ones are complete."""
    from rlscope.analysis.overlap_imported import summarize_imported
    from rlscope.trace import kineto, kineto_store

    _require_room(source, directory, replace)
    trace = kineto.read_kineto(source)
    summary = summarize_imported(trace)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".import-", dir=directory) as name:
            draft = Path(name)
            (draft / TRACE_DIRECTORY).mkdir()
            kineto_store.save(trace, draft / IMPORTED)
            write_json(draft / RUN, {"format": FORMAT, "imported_from": source.name, "hardware": None})
            write_json(draft / SUMMARY, summary)
            _require_room(source, directory, replace)
            for part in RUN_FILES:
                if os.path.lexists(directory / part):
                    (directory / part).rename(draft / f"old-{part}")
                if (draft / part).exists():
                    (draft / part).rename(directory / part)
    except OSError as error:
        raise RLScopeError(f"cannot write to the directory {directory}: {error.strerror}") from error
    if figure:
        draw_figure(directory, summary)
    return summary


def _require_room(source: Path, directory: Path, replace: bool) -> None:
    old = [directory / name for name in RUN_FILES if os.path.lexists(directory / name)]
    if os.path.isfile(directory):
        raise RLScopeError(f"cannot write to the directory {directory}: it is a file")
    if repetition_directories(directory):
        raise RLScopeError(f"{directory} holds repetitions; choose another directory")
    if any(source.resolve().is_relative_to(path.resolve()) for path in old):
        raise RLScopeError(f"the results would overwrite {source}; choose another directory")
    if old and not replace:
        raise RLScopeError(f"{directory} already holds results; add --replace, or choose another")


def _has_traces(directory: Path) -> bool:
    return bool(trace_files(directory)) or (directory / IMPORTED).exists()


def draw_figure(directory: Path, summary: dict[str, Any]) -> None:
    from rlscope.report.breakdown import draw
    from rlscope.report.terminal import label_of

    draw({label_of(summary): summary}, directory / FIGURE)


def _check_of(directory: Path) -> dict[str, Any] | None:
    from rlscope.analysis.check import evaluate
    from rlscope.analysis.summary import find_main

    if not (directory / CHECK).exists():
        return None
    if trace_files(directory):
        write_json(directory / CHECK, evaluate(find_main(read_traces(directory)[0])))
    return _read_versioned(directory / CHECK, ("cost_scale",))


def _rebuild_run(directory: Path, check: dict[str, Any] | None, costs: "CudaCosts | None") -> dict[str, Any]:
    from rlscope.analysis.check import evaluate
    from rlscope.analysis.gpu_summary import add_gpu
    from rlscope.analysis.summary import find_main, summarize
    from rlscope.trace.gpu import read_gpu_run

    if (directory / IMPORTED).exists():
        return _rebuild_imported(directory)
    traces, missing = read_traces(directory)
    run = _read_versioned(directory / RUN, ("hardware",)) if (directory / RUN).exists() else {}
    summary = summarize(traces, check, missing)
    summary |= {name: run.get(name) for name in ("hardware", "workload")}
    add_gpu(summary, traces, read_gpu_run(directory / TRACE_DIRECTORY, run.get("gpu_absence")), costs)
    counter_results.write_csv(directory, summary["gpu_hw"])
    if run.get("check"):
        write_json(directory / CHECK, evaluate(find_main(traces)))
        summary["complete"] = False
        summary["warnings"].append("tracing was off half the time, for the check: the breakdown is not valid")
    write_json(directory / SUMMARY, summary)
    return summary


def _pooled_counters(directory: Path) -> dict[str, Any] | None:
    from rlscope.analysis.counters import pooled

    runs = [counter_results.run_directory(directory, n) for n in counter_results.finished_runs(directory)]
    summaries = [_rebuild_run(run, None, None) if _has_traces(run) else read_summary(run) for run in runs]
    return pooled([summary["gpu_hw"] for summary in summaries if summary.get("gpu_hw")])


def _rebuild_imported(directory: Path) -> dict[str, Any]:
    from rlscope.analysis.overlap_imported import summarize_imported
    from rlscope.trace import kineto_store

    summary = summarize_imported(kineto_store.load(directory / IMPORTED))
    write_json(directory / SUMMARY, summary)
    return summary
