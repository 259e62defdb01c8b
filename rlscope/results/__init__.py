"""Result directories: their layout, and reading what they hold. Reading a summary imports nothing heavy."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlscope.errors import RLScopeError
from rlscope.files import replace_file
from rlscope.results import counter_files
from rlscope.tracer.settings import TRACE_DIRECTORY

if TYPE_CHECKING:
    from rlscope.trace.reader import Trace

FORMAT = 1
RUN, SUMMARY, CHECK, FIGURE = "run.json", "summary.json", "check.json", "breakdown.png"
RUN_FILES = (TRACE_DIRECTORY, RUN, SUMMARY, CHECK, FIGURE, counter_files.CSV)
CHECK_DIRECTORY = "config_calibration_check"
MOST_TRACES = 10_000
IMPORTED = Path(TRACE_DIRECTORY, "imported.npz")
REPETITION_PREFIX = "config_time_breakdown_repetition_"
_SUMMARY_FIELDS = ("wall_sec", "overhead_sec", "env_steps", "breakdown", "complete", "warnings")


def write_json(path: Path, value: Any) -> None:
    replace_file(path, (json.dumps(value, indent=1, allow_nan=False) + "\n").encode())


def read_versioned(path: Path, fields: tuple[str, ...]) -> dict[str, Any]:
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
    return read_versioned(Path(directory) / SUMMARY, _SUMMARY_FIELDS)


def repetition_directory(directory: Path, number: int) -> Path:
    return Path(directory) / f"{REPETITION_PREFIX}{number:02}"


def repetition_directories(directory: Path) -> list[Path]:
    found = (summary.parent for summary in Path(directory).glob(f"{REPETITION_PREFIX}*/{SUMMARY}"))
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
