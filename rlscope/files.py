"""Writes a file so that a reader, or a crash, sees the old content or the new, never a part."""

import contextlib
import os
from pathlib import Path

from rlscope.errors import RLScopeError


def replace_file(path: Path, content: bytes, durable: bool = False) -> None:
    """`durable` waits for the disk, for work that nothing could derive again."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise RLScopeError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
