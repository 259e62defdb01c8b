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
    MODULE = 3
    FORWARD = 4
    IN_PLACE = 5
    BACKWARD = 6
    RETURNS_CALLABLES = 7
    OS_EXIT = 8
    EXEC = 9


class HookKind(IntEnum):
    OPERATION = 0
    ENV_STEP = 1
    VECTOR_STEP = 2
    ACTING = 3
    LAYER = 4
    LOOK_UP = 5


PENDING_IDLE = "(pending: idle)"
PENDING_ACTING = "(pending: acting)"
