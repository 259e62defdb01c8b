"""The numbers that the C core's enumerations use."""

from enum import IntEnum


class Layer(IntEnum):
    Python = 0
    Backend = 1
    Simulator = 2
    CUDA = 3
    Wait = 4


class Cue(IntEnum):
    """What a native call says about the program. core/loop.c explains how it is used."""

    NONE = 0
    NEUTRAL = 1
    INPUT = 2
    FORWARD = 3
    IN_PLACE = 4
    BACKWARD = 5
    RETURNS_CALLABLES = 6
    OS_EXIT = 7
    EXEC = 8


class HookKind(IntEnum):
    OPERATION = 0
    ENV_STEP = 1
    VECTOR_STEP = 2
    ACTING = 3
    LAYER = 4
    LOOK_UP = 5


PENDING_IDLE = "(pending: idle)"
PENDING_ACTING = "(pending: acting)"
