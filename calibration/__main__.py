"""`python -m calibration [PART...]`, which is what `make bench` runs."""

import datetime
import json
import os
import platform
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from calibration.contenders import PINS
from calibration.parts import PARTS, report
from calibration.size import BRIEF, FULL, Size
from rlscope import __version__, results
from rlscope.bench.environments import CHECKOUT
from rlscope.bench.turns import RLS_PROF
from rlscope.cli.app import new_app, run_app
from rlscope.errors import RLScopeError

FORMAT = 1
NAME = "python -m calibration"
PAGE = CHECKOUT / "docs" / "performance.md"
BEGIN, END = "<!-- begin measurements -->", "<!-- end measurements -->"

app = new_app()


@app.command(epilog=f"Parts: {', '.join(PARTS)}. Without one, all of them run.")
def bench(
    parts: Annotated[list[str] | None, typer.Argument(metavar="[PART]...", show_default=False)] = None,
    brief: Annotated[bool, typer.Option("--brief", help="A smoke test, too short to mean much.")] = False,
    saved: Annotated[
        bool, typer.Option("--saved", help="Measure nothing; report the latest results.")
    ] = False,
    write_docs: Annotated[
        bool, typer.Option("--write-docs", help="Put each part's latest results into docs/performance.md.")
    ] = False,
    directory: Annotated[Path, typer.Option(metavar="DIR", help="For the raw results.")] = Path(
        "output/bench"
    ),
) -> None:
    """Measure RL-Scope's overhead and accuracy beside other profilers. Keep the machine quiet meanwhile."""
    if unknown := [name for name in parts or () if name not in PARTS]:
        raise RLScopeError(f"unknown part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    if brief and write_docs:
        raise RLScopeError("--brief results are too rough for --write-docs")
    size = BRIEF if brief else FULL
    chosen = [name for name in PARTS if not parts or name in parts]
    if not saved:
        command = shlex.join([*NAME.split(), *(parts or ()), *(["--brief"] if brief else [])])
        _measure(chosen, size, directory, command)
    records = {name: _latest(directory, size, name) for name in chosen}
    print(report(records))
    if failed := [name for name, record in records.items() if "failure" in record]:
        raise RLScopeError(f"not measured: {', '.join(failed)}", exit_status=1)
    if write_docs:
        write_between_markers(PAGE, report({name: _latest(directory, size, name) for name in PARTS}))


def _measure(names: list[str], size: Size, directory: Path, command: str) -> None:
    """Each run has a directory of its own, and each part is saved as soon as it ends."""
    now = datetime.datetime.now(datetime.timezone.utc)
    run = directory / f"{size.name}-{now:%Y%m%d-%H%M%S-%f}"
    try:
        run.mkdir(parents=True)
    except OSError as error:
        raise RLScopeError(f"cannot create {run}: {error.strerror}") from error
    pins = [pin.replace("==", " ") for pin in PINS.read_text().split() if not pin.startswith("objprint")]
    origin = {
        "format": FORMAT,
        "command": command,
        "date": f"{now:%Y-%m-%d}",
        "hardware": _hardware(),
        "load": os.getloadavg()[0],
        "versions": [f"RL-Scope {__version__}", f"Python {platform.python_version()}", *pins],
    }
    for name in names:
        print(f"Measuring: {PARTS[name].title}", file=sys.stderr)
        began = time.monotonic()
        outcome: dict[str, Any]
        try:
            outcome = {"raw": PARTS[name].measure(size)}
        except RLScopeError as error:
            outcome = {"failure": str(error)}
        results.write_json(run / f"{name}.json", origin | {"seconds": time.monotonic() - began} | outcome)
    print(f"Raw results are in {run}", file=sys.stderr)


def _hardware() -> dict[str, Any]:
    """As every summary describes it."""
    with tempfile.TemporaryDirectory() as directory:
        idle = [sys.executable, "-c", "pass", "--rlscope-skip-plot", "--rlscope-directory", directory]
        subprocess.run([*RLS_PROF, "--quiet", *idle], check=False)
        return results.read_summary(Path(directory))["hardware"]


def _latest(directory: Path, size: Size, name: str) -> dict[str, Any]:
    path = max(directory.glob(f"{size.name}-*/{name}.json"), default=None)
    if path is None:
        raise RLScopeError(f"{directory} holds no {size.name} results of {name}; measure that part first")
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise RLScopeError(f"cannot read {path}: {error}") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise RLScopeError(f"{path} is not a benchmark result of format {FORMAT}")
    return record


def write_between_markers(page: Path, text: str, begin: str = BEGIN, end: str = END) -> None:
    before, _, rest = page.read_text().partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise RLScopeError(f"{page} lacks the lines {begin} and {end}")
    draft = page.with_name(f".{page.name}.new")
    draft.write_text(f"{before}{begin}\n\n{text}\n\n{end}{after}")
    draft.replace(page)


if __name__ == "__main__":
    # Unwinding ends the timed processes, which are in sessions of their own.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    run_app(app, NAME)
