"""From the directories that the user names to configurations. Reads nothing but summaries."""

import json
import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from rlscope.analysis.configurations import Configuration, Summary, in_figure_order, in_operation
from rlscope.analysis.differences import differences
from rlscope.analysis.hardware import pooling_warning
from rlscope.errors import RLScopeError
from rlscope.results import SUMMARY, read_summary
from rlscope.tracer.counters import COUNTS, WEIGHTS

Warn = Callable[[str], None]

MOST_DIRECTORIES = 100_000
_CHECK = "config_calibration_"
_NOT_RESULTS = (".", _CHECK, "failed_attempt", "superseded")
_REPETITION = re.compile(r"config_\w+_repetition_(\d+)")
_NAME_A_WORKLOAD = {"process", "instrumented", "algo", "algorithm", "env", "env_id", "framework_label"}
_TEXT = (str,)
_NUMBER = (int, float)
_NULL = (type(None),)
_SUMMARY_FIELDS = {
    "complete": (bool,),
    "instrumented": (bool,),
    "wall_sec": _NUMBER,
    "overhead_sec": _NUMBER,
    "progress_fraction": _NUMBER + _NULL,
    "env_steps": _NUMBER + _NULL,
    "passes": _NUMBER + _NULL,
    "metadata": (dict,),
    "hardware": (dict, *_NULL),
    "breakdown": (list,),
}
_ROW_FIELDS = {
    **dict.fromkeys(("process", "role", "phase", "operation", "stage", "category"), _TEXT),
    **dict.fromkeys(("seconds", "uncorrected_seconds", "calls"), _NUMBER),
    "resource": _TEXT + _NULL,
}
_COUNTER_FIELDS = {"not_measured": _TEXT + _NULL, **dict.fromkeys(("warnings", "chips", "ranges"), (list,))}
_RANGE_FIELDS = {
    **dict.fromkeys(("process", "role", "phase", "stage"), _TEXT),
    "path": (list,),
    "metrics": (dict,),
}
_METRIC_FIELDS = dict.fromkeys(COUNTS, _NUMBER) | dict.fromkeys(WEIGHTS, _NUMBER + _NULL)


def load_configurations(
    directories: Sequence[Path], warn: Warn, max_repetitions: int | None = None, skip_errors: bool = False
) -> list[Configuration]:
    """Runs whose paths differ only in a `config_*_repetition_NN` are repetitions of one configuration."""
    tolerated = directories if skip_errors else ()
    if configurations := _load(directories, tolerated, warn, max_repetitions, for_figures=True):
        return configurations
    raise RLScopeError("no run is left to draw")


def find_configurations(
    directories: Sequence[Path], warn: Warn, skip_errors: bool = False
) -> list[Configuration]:
    """The same for runs, repetitions or whole studies, with the runs that no figure could show.

    What is unusable is an error if it was named, and is left out if it was only found below a directory.
    """
    found = [each for directory in directories for each in _result_directories(directory, warn)]
    problems: list[str] = []
    tolerated = set(found) - set(() if skip_errors else directories)
    configurations = _load(found, tolerated, problems.append, None, for_figures=False)
    if not configurations:
        raise RLScopeError(f"no run is usable: {problems[0].removeprefix('left out: ')}")
    for problem in problems:
        warn(problem)
    return configurations


def find_repetitions(directory: Path, warn: Warn) -> dict[Path, Summary]:
    """The runs of one workload: a run, its repetitions, or plain runs gathered in one directory."""
    found = find_configurations([directory], warn)
    runs = {
        each.paths["traced" if each.traced else "uninstrumented", number]: summary
        for each in found
        for number, summary in each.runs.items()
    }
    if len(found) == 1:
        return runs
    first, *others = runs.values()
    varying = {each.name for other in others for each in differences([first], [other])}
    if any(map(_REPETITION.search, map(str, runs))) or varying & _NAME_A_WORKLOAD:
        raise RLScopeError(
            f"{directory} holds {len(found)} configurations; name one, such as {found[0].directory}"
        )
    if varying:
        warn(f"the runs in {directory} count as repetitions, but differ in {', '.join(sorted(varying))}")
    return {run: runs[run] for run in _usable(runs, warn, for_figures=False)}


