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


def _new_witness() -> subprocess.Popen[bytes]:
    """An idle process in our group. A signal that kills it went to the whole group, the command included."""
    return subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)


def _has_left_our_group(child: subprocess.Popen[bytes]) -> bool:
    """As `timeout` does."""
    try:
        return os.getpgid(child.pid) != os.getpgrp()
    except ProcessLookupError:
        return False


def run_in_foreground(command: Sequence[str], environment: Mapping[str, str]) -> int:
    witness = _new_witness()
    child: subprocess.Popen[bytes] | None = None

    def forward(number: int, _: object) -> None:
        nonlocal witness
        if child is None:
            raise KeyboardInterrupt
        with suppress(subprocess.TimeoutExpired):
            witness.wait(_WITNESS_PATIENCE_SEC)
        if witness.returncode != -number or _has_left_our_group(child):
            child.send_signal(number)
        if witness.returncode is not None:
            witness.communicate()
            witness = _new_witness()

    # A signal that nohup or a shell has set to be ignored stays so for the command.
    handlers = dict.fromkeys(_FORWARDED, forward) | {signal.SIGQUIT: lambda number, _: None}
    previous = {
        number: signal.signal(number, handler)
        for number, handler in handlers.items()
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False)
        return child.wait()
    except OSError as error:
        raise RLScopeError(f"cannot run {command[0]}: {error.strerror}", exit_status=126) from error
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        witness.communicate()


def exit_like(return_code: int) -> NoReturn:
    """A shell tells death by a signal from an exit status, for example to stop a loop on Ctrl-C."""
    if return_code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -return_code != signal.SIGKILL:
            signal.signal(-return_code, signal.SIG_DFL)
        os.kill(os.getpid(), -return_code)
    sys.exit(return_code if return_code >= 0 else 128 - return_code)
