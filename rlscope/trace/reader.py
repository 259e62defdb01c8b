"""Reads one process's trace, whole or cut short."""

import json
import mmap
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rlscope.errors import RLScopeError
from rlscope.stages import DEFAULT_PHASE
from rlscope.trace import layout
from rlscope.trace.layout import Ending, Record
from rlscope.tracer.notes import merge

_RECORD_HEAD = struct.Struct("<II")


class DamagedTrace(RLScopeError):
    """One unreadable trace need not spoil the others of its run."""


@dataclass
class Trace:
    header: Any
    sites: np.ndarray
    """Exact totals. A call that was running when the process was killed is included."""
    notes: dict[str, Any] = field(default_factory=dict)
    operation_names: dict[int, str] = field(default_factory=dict)
    callable_names: dict[int, str] = field(default_factory=dict)
    buckets: list[tuple[Any, np.ndarray]] = field(default_factory=list)
    events: list[np.ndarray] = field(default_factory=list)
    """Chunks that stay on disk until they are used."""
    check_blocks: list[np.ndarray] = field(default_factory=list)
    is_truncated: bool = False

    @property
    def pid(self) -> int:
        return int(self.header["pid"])

    @property
    def ending(self) -> Ending:
        return Ending(self.header["ending"])

    @property
    def last_beat(self) -> Any:
        return self.header["beats"][self.header["latest_beat"]]

    @property
    def seconds_per_tick(self) -> float:
        start, end = self.header["start"], self.last_beat
        elapsed_ns = int(end["monotonic_ns"]) - int(start["monotonic_ns"])
        return elapsed_ns / 1e9 / max(int(end["ticks"]) - int(start["ticks"]), 1)

    def phase_name(self, phase: int) -> str:
        return str(self.notes.get("phases", {}).get(str(phase), {}).get("name", DEFAULT_PHASE))

    @property
    def window_phases(self) -> list[int]:
        """Those of the `profile` block. Empty if the process has none."""
        declared = {
            int(number) for number, phase in self.notes.get("phases", {}).items() if phase["in_window"]
        }
        return sorted(declared & set(self.sites["phase"].tolist()))

    def in_window(self, phases: np.ndarray) -> np.ndarray:
        window = self.window_phases
        return np.isin(phases, window) if window else np.ones(len(phases), bool)


def read_trace(path: Path) -> Trace:
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return _parse(path, content)
    except OSError as error:
        raise DamagedTrace(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, IndexError, AttributeError, struct.error) as error:
        raise DamagedTrace(f"{path} is damaged or cut short") from error


def _parse(path: Path, content: mmap.mmap) -> Trace:
    header = np.frombuffer(content, layout.HEADER, 1).copy()[0]
    if header["magic"] != layout.MAGIC:
        raise DamagedTrace(f"{path} is not an RL-Scope trace")
    if header["version"] != layout.VERSION:
        raise RLScopeError(
            f"{path} has trace format {header['version']}; this release reads {layout.VERSION}"
        )
    trace = Trace(
        header, np.frombuffer(content, layout.SITE, header["site_count"], layout.SITES_OFFSET).copy()
    )
    if trace.ending == Ending.CUT_SHORT:
        trace.sites["ticks"][header["live_site"]] += max(
            int(trace.last_beat["ticks"]) - int(header["live_since"]), 0
        )
    _read_log(trace, content)
    if "cost_ticks" not in trace.notes:
        raise DamagedTrace(f"{path} is damaged or cut short")
    unflushed = int(header["event_count"]) - layout.BUFFERED_EVENTS * len(trace.events)
    if 0 <= unflushed <= layout.BUFFERED_EVENTS:
        trace.events.append(np.frombuffer(content, layout.EVENT, unflushed, layout.EVENTS_OFFSET))
    named = np.isin(trace.sites["operation"], list(trace.operation_names))
    trace.is_truncated |= unflushed > layout.BUFFERED_EVENTS or not named.all()
    return trace


def _read_log(trace: Trace, content: mmap.mmap) -> None:
    position = layout.LOG_OFFSET
    while position + _RECORD_HEAD.size <= len(content):
        kind, size = _RECORD_HEAD.unpack_from(content, position)
        start = position + _RECORD_HEAD.size
        position = start + size
        if position <= len(content):
            _read_record(trace, kind, memoryview(content)[start:position])
    trace.is_truncated = position != len(content)


def _read_record(trace: Trace, kind: int, body: memoryview) -> None:
    """A kind that we do not know is skipped, so format 1 can gain some."""
    if kind == Record.NOTE:
        merge(trace.notes, json.loads(bytes(body)))
    elif kind in (Record.OPERATION_NAME, Record.CALLABLE_NAME):
        names = trace.operation_names if kind == Record.OPERATION_NAME else trace.callable_names
        names[int.from_bytes(body[:2], "little")] = str(body[2:], "utf-8", "replace")
    elif kind == Record.BUCKET:
        head = np.frombuffer(body, layout.BUCKET_HEAD, 1)[0]
        trace.buckets.append((head, np.frombuffer(body[layout.BUCKET_HEAD.itemsize :], layout.BUCKET_ROW)))
    elif kind == Record.EVENTS:
        trace.events.append(np.frombuffer(body, layout.EVENT))
    elif kind == Record.CHECK_BLOCKS:
        trace.check_blocks.append(np.frombuffer(body, layout.CHECK_BLOCK))
