"""Starts the tracer in a process, and follows that process through imports, forks and its exit."""

import atexit
import functools
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import rlscope
from rlscope.tracer import (
    _core,
    adapters,
    counters,
    cpython,
    dismissals,
    libraries,
    microbenchmark,
    notes,
    patcher,
    settings,
    signals,
    waits,
)
from rlscope.tracer.imports import ImportWatcher
from rlscope.tracer.memory import MemoryMap

EVENTS_PER_MB = 250_000
STORED_VARIABLES = (
    *("RANK", "LOCAL_RANK", "CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS"),
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
)
_VERSIONED = (*libraries.LIBRARIES, "numpy", "gym", "gymnasium", "stable_baselines3", "sbx")
_PASS_LIMITS = ("max_passes", "delay_passes", "trace_time_sec")
_CLOCK_SOURCE = "/sys/devices/system/clocksource/clocksource0/current_clocksource"

current: "Session | None" = None


def start() -> None:
    """Called from sitecustomize."""
    global current
    session = Session(*settings.receive())
    session.begin()
    current = session


class Session:
    def __init__(self, flags: settings.Flags, check: bool) -> None:
        self.flags = flags
        self._check = check
        disabled = any(flags.get(name) for name in ("disable", "disable_pyprof", "just_sample_util"))
        self._annotations = not (disabled or flags.get("disable_pyprof_annotations"))
        self.intercepts = not (disabled or flags.get("disable_pyprof_interceptions"))
        self._infers = self._annotations
        megabytes = 0 if disabled or check else flags.get("timeline_mb", settings.DEFAULT_TIMELINE_MB)
        self._timeline_events = megabytes * EVENTS_PER_MB
        self._use_tsc = _kernel_trusts_tsc()
        self._counters = None
        if os.environ.get(counters.VARIABLE):
            from rlscope.tracer.counters.sampler import Sampler

            self._counters = Sampler()

    def begin(self) -> None:
        _core.prepare(self, self._use_tsc)
        if not cpython.layout_holds():
            raise RuntimeError("its objects are not laid out as the tracer expects")
        waits.import_modules()
        memory = MemoryMap()
        patcher.keep_function_identity(memory)
        notes.record_for_children_too(
            program=_program(),
            versions={"python": sys.version.split()[0], "rlscope": rlscope.__version__},
            environment={name: os.environ[name] for name in STORED_VARIABLES if name in os.environ},
            annotations=self._annotations,
            interceptions=self.intercepts,
            timeline_events=self._timeline_events,
            cost_ticks=microbenchmark.measure_costs(memory, self._timeline_events),
            metadata={name: self.flags[name] for name in ("algo", "env") if name in self.flags},
            pass_limits=[name for name in _PASS_LIMITS if name in self.flags],
        )
        waits.patch_endings(memory)
        if self.intercepts:
            waits.patch_blocking_calls(memory)
        self._open_trace(is_helper=_is_multiprocessing_helper())
        self._watch_imports()
        os.register_at_fork(
            before=_core.before_fork, after_in_parent=_core.after_fork, after_in_child=self._follow_fork
        )
        atexit.register(self._note_exit)

    def _open_trace(self, **facts: bool) -> None:
        """The file gets its name once it is readable: a pool may end a worker that has only just begun."""
        name = f"{os.getpid()}-{os.urandom(4).hex()}.rlst"
        path = os.fsencode(os.path.join(self.flags["directory"], settings.TRACE_DIRECTORY, name))
        draft = path + os.fsencode(settings.DRAFT_SUFFIX)
        _core.start(draft, self._timeline_events, self._annotations, self._infers, self._check)
        notes.repeat_inherited()
        notes.record(**facts)
        _core.rename_trace(path)
        if self._counters:
            self._counters.start()

    def _watch_imports(self) -> None:
        watcher = ImportWatcher(libraries.is_patched_package, self._guarded(libraries.patch_late_extension))
        for name in _VERSIONED:
            watcher.after(name, self._guarded(_note_version))
        skipped = settings.names_in(self.flags.get("skip_libraries", ""))
        for name in settings.NATIVE_LIBRARIES if self.intercepts else ():
            watcher.after(name, _note_skipping if name in skipped else self._guarded(libraries.patch_library))
        watcher.after("multiprocessing.util", self._guarded(dismissals.watch_daemons))
        watcher.after("multiprocessing.pool", self._guarded(dismissals.watch_pools))
        for name, adapt in adapters.ADAPTERS.items() if self._infers else ():
            watcher.after(name, self._guarded(functools.partial(self._adapt, adapt)))

    def _adapt(self, adapt: Callable[[ModuleType], None], module: ModuleType) -> None:
        if self._infers:
            adapt(module)

    def compare_flags(self, scripts: settings.Flags) -> None:
        """What is recorded is settled before the script starts."""
        for name in scripts.keys() - self.flags.keys():
            if name.startswith(("disable_pyprof", "timeline", "skip_libraries")) or name in (
                "disable",
                "just_sample_util",
            ):
                notes.warn(f"{settings.spelling(name)} reached only the script; give it to rls-prof")

    def stop_inferring(self) -> None:
        self._infers = False
        _core.stop_inferring()

    def _guarded(self, work: Callable[[Any], None]) -> Callable[[Any], None]:
        """Our own work counts as overhead, and a fault in it never reaches the program."""

        def run(subject: Any) -> None:
            began = _core.ticks()
            try:
                work(subject)
            except Exception as error:
                if signals.raised_by_a_handler(error):
                    raise
                name = subject.__name__ if isinstance(subject, ModuleType) else "the program"
                notes.warn(f"{name} is traced only in part: {error!r}", data_is_missing=True)
                if self.flags.get("debug"):
                    sys.__excepthook__(type(error), error, error.__traceback__)
            _core.charge_own_work(began)

        return run

    def _follow_fork(self) -> None:
        caller = sys._getframe().f_back
        if caller and caller.f_globals.get("__name__") == "subprocess":  # an exec follows at once
            return
        signals.postpone_during(self._open_childs_trace)

    def _open_childs_trace(self) -> None:
        _core.prepare(self, self._use_tsc)
        try:
            self._open_trace(forked=True)
        except OSError as error:
            notes.say(f"process {os.getpid()} runs untraced: {error}")

    def _note_exit(self) -> None:
        if error := getattr(sys, "last_value", None):
            notes.record(exception=type(error).__name__)
        if self._counters:
            self._counters.finish()
        _core.begin_exit()
        self._guarded(adapters.torch.note_threads)(None)

    # The core calls the methods below.

    def is_foreign_thread(self) -> bool:
        """Every thread that Python's threading module starts has its frame at the bottom."""
        frame = sys._getframe()
        while frame.f_back:
            frame = frame.f_back
        return frame.f_globals.get("__name__") != "threading"

    def found_callables(self, result: object) -> None:
        self._guarded(libraries.patch_torch_operators)(result)

    def observe(self, observer: Callable[[Any], None], subject: object) -> None:
        self._guarded(observer)(subject)

    def misnested(self, name: str, innermost: str | None = None) -> None:
        if innermost:
            notes.warn(f"misnested operations: {name!r} ended while {innermost!r} was still open inside it")
        else:
            notes.warn(f"misnested operations: {name!r} ended, but was not open on that thread")

    def nested_too_deeply(self, name: str) -> None:
        notes.warn(f"operations nest more than 256 deep at {name!r}; deeper ones count as the 256th")


def _kernel_trusts_tsc() -> bool:
    try:
        with open(_CLOCK_SOURCE, "rb") as source:
            return source.read().strip() == b"tsc"
    except OSError:
        return False


def _program() -> str:
    """The script or module alone: its arguments may hold secrets."""
    if sys.argv[0] == "-m":
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m")
    return "python" if sys.argv[0] in ("", "-", "-c") else os.path.basename(sys.argv[0])


def _is_multiprocessing_helper() -> bool:
    """These outlive the program by a moment, and do none of its work."""
    helpers = tuple(f"from multiprocessing.{name} import" for name in ("resource_tracker", "forkserver"))
    return sys.argv[0] == "-c" and any(helper in sys.orig_argv[-len(sys.argv)] for helper in helpers)


def _note_skipping(module: ModuleType) -> None:
    notes.warn(f"{module.__name__} was left alone, as asked: its native time counts as Python")


def _note_version(module: ModuleType) -> None:
    if version := vars(module).get("__version__"):
        notes.record_for_children_too(versions={module.__name__: str(version)})
