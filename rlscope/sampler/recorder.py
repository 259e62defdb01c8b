"""The sampling loop."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from rlscope.sampler.lease import POLL_SEC
from rlscope.sampler.probes import Gpus, Machine, ProcessTree
from rlscope.trace.utilization import FORMAT, KIND


def record(
    path: Path, tree: ProcessTree | None, period_sec: float, sync_sec: float, may_go_on: Callable[[], bool]
) -> None:
    """Until the root ends, or `may_go_on` is false."""

    def wait_until(moment: float) -> bool:
        while may_go_on() and (tree is None or tree.is_alive()):
            if (remaining := moment - time.monotonic()) <= 0:
                return True
            time.sleep(min(remaining, POLL_SEC))
        return False

    gpus, machine = Gpus(), Machine()
    with path.open("w", encoding="utf-8") as file:
        header = {
            "kind": KIND,
            "format": FORMAT,
            "unix_sec": time.time(),
            "monotonic_ns": time.monotonic_ns(),
            "period_sec": period_sec,
            **machine.facts,
            "tree": tree.read() if tree else None,
            "gpus": gpus.facts,
            "gpu_not_measured": gpus.not_measured,
        }
        _append(file, header)
        sampled = synced = time.monotonic()
        while wait_until(sampled + period_sec):
            sampled = time.monotonic()
            sample = {"monotonic_ns": time.monotonic_ns(), **machine.read()}
            _append(file, sample | {"tree": tree.read() if tree else None, "gpus": gpus.read()})
            if sampled - synced >= sync_sec:
                os.fsync(file.fileno())
                synced = sampled
        os.fsync(file.fileno())


def _append(file: TextIO, line: dict[str, Any]) -> None:
    """The kernel gets each line at once, so SIGKILL loses none."""
    print(json.dumps(line, separators=(",", ":")), file=file, flush=True)
