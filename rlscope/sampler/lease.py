"""One sampler per directory. It runs while its lock file exists, so stopping it signals no process.

A stored pid could go stale and name a stranger; the kernel drops a lock when its holder dies.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rlscope.errors import RLScopeError

LOCK = ".rls-util-sampler.lock"
POLL_SEC = 0.05
PATIENCE_SEC = 60


@contextmanager
def lease(directory: Path) -> Iterator[Callable[[], bool]]:
    """Yields a function that tells whether the sampler may go on."""
    path = directory / LOCK
    with path.open("ab") as file:
        if not _try_lock(file):
            raise RLScopeError(f"a sampler already writes to {directory}; --kill ends it")

        def is_held() -> bool:
            try:
                return os.path.samestat(path.stat(), os.fstat(file.fileno()))
            except OSError:
                return False

        try:
            yield is_held
        finally:
            if is_held():
                path.unlink(missing_ok=True)


def revoke(directory: Path) -> bool:
    """Waits until the directory's sampler has finished its files. False if none was running."""
    path = directory / LOCK
    try:
        with path.open("r+b") as file:
            was_running = not _try_lock(file)
            path.unlink(missing_ok=True)
            deadline = time.monotonic() + PATIENCE_SEC
            while not _try_lock(file):
                if time.monotonic() > deadline:
                    raise RLScopeError(
                        f"the sampler of {directory} is busy or suspended; it ends once it resumes", 1
                    )
                time.sleep(POLL_SEC)
            return was_running
    except FileNotFoundError:
        return False
    except OSError as error:
        raise RLScopeError(f"cannot stop the sampler of {directory}: {error.strerror}") from error


def _try_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
