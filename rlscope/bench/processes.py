"""The process table, from Linux's /proc."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    is_zombie: bool
    # With that of the children it has reaped, so that the sum over a tree does not fall when one exits.
    cpu_sec: float


def process_table() -> list[Process]:
    table = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):  # It has just exited.
            # The fields follow the program's name, which may itself hold spaces and parentheses.
            fields = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()
            cpu_sec = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
            table.append(Process(int(name), int(fields[1]), int(fields[3]), fields[0] == b"Z", cpu_sec))
    return table


def descendants(roots: Iterable[int]) -> list[Process]:
    table = process_table()
    found: list[Process] = []
    parents = set(roots)
    while generation := [process for process in table if process.parent in parents]:
        found += generation
        parents = {process.pid for process in generation}
    return found


def send(number: int, processes: Iterable[Process]) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(process.pid, number)
