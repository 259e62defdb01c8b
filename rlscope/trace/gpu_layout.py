"""GPU trace format 1, as docs/gpu.md describes it. tracer/cupti/format.h is its mirror."""

from enum import IntEnum, IntFlag

import numpy as np

MAGIC = b"RLSGPUTR"
VERSION = 1
SUFFIX = ".rlsg"
API_SLOTS = 4096


class Recorded(IntFlag):
    API_TOTALS = 1
    API_CALLS = 2
    ACTIVITIES = 4


class Problem(IntEnum):
    NONE = 0
    NO_LIBRARY = 1
    WRONG_VERSION = 2
    REFUSED = 3
    WRITE_FAILED = 4


class Record(IntEnum):
    API_NAME = 1
    ACTIVITY_NAME = 2
    CALLS = 3
    ACTIVITIES = 4


def _fields(kind: str, names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names.split()]


HEADER = np.dtype(
    [
        ("magic", "S8"),
        *_fields("<u4", "version pid recorded finished cupti_version problem cupti_result callback_ns"),
        *_fields("<i8", "start_ns flushed_ns full_since_ns"),
        *_fields("<u8", "log_bytes dropped untimed unreadable_buffers"),
        ("library", "S1024"),
        ("detail", "S1024"),
    ]
)
API_TOTAL = np.dtype(_fields("<u8", "calls ns slow_calls slow_ns"))
CALL = np.dtype([*_fields("<i8", "start_ns end_ns"), *_fields("<u4", "thread correlation name outer")])
ACTIVITY = np.dtype(
    [*_fields("<i8", "start_ns end_ns"), *_fields("<u4", "correlation name stream graph device kind")]
)

TOTALS_OFFSET = 4096
LOG_OFFSET = TOTALS_OFFSET + API_SLOTS * API_TOTAL.itemsize
