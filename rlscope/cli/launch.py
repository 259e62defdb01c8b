"""Runs one command under the tracer, into a result directory."""

import contextlib
import itertools
import os
import platform
import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlscope import results
from rlscope.cli.foreground import run_in_foreground
from rlscope.errors import RLScopeError
from rlscope.tracer import settings
from rlscope.tracer.gpu_injection import CudaSwitches, inject

DEFAULT_PARENT = Path("rlscope-results")
_SET_ASIDE = ".replaced"


def record(
    command: Sequence[str],
    flags: settings.Flags,
    replace: bool,
    check: bool,
    cuda: CudaSwitches,
    gpu_hw: bool = False,
) -> tuple[Path, int]:
    """The directory, and the command's return code: negative for a signal."""
    _require_program(command[0])
    is_ours = "directory" not in flags
    directory = _new_directory(command) if is_ours else Path(flags["directory"])
    _claim(directory, replace)
    flags = flags | {"directory": os.path.abspath(directory)}
    environment, gpu_absence = inject(
        settings.with_tracer(os.environ, flags, check), flags, cuda, check, gpu_hw
    )
    run = {
        "format": results.FORMAT,
        "program": Path(command[0]).name,
        "check": check,
        "workload": os.environ.get("RLSCOPE_WORKLOAD"),
        "hardware": _hardware(),
        "gpu_absence": gpu_absence,
    }
    try:
        results.write_json(directory / results.RUN, run | {"exit_status": None})
        announced = (directory / results.RUN).read_bytes()
        with _sampling_if_asked(directory, flags, replace):
            status = run_in_foreground(command, environment)
    finally:
        refusals = results.refusals(directory)
        was_traced = bool(results.trace_files(directory))
        was_deleted = not (directory / settings.TRACE_DIRECTORY).exists()
        _settle(directory, was_traced, is_ours)
    if not was_traced:
        reason = refusals[0] if refusals else _no_python(command[0])
        reason = f"the program deleted {directory}" if was_deleted else reason
        raise RLScopeError(
            f"nothing was recorded: {reason}", exit_status=status if status >= 0 else 128 - status
        )
    try:
        directory = _clear_of_the_programs_files(directory, announced)
        results.write_json(directory / results.RUN, run | {"exit_status": status})
    except (RLScopeError, OSError) as error:
        raise RLScopeError(str(error), exit_status=status) from error
    return directory, status


def _clear_of_the_programs_files(directory: Path, announced: bytes) -> Path:
    """If the program wrote a file under one of our names, it keeps the name and we move to a sub-folder."""
    run_file = directory / results.RUN
    is_still_ours = run_file.is_file() and run_file.read_bytes() == announced
    ours = (settings.TRACE_DIRECTORY, *[results.RUN] * is_still_ours)
    if not any(os.path.lexists(directory / name) for name in results.RUN_FILES if name not in ours):
        return directory
    names = (f"rlscope-{number}" for number in itertools.count(1))
    folder = next(directory / name for name in names if not os.path.lexists(directory / name))
    folder.mkdir()
    for name in ours:
        (directory / name).rename(folder / name)
    return folder


def deliver(directory: Path, wanted: Path, keep_original: bool, replace: bool) -> None:
    """Bring a run to the directory that its script asked for."""
    _claim(wanted, replace)
    for name in results.RUN_FILES:
        source = directory / name
        if source.is_dir():
            drafts = shutil.ignore_patterns(f"*{settings.DRAFT_SUFFIX}")
            shutil.copytree(source, wanted / name, ignore=drafts, dirs_exist_ok=True)
        elif source.exists():
            shutil.copy2(source, wanted / name)
    _settle(wanted, was_traced=True, is_ours=False)
    if not keep_original:
        _settle(directory, was_traced=False, is_ours=True)


def _sampling_if_asked(
    directory: Path, flags: settings.Flags, replace: bool
) -> contextlib.AbstractContextManager[None]:
    if not flags.get("just_sample_util"):
        return contextlib.nullcontext()
    from rlscope.cli.util_sampler import sampling_beside

    return sampling_beside(directory, replace, bool(flags.get("skip_plot")))


def _no_python(program: str) -> str:
    return f"no Python started under {program!r}, or it ignored PYTHONPATH (as with -E, -I, -S or sudo)"


def _require_program(program: str) -> None:
    if shutil.which(program):
        return
    if os.path.isfile(program):
        cure = f"; try `rls-prof python {program}`" if program.endswith(".py") else ""
        raise RLScopeError(f"{program} is not an executable command{cure}", exit_status=126)
    raise RLScopeError(f"command not found: {program}", exit_status=127)


def _new_directory(command: Sequence[str]) -> Path:
    script = next((word for word in command if word.endswith(".py")), command[0])
    name = re.sub(r"[^\w.-]", "_", Path(script).stem)[:60] + time.strftime("-%Y%m%d-%H%M%S")
    for attempt in itertools.count(1):
        directory = DEFAULT_PARENT / (name if attempt == 1 else f"{name}-{attempt}")
        try:
            DEFAULT_PARENT.mkdir(exist_ok=True)
            directory.mkdir()
            break
        except OSError as error:
            if not directory.is_dir():
                cause = f"cannot create {directory}: {error.strerror}"
                raise RLScopeError(f"{cause}; choose another with --rlscope-directory") from error
    return directory


def _claim(directory: Path, replace: bool) -> None:
    """Old results are only set aside, until the new run has recorded something."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        old = [name for name in results.RUN_FILES if os.path.lexists(directory / name)]
        if results.repetition_directories(directory):
            raise RLScopeError(f"{directory} holds repetitions; add --rlscope-repetitions, or choose another")
        if old and not replace:
            raise RLScopeError(f"{directory} already holds results; add --replace, or choose another")
        if old:
            shutil.rmtree(directory / _SET_ASIDE, ignore_errors=True)
            (directory / _SET_ASIDE).mkdir()
        for name in old:
            (directory / name).rename(directory / _SET_ASIDE / name)
        (directory / settings.TRACE_DIRECTORY).mkdir()
    except OSError as error:
        cause = "it is a file" if directory.is_file() else error.strerror
        raise RLScopeError(f"cannot write to the directory {directory}: {cause}") from error


def _settle(directory: Path, was_traced: bool, is_ours: bool) -> None:
    if not was_traced:
        shutil.rmtree(directory / settings.TRACE_DIRECTORY, ignore_errors=True)
        for name in results.RUN_FILES:
            (directory / name).unlink(missing_ok=True)
        for old in (directory / _SET_ASIDE).glob("*"):
            old.rename(directory / old.name)
    shutil.rmtree(directory / _SET_ASIDE, ignore_errors=True)
    for created in (directory, DEFAULT_PARENT) if is_ours else ():
        if created.is_dir() and not any(created.iterdir()):
            created.rmdir()


def _hardware() -> dict[str, Any]:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        **({"gpu": models} if (models := _gpu_models()) else {}),
        "cpu": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30, 1),
        "system": f"{platform.system()} {platform.machine()}",
    }


def _gpu_models() -> str:
    """From the driver's files, since starting NVML can take seconds."""
    models = set()
    for path in Path("/proc/driver/nvidia/gpus").glob("*/information"):
        with contextlib.suppress(OSError):
            models.update(re.findall(r"^Model:\s*(.*\S)", path.read_text(), re.MULTILINE))
    return ", ".join(sorted(models))
