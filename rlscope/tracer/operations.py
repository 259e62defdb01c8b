"""Operations by name, and the short way to annotate one."""

import functools
from _thread import RLock
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ParamSpec, TypeVar, cast, overload

from rlscope import stages
from rlscope.errors import RLScopeAPIError
from rlscope.tracer import _core, notes
from rlscope.tracer.codes import ACTIVITIES, PENDING_ACTING, PENDING_IDLE, HookKind, Mark

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

MOST_NAMES = 1000
LONGEST_NAME = 1000
SURPLUS = "(further names)"
_STAGE_CODES = {stages.SIMULATION: 0, stages.INFERENCE: 1, stages.BACKPROPAGATION: 2}
_OTHER_CODE = 3
# inspect.CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR, without importing inspect.
_SUSPENDS = 0x20 | 0x80 | 0x200

_numbers: dict[str, int] = {}
_defining = RLock()


def number_of(name: str) -> int:
    if not isinstance(name, str) or not 0 < len(name) <= LONGEST_NAME:
        raise RLScopeAPIError(
            f"an operation's name is text of 1 to {LONGEST_NAME} characters, not {name!r:.60}"
        )
    if name not in _numbers:
        if len(_numbers) >= MOST_NAMES:
            notes.warn(f"more than {MOST_NAMES} operation names: the rest are counted as {SURPLUS}")
            return _numbers[SURPLUS]
        with _defining:
            number = _core.define_operation(name.replace("\0", " ").encode(errors="replace").decode())
            _numbers.setdefault(name, number)
            _set_stage(name, stages.stage_of(name))
    return _numbers[name]


def _set_stage(name: str, stage: str) -> None:
    _core.describe_operation(_numbers[name], _STAGE_CODES.get(stage, _OTHER_CODE), _mark(name.lower(), stage))


def _mark(name: str, stage: str) -> int:
    if activity := ACTIVITIES.index(stages.activity_of(name)):
        return activity
    if stage == stages.SIMULATION and name in stages.STEPPING:
        return Mark.STEP
    if stage == stages.INFERENCE and name not in stages.AROUND_ACTING:
        return Mark.ACTION
    return Mark.UPDATE if stage == stages.BACKPROPAGATION else 0


def _assign_stage(name: str, stage: str) -> None:
    known = str(stage).capitalize()
    if known not in stages.STAGES:
        raise RLScopeAPIError(f"unknown stage {stage!r}; choose from {', '.join(stages.STAGES)}")
    if number_of(name) != _numbers[SURPLUS]:
        _set_stage(name, known)
        notes.record_for_children_too(stages={name: known})


def unmeasured(*args: Any, **kwargs: Any) -> AbstractContextManager[None]:
    return nullcontext()


def answered_from(known: dict[Any, Any], is_method: bool = False) -> Callable[[Function], Function]:
    """A known name is looked up in C, without a frame. torch.compile sees no operation at all."""

    def decorate(function: Function) -> Function:
        function._torchdynamo_inline = unmeasured  # type: ignore[attr-defined]
        return cast(Function, _core.Hook(function, HookKind.LOOK_UP, int(is_method), known))

    return decorate


class Operation(_core.Scope):
    """A context manager, and a decorator. `find` leads from the name back to this object."""

    def __init__(
        self, name: str, find: Callable[[str], AbstractContextManager[None]], is_strict: bool
    ) -> None:
        super().__init__(number_of(name), is_strict)
        self._name = name
        self._find = find

    def __call__(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        if getattr(getattr(function, "__code__", None), "co_flags", 0) & _SUSPENDS:
            raise RLScopeAPIError(
                f"{function.__name__} returns before it runs; use `with rlscope.operation(...)` inside it"
            )
        name, find = self._name, self._find

        @functools.wraps(function)
        def annotated(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            with find(name):
                return function(*args, **kwargs)

        return annotated

    def __reduce__(self) -> tuple[Any, ...]:
        return self._find, (self._name,)


_operations: dict[Any, Operation] = {}


@overload
def operation(name: str, stage: str | None = None) -> Operation: ...
@overload
def operation(name: Callable[Parameters, Result]) -> Callable[Parameters, Result]: ...
@answered_from(_operations)
def operation(name: Any, stage: str | None = None) -> Any:
    """Count a block or a function under `name`: `with operation("replay")` or `@operation("replay")`.

    `stage` places a name that is not a well-known one, which would otherwise count as Other.
    """
    try:
        return _operations[name if stage is None else (name, stage)]
    except (KeyError, TypeError):
        pass
    if callable(name):
        return operation(name.__name__, stage)(name)
    if stage is not None:
        _assign_stage(name, stage)
    created = Operation(name, operation, is_strict=False)
    if len(_operations) < 2 * MOST_NAMES:
        _operations[name if stage is None else (name, stage)] = created
    return created


# The core expects these seven first, in the order of format.h.
for _name in (*stages.NOT_OPERATIONS, PENDING_IDLE, PENDING_ACTING, "inference", "train_step", SURPLUS):
    number_of(_name)
