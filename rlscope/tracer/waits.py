"""The standard library's calls that block, and those after which a process writes nothing more."""

import importlib

from rlscope.tracer.codes import Cue, Layer
from rlscope.tracer.memory import MemoryMap
from rlscope.tracer.patcher import Patcher

_BLOCKING = {
    "time": "sleep",
    "posix": "read readv write wait waitpid wait3 wait4 waitid system fsync",
    "select": "select epoll.poll",
    "_thread": "LockType.acquire LockType.__enter__ _ThreadHandle.join",
    "_queue": "SimpleQueue.get",
    "_multiprocessing": "SemLock.acquire SemLock.__enter__",
    "_signal": "pause sigwait sigwaitinfo sigtimedwait",
    "_socket": "socket._accept socket.connect socket.recv socket.recv_into socket.recvfrom socket.recvmsg "
    "socket.send socket.sendall socket.sendmsg",
    "_io": "FileIO.read FileIO.readall FileIO.readinto",
    "builtins": "input",
}
_ENDINGS = {"_exit": Cue.OS_EXIT, "execv": Cue.EXEC, "execve": Cue.EXEC}


def import_modules() -> None:
    """They are small, and must be mapped before the memory map is read."""
    for module in _BLOCKING:
        importlib.import_module(module)


def patch_blocking_calls(memory: MemoryMap) -> None:
    patcher = Patcher(memory, Layer.Wait)
    for module, paths in _BLOCKING.items():
        for path in paths.split():
            value: object = importlib.import_module(module)
            for part in path.split("."):
                value = getattr(value, part, None)  # not every Python has all of them
            patcher.patch(value, f"{'os' if module == 'posix' else module.lstrip('_')}.{path}")
    patcher.patch(type(importlib.import_module("select").poll()).poll, "select.poll")


def patch_endings(memory: MemoryMap) -> None:
    patcher = Patcher(memory, Layer.Python, _ENDINGS.__getitem__)
    for name in _ENDINGS:
        patcher.patch(getattr(importlib.import_module("posix"), name), name)
