"""A job's state on disk: its log says whether it finished, and with which settings.

A rerun is a transaction. The finished result waits in a hidden directory, and comes back unless the rerun
finishes too. Each step is a rename, ordered so that `settle` can complete it after a kill at any point.
"""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rlscope.errors import RLScopeError

DONE = "IML BENCH DONE"
FORMAT = 1
FAILED_OUTPUTS = "failed_attempt"
_HEADER = re.compile(rb"# rlscope job, format (\d+), settings (\w+)")
_TRAILER = re.compile(rb"# finished in ([\d.]+) s\s+" + DONE.encode() + rb"\s*\Z")
_TAIL_BYTES = 256


class Record(NamedTuple):
    """A finished job. A log that another tool wrote has neither field."""

    settings: str | None
    seconds: float | None


class Ledger:
    def __init__(self, logfile: Path, outputs: Sequence[str]) -> None:
        self.logfile = logfile
        self.outputs = [logfile.parent / name for name in outputs]
        self.lock = logfile.with_name(f".{logfile.name}.lock")
        self._kept = logfile.with_name(f".{logfile.name}.kept")
        self._discarded = logfile.with_name(f".{logfile.name}.discarded")

    def record(self) -> Record | None:
        try:
            log = self.logfile.open("rb")
        except (FileNotFoundError, NotADirectoryError):
            return None
        with log:
            header = _HEADER.match(log.readline(_TAIL_BYTES))
            if not header:
                log.seek(0)
                return Record(None, None) if any(DONE.encode() in line for line in log) else None
            if int(header[1]) != FORMAT:
                raise RLScopeError(f"{self.logfile} has format {int(header[1])}; upgrade RL-Scope to read it")
            # Only the end counts: a job that failed may well have printed the marker itself.
            log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
            trailer = _TRAILER.search(log.read())
        return Record(header[2].decode(), float(trailer[1])) if trailer else None

    def is_settled(self) -> bool:
        return not self._kept.exists()

    def holds_foreign_results(self) -> bool:
        """Outputs that neither a finished job nor a failed attempt of ours left here."""
        if not any(map(os.path.lexists, self.outputs)) or self.record():
            return False
        with contextlib.suppress(FileNotFoundError), self.logfile.open("rb") as log:
            return not _HEADER.match(log.readline(_TAIL_BYTES))
        return True

    def begin(self, settings: str, description: str) -> None:
        """Clear the way for an attempt, and start its log. The caller holds `lock`."""
        if self.record() or self.holds_foreign_results():
            self._kept.mkdir()
            # The log moves last: while it is in `_kept`, whatever is in place belongs to the new attempt.
            self.logfile.open("a").close()
            for path in filter(os.path.lexists, [*self.outputs, self.logfile]):
                path.rename(self._kept / path.name)
        else:
            self._clear_attempt()
        self.logfile.write_text(f"# rlscope job, format {FORMAT}, settings {settings}\n# {description}\n")

    def end(self, seconds: float, failure: str | None) -> Path:
        """Close the attempt's log, and return where it now is."""
        trailer = f"# failed: {failure}" if failure else f"# finished in {seconds:.2f} s\n{DONE}"
        with self.logfile.open("a") as log:
            log.write(f"\n{trailer}\n")
        if failure:
            self._set_outputs_aside()
        return self.settle()

    def settle(self) -> Path:
        """Commit or undo a rerun, if one is open. Returns the latest attempt's log."""
        latest = self.logfile
        kept_log = self._kept / self.logfile.name
        if kept_log.exists() and self.record():
            _remove(self._discarded)
            self._kept.rename(self._discarded)
        elif kept_log.exists():
            latest = self._clear_attempt()
            kept_log.rename(self.logfile)
        if self._kept.exists():
            for path in list(self._kept.iterdir()):
                path.rename(self.logfile.parent / path.name)
            self._kept.rmdir()
            # An empty log only stood in for the one that foreign results lack.
            if self.logfile.exists() and not self.logfile.stat().st_size:
                self.logfile.unlink()
        _remove(self._discarded)
        return latest

    def _set_outputs_aside(self) -> None:
        """A failed attempt's partial results help to find the cause, but no mean or figure may find them."""
        if written := list(filter(os.path.lexists, self.outputs)):
            partial = self.logfile.with_name(FAILED_OUTPUTS)
            _remove(partial)
            partial.mkdir()
            for path in written:
                path.rename(partial / path.name)

    def _clear_attempt(self) -> Path:
        self._set_outputs_aside()
        stem, suffix = self.logfile.stem, self.logfile.suffix
        names = (self.logfile.with_name(f"{stem}.failed_{number}{suffix}") for number in itertools.count(1))
        archive = next(path for path in names if not path.exists())
        if self.logfile.exists():
            self.logfile.rename(archive)
        return archive


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