def _load(
    directories: Sequence[Path], tolerated: Collection[Path], warn: Warn, limit: int | None, for_figures: bool
) -> list[Configuration]:
    def refuse(error: RLScopeError, source: Path) -> None:
        if source not in tolerated:
            raise error
        warn(f"left out: {error}")

    runs_of: dict[Path, dict[Path, Summary]] = {}
    sources: dict[Path, Path] = {}
    for directory in directories:
        if _is_check(directory):
            warn(f"left out: {directory} is a calibration check")
            continue
        try:
            # Symbolic links stay as they are: snippets match on the path as the user knows it.
            for run in _runs_in(Path(os.path.abspath(directory))):
                summary = _checked_summary(run)
                runs_of.setdefault(_split(run)[0], {})[run] = summary
                sources[_split(run)[0]] = directory
        except RLScopeError as error:
            refuse(error, directory)
    configurations = []
    for directory, runs in runs_of.items():
        try:
            configurations.append(_configuration(directory, runs, warn, limit, for_figures))
        except RLScopeError as error:
            refuse(error, sources[directory])
    return in_figure_order(configurations)


def _result_directories(top: Path, warn: Warn) -> list[Path]:
    """The outermost directories that hold results; without any, `top`, whose reader then says why."""
    found, seen = [], set()

    def unreadable(error: OSError) -> None:
        if error.filename != str(top) or isinstance(error, PermissionError):
            warn(f"left out: cannot read {error.filename}: {error.strerror}")

    for name, children, files in os.walk(top, onerror=unreadable, followlinks=True):
        directory, real = Path(name), os.path.realpath(name)
        children[:] = sorted(child for child in children if not child.startswith(_NOT_RESULTS))
        if real in seen:
            children.clear()
        elif SUMMARY in files or _repetitions_in(directory, children):
            found.append(directory)
            children.clear()
        seen.add(real)
        if len(seen) > MOST_DIRECTORIES:
            raise RLScopeError(f"{top} holds over {MOST_DIRECTORIES:,} directories; name the results in it")
    return found or [top]


def _is_check(run: Path) -> bool:
    """A calibration run has part of the tracer switched off, so it is no breakdown of the training."""
    return run.name.startswith(_CHECK)


def _repetitions_in(directory: Path, names: Iterable[str]) -> list[Path]:
    runs = (directory / name for name in names if _REPETITION.fullmatch(name))
    return sorted(run for run in runs if not _is_check(run) and os.path.exists(run / SUMMARY))


def _runs_in(directory: Path) -> list[Path]:
    if not os.path.isdir(directory):
        hint = "; name the directory that holds it" if directory.name == SUMMARY else ""
        raise RLScopeError(f"{directory} is not a directory{hint}")
    repetitions = _repetitions_in(directory, (path.name for path in directory.glob("config_*")))
    if not repetitions and not os.path.isfile(directory / SUMMARY):
        raise RLScopeError(
            f"{directory} holds no summary.json; profile into it with rls-prof, "
            "or rebuild from its traces with rls-run --rlscope-directory"
        )
    # Beside repetitions, the summary at the top is only their mean.
    return repetitions or [directory]


def _split(run: Path) -> tuple[Path, int]:
    """A run's configuration, and its number there."""
    for index, part in reversed(list(enumerate(run.parts))):
        if match := _REPETITION.fullmatch(part):
            return Path(*run.parts[:index], *run.parts[index + 1 :]), int(match[1])
    return run, 1


def _checked_summary(run: Path) -> Summary:
    summary = read_summary(run)
    _check_fields(run, summary, _SUMMARY_FIELDS, "")
    for index, row in enumerate(summary["breakdown"]):
        _check_fields(run, row if isinstance(row, dict) else {}, _ROW_FIELDS, f"breakdown[{index}].")
    if (counters := summary.setdefault("gpu_hw", None)) is not None:
        _check_counters(run, counters if isinstance(counters, dict) else {})
    return summary


