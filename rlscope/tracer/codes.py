"""The numbers that the C core's enumerations use."""

from enum import IntEnum

from rlscope import stages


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
    PLAIN = 4
    LAYER = 5
    LOOK_UP = 6
    ACTIVITY = 7


class Mark(IntEnum):
    """What the opening of an operation says. The numbers below these are those of `ACTIVITIES`."""

    STEP = 4
    ACTION = 5
    UPDATE = 6


ACTIVITIES = (stages.TRAINING, stages.WARM_UP, stages.EVALUATION, stages.COMPILATION)
PENDING_IDLE = "(pending: idle)"
PENDING_ACTING = "(pending: acting)"
