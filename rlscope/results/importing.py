"""Makes a result directory of a PyTorch profiler's trace."""

import os
import tempfile
from pathlib import Path
from typing import Any

from rlscope.analysis.overlap_imported import summarize_imported
from rlscope.errors import RLScopeError
from rlscope.results import FORMAT, IMPORTED, RUN, RUN_FILES, SUMMARY, repetition_directories, write_json
from rlscope.trace import kineto, kineto_store
from rlscope.tracer.settings import TRACE_DIRECTORY


def import_trace(source: Path, directory: Path, replace: bool = False) -> dict[str, Any]:
    """Make a run of a Kineto trace. Old results stay as they are until the new ones are complete."""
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
