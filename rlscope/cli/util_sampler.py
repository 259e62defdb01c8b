"""rls-util-sampler: record CPU, GPU and memory use beside a training run."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from rlscope.cli.app import Version, new_app, run_app, tell
from rlscope.errors import RLScopeError
from rlscope.sampler.lease import lease, revoke
from rlscope.trace.utilization import FILE

FIGURE = "utilization.png"
SHORTEST_SEC, LONGEST_SEC = 0.1, 86400
PERIOD_SEC, SYNC_SEC = 0.5, 10
_SAMPLE, _DUMP = "--rlscope-util-sample-frequency-sec", "--rlscope-util-dump-frequency-sec"
_ACCEPTED = ("--debug", "--rlscope-debug", "--pdb", "--debug-single-thread", "--skip-error")
_EPILOG = """\b
Example:
  rls-prof python train.py --rlscope-directory results &
  rls-util-sampler --rlscope-directory results --rlscope-root-pid $!
"""

app = new_app()


@app.command(epilog=_EPILOG)
def sample(
    directory: Annotated[Path, typer.Option("--rlscope-directory", metavar="D", help="Where the files go.")],
    root_pid: Annotated[
        int | None,
        typer.Option(
            "--rlscope-root-pid",
            metavar="PID",
            min=1,
            max=2**31 - 1,
            help="Also sample this process and its children, and end when it does.",
        ),
    ] = None,
    period_sec: Annotated[float, typer.Option(_SAMPLE, metavar="SEC", help="Between samples.")] = PERIOD_SEC,
    sync_sec: Annotated[
        float, typer.Option(_DUMP, metavar="SEC", help="Between syncs to the disk.")
    ] = SYNC_SEC,
    kill: Annotated[bool, typer.Option("--kill", help="End this directory's sampler.")] = False,
    re_plot: Annotated[bool, typer.Option("--re-plot", help="Only draw the figure again.")] = False,
    skip_plot: Annotated[bool, typer.Option("--rlscope-skip-plot", help="Only record.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the directory's samples.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")] = False,
    accepted: Annotated[bool, typer.Option(*_ACCEPTED, hidden=True)] = False,
    verbosity: Annotated[str, typer.Option(hidden=True)] = "",
    version: Version = False,
) -> None:
    """Sample CPU, GPU and memory use, and draw it beside the time in which kernels really ran."""
    for flag, seconds in ((_SAMPLE, period_sec), (_DUMP, sync_sec)):
        if not SHORTEST_SEC <= seconds <= LONGEST_SEC:
            raise RLScopeError(f"{flag} takes a number from {SHORTEST_SEC} to {LONGEST_SEC}, not {seconds:g}")
    if dry_run:
        print(f"Would {'end the sampler of' if kill else 'draw' if re_plot else 'sample into'} {directory}")
        return
    if kill:
        tell(
            f"Ended the sampler of {directory}" if revoke(directory) else f"No sampler writes to {directory}"
        )
    if re_plot:
        _report(directory)
    if not (kill or re_plot):
        _record(directory, root_pid, period_sec, sync_sec, replace, skip_plot, _set_by_signals())


@contextmanager
def sampling_beside(directory: Path, replace: bool, skip_plot: bool) -> Iterator[None]:
    """Samples this process and its children during the block, which goes on even if sampling fails."""
    stop = threading.Event()

    def record_or_tell() -> None:
        try:
            _record(directory, os.getpid(), PERIOD_SEC, SYNC_SEC, replace, skip_plot, stop)
        except RLScopeError as error:
            tell(f"rls-prof: utilization is not sampled: {error}")

    sampler = threading.Thread(target=record_or_tell)
    sampler.start()
    try:
        yield
    finally:
        stop.set()
        sampler.join()


def _set_by_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda *_: stop.set())
    return stop


def _record(
    directory: Path,
    root_pid: int | None,
    period_sec: float,
    sync_sec: float,
    replace: bool,
    skip_plot: bool,
    stop: threading.Event,
) -> None:
    from rlscope.sampler.probes import ProcessTree
    from rlscope.sampler.recorder import record

    tree = ProcessTree(root_pid) if root_pid else None
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with lease(directory) as is_held:
            if os.path.lexists(directory / FILE) and not replace:
                raise RLScopeError(f"{directory} already holds samples; add --replace, or choose another")
            for name in (FILE, FIGURE):
                (directory / name).unlink(missing_ok=True)
            record(directory / FILE, tree, period_sec, sync_sec, lambda: is_held() and not stop.is_set())
            if not skip_plot:
                _report(directory)
    except OSError as error:
        cause = "it is a file" if os.path.isfile(directory) else error.strerror
        raise RLScopeError(f"cannot write to the directory {directory}: {cause}") from error


def _report(directory: Path) -> None:
    from rlscope.report.utilization import describe, draw
    from rlscope.sampler.directory import read_utilization

    if used := read_utilization(directory):
        draw(used, directory / FIGURE)
        tell(f"{describe(used)}\nThe figure is {directory / FIGURE}")
    else:
        tell(f"Sampling ended before the first sample, so there is no figure; lower {_SAMPLE}")


def main() -> None:
    run_app(app, "rls-util-sampler")


if __name__ == "__main__":
    main()