def _check_counters(run: Path, counters: dict[str, Any]) -> None:
    _check_fields(run, counters, _COUNTER_FIELDS, "gpu_hw.")
    for index, row in enumerate(counters["ranges"]):
        _check_fields(run, row if isinstance(row, dict) else {}, _RANGE_FIELDS, f"gpu_hw.ranges[{index}].")
        _check_fields(run, row["metrics"], _METRIC_FIELDS, f"gpu_hw.ranges[{index}].metrics.")
        row["path"] = list(map(str, row["path"]))


def _check_fields(run: Path, record: dict[str, Any], fields: dict[str, Any], prefix: str) -> None:
    for name, types in fields.items():
        value = record.setdefault(name, None)
        if not isinstance(value, types) or (isinstance(value, float) and not math.isfinite(value)):
            found = "is missing" if value is None else f"cannot be {json.dumps(value)[:40]}"
            raise RLScopeError(
                f"{run / 'summary.json'}: {prefix}{name} {found}; rebuild it with rls-run --rlscope-directory"
            )


def _configuration(
    directory: Path, runs: dict[Path, Summary], warn: Warn, limit: int | None, for_figures: bool
) -> Configuration:
    places: dict[tuple[str, int], Path] = {}

    def numbered(wanted: str) -> dict[int, Summary]:
        kind = {run: summary for run, summary in runs.items() if _kind(summary) == wanted}
        paths: dict[int, Path] = {}
        for run in _usable(kind, warn, for_figures):
            other = paths.setdefault(_split(run)[1], run)
            if other != run:
                raise RLScopeError(f"{other} and {run} are the same repetition; name only one kind of run")
        places.update({(wanted, number): run for number, run in paths.items()})
        return {number: runs[paths[number]] for number in sorted(paths)[:limit]}

    traced, counted = numbered("traced"), numbered("counted")
    means = {number: summary for number, summary in traced.items() if summary["gpu_hw"]}
    if not traced:
        places |= {("traced", number): places["counted", number] for number in counted}
    untraced = numbered("uninstrumented")
    configuration = Configuration(directory, traced or counted, untraced, counted or means, places)
    if for_figures and not configuration.traced:
        raise RLScopeError(f"{directory} holds no traced run; an uninstrumented run has no breakdown")
    for key in ("algo", "env", "framework_label"):
        values = sorted({str(summary["metadata"].get(key)) for summary in configuration.runs.values()})
        if len(values) > 1:
            raise RLScopeError(f"the repetitions of {directory} differ in {key}: {', '.join(values)}")
    summaries = configuration.runs.values()
    if len({summary.get("workload") for summary in summaries} - {None}) > 1:
        raise RLScopeError(f"the repetitions of {directory} ran with different settings; finish their rerun")
    if len({summary.get("gpu") is None for summary in summaries}) > 1:
        raise RLScopeError(
            f"only some repetitions of {directory} measured the GPU; rerun them with --replace"
        )
    if mixed := pooling_warning(summaries):
        warn(f"{directory}: {mixed}")
    return configuration


def _kind(summary: Summary) -> str:
    # A mean carries the counters of the runs beside its repetitions.
    if summary["gpu_hw"] and not summary.get("repetitions"):
        return "counted"
    return "traced" if summary["instrumented"] else "uninstrumented"


def _usable(runs: dict[Path, Summary], warn: Warn, for_figures: bool) -> list[Path]:
    """A run that was cut short would skew the mean, so it counts only where there is nothing better."""
    flaws = {run: _flaw(summary) if for_figures else "" for run, summary in runs.items()}
    drawable = [run for run in runs if not flaws[run]]
    if runs and not drawable:
        run = next(iter(runs))
        raise RLScopeError(f"{run} {flaws[run]}")
    usable = [run for run in drawable if runs[run]["complete"]] or drawable
    for run, summary in runs.items():
        if run not in usable:
            warn(f"left out: {run} {flaws[run] or 'is incomplete'}")
        elif not summary["complete"]:
            warn(f"{run} is incomplete; using what it recorded")
    return usable


def _flaw(summary: Summary) -> str:
    if (summary["progress_fraction"] or 0) <= 0:
        return "has no whole pass in its window, so its training time cannot be extrapolated"
    if summary["instrumented"] and not any(map(in_operation, summary["breakdown"])):
        return "has no time inside an operation; mark the training loop with rlscope.prof.operation"
    return ""
