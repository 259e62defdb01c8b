"""Trace format 1, as docs/trace-format.md describes it. tracer/core/format.h is its mirror."""

from enum import IntEnum

import numpy as np

from rlscope.tracer.codes import ACTIVITIES

MAGIC = b"RLSTRACE"
VERSION = 1
MAX_SITES = 8192
BUFFERED_EVENTS = 16384
# On disk, the bits of a site's phase above these hold its activity.
PHASE_BITS = 14


class Ending(IntEnum):
    CUT_SHORT = 0
    EXIT = 1
    OS_EXIT = 2
    EXEC = 3
    TRACER_FAILED = 4


class Record(IntEnum):
    NOTE = 1
    OPERATION_NAME = 2
    CALLABLE_NAME = 3
    BUCKET = 4
    EVENTS = 5
    CHECK_BLOCKS = 6


PENDING_IDLE, PENDING_ACTING = 3, 4
SETTLE_CODES = {PENDING_IDLE: 0x4000, PENDING_ACTING: 0x5000}
MAX_OPERATIONS = 1024
EVENT_GAP, EVENT_ADVANCE_32, EVENT_ADVANCE_16 = 0xFFFD, 0xFFFE, 0xFFFF


def _fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


INSTANT = np.dtype(_fields("<u8", "ticks monotonic_ns cpu_ns"))
_STEPS, _WORK = "env_steps delegated_steps step_calls step_operations", "inference_calls backward_passes"
COUNTERS = np.dtype(_fields("<u8", f"{_STEPS} {_WORK} gradient_steps rounds"))
PROGRESS = _fields("<f8", "passes fraction timesteps total_timesteps updates")
HEADER = np.dtype(
    [
        ("magic", "S8"),
        *_fields("<u4", "version pid parent_pid ending site_count live_site live_phase latest_beat"),
        *_fields("<u8", "live_since event_count"),
        ("start", INSTANT),
        ("beats", INSTANT, 2),
        ("counters", COUNTERS, len(ACTIVITIES)),
        *PROGRESS,
        *_fields("<u8", "pace_ticks pace_samples"),
        ("exit_status", "<i4"),
    ]
)
SITE = np.dtype(
    [
        *_fields("<u2", "phase operation callable"),
        *_fields("u1", "layer aside"),
        *_fields("<u8", "ticks own_ticks intervals switches hooked calls entries"),
    ]
)
EVENT = np.dtype("<u4")
BUCKET_HEAD = np.dtype(
    [
        ("end", INSTANT),
        ("phase", "<u8"),
        ("counters", COUNTERS, len(ACTIVITIES)),
        *PROGRESS,
        ("queued_ns", "<u8"),
        *_fields("<u4", "threads cores"),
    ]
)
BUCKET_ROW = np.dtype(_fields("<u8", "site ticks own_ticks intervals switches hooked"))
CHECK_BLOCK = np.dtype([("ticks", "<u8"), *_fields("<u2", "phase operation"), ("traced", "<u4")])

EVENTS_OFFSET = 4096
SITES_OFFSET = EVENTS_OFFSET + BUFFERED_EVENTS * EVENT.itemsize
LOG_OFFSET = SITES_OFFSET + MAX_SITES * SITE.itemsize
