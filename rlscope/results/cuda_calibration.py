"""The two CUDA calibration files of a directory of repetitions, and the baseline runs behind them.

CUPTI slows a process down for as long as it is loaded, so each baseline is a process of its own.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlscope import results
from rlscope.errors import RLScopeError
from rlscope.tracer.settings import TRACE_DIRECTORY

if TYPE_CHECKING:
    from rlscope.analysis.cuda_costs import CudaCosts
    from rlscope.trace.gpu import GpuTrace

CUPTI_FILE = "cupti_overhead/cupti_overhead.json"
INTERCEPTION_FILE = "LD_PRELOAD_overhead/LD_PRELOAD_overhead.json"
FILES = (CUPTI_FILE, INTERCEPTION_FILE)
CALLS_ONLY, NO_CUPTI = "no_gpu_activities", "no_cupti"
# The option of rls-prof that makes each baseline.
BASELINES = {CALLS_ONLY: "--no-cuda-activities", NO_CUPTI: "--rlscope-disable-tfprof"}


def baseline_directory(directory: Path, baseline: str, number: int) -> Path:
    return directory / f"config_calibration_{baseline}_repetition_{number:02}"


def finished_baselines(directory: Path, baseline: str) -> list[int]:
    summaries = directory.glob(f"config_calibration_{baseline}_repetition_*/{results.SUMMARY}")
    numbers = (path.parent.name.rpartition("_")[2] for path in summaries)
    return sorted(int(number) for number in numbers if number.isdecimal())


def write_files(directory: Path) -> None:
    """Without baselines the files say that nothing was measured. They outlive deleted traces."""
    from rlscope.analysis import cuda_costs

    numbers = finished_baselines(directory, CALLS_ONLY)
    differences = [found for number in numbers if (found := _cupti_ns(directory, number))]
    deltas = [delta for number in numbers if (delta := _interception_ns(directory, number)) is not None]
    contents = cuda_costs.cupti_file(differences), cuda_costs.interception_file(deltas)
    for name, content in zip(FILES, contents, strict=True):
        if content["measured"] or not numbers or not (directory / name).exists():
            (directory / name).parent.mkdir(exist_ok=True)
            results.write_json(directory / name, content)


def read_costs(directory: Path) -> "CudaCosts | None":
    from rlscope.analysis.cuda_costs import costs_in

    try:
        return costs_in(*(_read(directory / name) for name in FILES))
    except (KeyError, TypeError, ValueError) as error:
        files = " or ".join(str(directory / name) for name in FILES)
        raise RLScopeError(f"{files} lacks a valid mean; rewrite both with --re-calibrate") from error


def _read(path: Path) -> dict[str, Any]:
    from rlscope.analysis.cuda_costs import FORMAT

    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise RLScopeError(f"cannot read {path}: {error}") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise RLScopeError(f"{path} is not a calibration file of format {FORMAT}")
    return content


def _gpu_traces(run: Path) -> list["GpuTrace"]:
    from rlscope.trace.gpu import read_gpu_run

    return read_gpu_run(run / TRACE_DIRECTORY).traces


def _cupti_ns(directory: Path, number: int) -> dict[str, float]:
    from rlscope.analysis.cuda_costs import difference_of_averages, summed_totals

    runs = results.repetition_directory(directory, number), baseline_directory(directory, CALLS_ONLY, number)
    return difference_of_averages(*(summed_totals(_gpu_traces(run)) for run in runs))


def _interception_ns(directory: Path, number: int) -> float | None:
    from rlscope.analysis.cuda_costs import delta_per_call

    intercepted, bare = (baseline_directory(directory, name, number) for name in (CALLS_ONLY, NO_CUPTI))
    if not (bare / results.SUMMARY).exists() or not (calls := _calls_in_window(intercepted)):
        return None
    return delta_per_call(results.read_summary(intercepted), results.read_summary(bare), calls)


def _calls_in_window(run: Path) -> int:
    """The main process's. Interception ends with the timeline's budget, so these are all that cost time."""
    from rlscope.analysis.gpu_intervals import contains
    from rlscope.analysis.summary import find_main
    from rlscope.analysis.timeline import Clock

    if not results.trace_files(run):
        return 0
    main = find_main(results.read_traces(run)[0])
    own = (trace for trace in _gpu_traces(run) if trace.pid == main.pid)
    return sum(int(contains(Clock(main).window, trace.calls["start_ns"]).sum()) for trace in own)
