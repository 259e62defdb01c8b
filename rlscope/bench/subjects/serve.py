"""The timed side of `rlscope.bench.turns`: run one block of work for each line on standard input."""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

# Libraries print to standard output too.
REPLY = "@reply "
BETWEEN_TURNS = "between_turns"

Block = Callable[[], Mapping[str, float] | None]
"""It may return the seconds of its own parts."""


def serve(block: Block, warm_up: int, profiler: AbstractContextManager[Any] | None = None) -> None:
    """Under rls-prof the window holds just the timed blocks, and the operation between them."""
    with profiler or nullcontext():
        for _ in range(warm_up):
            block()
        # Cores differ in speed, so all the processes that take turns use the same one.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        window, between_turns = _annotations()
        with window:
            timed_blocks(block, between_turns)
    _reply({"peak_mb": _peak_mb()})


def _annotations() -> tuple[AbstractContextManager[Any], AbstractContextManager[Any]]:
    if "rlscope.tracer" not in sys.modules:  # A bare process must not pay for importing it.
        return nullcontext(), nullcontext()
    import rlscope.api as rlscope

    rlscope.logger.disabled = True
    rlscope.handle_rlscope_args(directory=os.curdir)
    return rlscope.prof.profile("subject"), rlscope.operation(BETWEEN_TURNS)


def timed_blocks(block: Block, between_turns: AbstractContextManager[Any]) -> None:
    seconds: dict[str, float] = {}
    while True:
        with between_turns:
            _reply(seconds)
            if not sys.stdin.readline():
                return
        began = time.perf_counter()
        parts = block()
        seconds = {"total": time.perf_counter() - began, **(parts or {})}


def _reply(values: Mapping[str, float]) -> None:
    print(REPLY + json.dumps(values), flush=True)


def _peak_mb() -> float:
    """getrusage would not do: its peak includes the parent's memory at the fork."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
