"""Runs a command as if we were not there: its streams, its signals and its way of ending are ours."""

import os
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from rlscope.errors import RLScopeError

_FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
_WITNESS_PATIENCE_SEC = 0.1


class _Witness:
    """An idle process in our group. A signal that kills it went to the whole group, the command included."""

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self._cat = subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)

    def saw(self, number: int) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._cat.wait(_WITNESS_PATIENCE_SEC)  # Some senders go through the processes one by one.
        # On a busy machine, a witness that was hit has yet to die. It can then only die, not end in order.
        self.close()
        was_hit = self._cat.returncode == -number
        self._start()
        return was_hit

    def close(self) -> None:
        self._cat.communicate()


def _has_left_our_group(child: subprocess.Popen[bytes]) -> bool:
    """As `timeout` does."""
    try:
        return os.getpgid(child.pid) != os.getpgrp()
    except ProcessLookupError:
        return False


def run_in_foreground(command: Sequence[str], environment: Mapping[str, str]) -> int:
    witness = _Witness()
    child: subprocess.Popen[bytes] | None = None
    waiting: list[int] = []

    def forward(number: int, _: object) -> None:
        """A signal that comes before the command runs, or during another's turn, waits for its own."""
        waiting.append(number)
        if child and len(waiting) == 1:
            forward_waiting(child)

    def forward_waiting(child: subprocess.Popen[bytes], came_early: bool = False) -> None:
        while waiting:
            if not witness.saw(waiting[0]) or came_early or _has_left_our_group(child):
                child.send_signal(waiting[0])
            del waiting[0]

    # A signal that nohup or a shell has set to be ignored stays so for the command.
    handlers = dict.fromkeys(_FORWARDED, forward) | {signal.SIGQUIT: lambda number, _: None}
    previous = {
        number: signal.signal(number, handler)
        for number, handler in handlers.items()
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False)
        forward_waiting(child, came_early=True)
        return child.wait()
    except OSError as error:
        raise RLScopeError(f"cannot run {command[0]}: {error.strerror}", exit_status=126) from error
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        witness.close()


def exit_like(return_code: int) -> NoReturn:
    """A shell tells death by a signal from an exit status, for example to stop a loop on Ctrl-C."""
    if return_code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -return_code != signal.SIGKILL:
            signal.signal(-return_code, signal.SIG_DFL)
        os.kill(os.getpid(), -return_code)
    sys.exit(return_code if return_code >= 0 else 128 - return_code)
