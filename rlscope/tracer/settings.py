"""The `--rlscope-*` flags, and how `rls-prof` hands them to the processes that it profiles."""

import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from rlscope.errors import RLScopeError

PREFIX = "--rlscope-"
VARIABLE = "RLSCOPE_SETTINGS"
DEFAULT_TIMELINE_MB = 64
TRACE_DIRECTORY = "trace"
DRAFT_SUFFIX = ".new"
NATIVE_LIBRARIES = (
    *("torch", "tensorflow", "jax", "tokenizers"),
    *("pybullet", "ale_py", "Box2D", "mujoco", "mujoco_py"),
)
_INJECTED = os.path.join(os.path.dirname(os.path.abspath(__file__)), "inject")

Flags = dict[str, Any]


class Flag(NamedTuple):
    kind: type
    help: str
    minimum: float = 0


WITHOUT_EFFECT = "Accepted for existing scripts; it has no effect."
FLAGS = {
    "directory": Flag(str, "Where the results go."),
    "max_passes": Flag(int, "Exit after this many traced passes.", minimum=1),
    "delay_passes": Flag(int, "Passes to leave out before tracing starts."),
    "trace_time_sec": Flag(float, "Exit at the first pass after this many traced seconds."),
    "timeline_mb": Flag(int, f"The event timeline's budget per process (default {DEFAULT_TIMELINE_MB})."),
    "repetitions": Flag(int, "Run this many times, and average.", minimum=1),
    "skip_plot": Flag(bool, "Draw no figure."),
    "logfile": Flag(str, "Where a queued job's output goes."),
    "algo": Flag(str, "The algorithm's name in figures."),
    "env": Flag(str, "The environment's name in figures."),
    "disable": Flag(bool, "Only time the window."),
    "disable_pyprof": Flag(bool, "Record neither operations nor native calls."),
    "disable_pyprof_annotations": Flag(bool, "Record no operations."),
    "disable_pyprof_interceptions": Flag(bool, "Record no native calls."),
    "skip_libraries": Flag(str, "Leave these libraries' native calls alone, such as torch,pybullet."),
    "just_sample_util": Flag(bool, "Only time the run, and sample utilization."),
    "debug": Flag(bool, "Show the traceback of a fault in the tracer."),
    "calibration": Flag(bool, WITHOUT_EFFECT),
    "disable_tfprof": Flag(bool, "Record nothing of the GPU."),
    "disable_gpu_hw": Flag(bool, "Cancel --gpu-hw."),
    "keep_traces": Flag(bool, WITHOUT_EFFECT),
    "skip_rm_traces": Flag(bool, WITHOUT_EFFECT),
}
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LARGEST = 1e9


def spelling(name: str) -> str:
    return PREFIX + name.replace("_", "-")


def split_flags(words: Iterable[str]) -> tuple[Flags, list[str]]:
    """Take our flags out of a command line, wherever they stand. The last of a repeated flag wins."""
    flags: Flags = {}
    others: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if not word.replace("_", "-").startswith(PREFIX):
            others.append(word)
            continue
        written, has_value, text = word.partition("=")
        name = written[len(PREFIX) :].replace("-", "_")
        if name not in FLAGS:
            raise RLScopeError(f"unknown flag {written}; choose from {', '.join(map(spelling, FLAGS))}")
        if not has_value:
            text = "true" if FLAGS[name].kind is bool else next(remaining, "")
        if not text or (not has_value and text.startswith("--")):
            raise RLScopeError(f"{written} needs a value")
        flags[name] = convert(name, text)
    return flags, others


def convert(name: str, text: str) -> Any:
    flag = FLAGS[name]
    parse: Callable[[str], Any] = _TRUTH.__getitem__ if flag.kind is bool else flag.kind
    if name == "skip_libraries" and (unknown := set(names_in(text)) - set(NATIVE_LIBRARIES)):
        raise RLScopeError(
            f"{spelling(name)}: unknown library {min(unknown)!r}; choose from {', '.join(NATIVE_LIBRARIES)}"
        )
    if flag.kind is str:
        return text
    try:
        value = parse(text.lower())
        if flag.minimum <= value <= _LARGEST:
            return value
    except (KeyError, ValueError):
        pass
    number = f"number from {flag.minimum} to {_LARGEST:,.0f}"
    expected = {bool: "true or false", int: f"a whole {number}", float: f"a {number}"}[flag.kind]
    raise RLScopeError(f"{spelling(name)} takes {expected}, not {text!r}")


def names_in(text: str) -> list[str]:
    return text.replace(",", " ").split()


def join_flags(flags: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in flags.items():
        if value is True:
            words.append(spelling(name))
        elif value is not None and value is not False:
            words += [spelling(name), str(value)]
    return words


def with_tracer(environment: Mapping[str, str], flags: Flags, check: bool) -> dict[str, str]:
    """An environment in which every Python traces itself."""
    search_path = environment.get("PYTHONPATH", "").split(os.pathsep) if environment.get("PYTHONPATH") else []
    return {
        **environment,
        "PYTHONPATH": os.pathsep.join([_INJECTED, *(entry for entry in search_path if entry != _INJECTED)]),
        VARIABLE: json.dumps({"flags": flags, "check": check}),
    }


@functools.cache  # A program may clear its environment later.
def receive() -> tuple[Flags, bool]:
    settings = json.loads(os.environ[VARIABLE])
    return settings["flags"], settings["check"]
