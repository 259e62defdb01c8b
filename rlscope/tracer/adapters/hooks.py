"""Hooks functions, and the methods of a class and of all its subclasses, present and future."""

from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from rlscope.stages import OUTSIDE_OPERATIONS
from rlscope.tracer import _core
from rlscope.tracer.codes import ACTIVITIES, HookKind
from rlscope.tracer.operations import number_of
from rlscope.tracer.patcher import family


class Role(NamedTuple):
    operation: str
    kind: HookKind = HookKind.OPERATION
    observer: Callable[[Any], None] | None = None
    """Is shown the first argument, before the call and after it."""

    def hook(self, function: Any) -> _core.Hook:
        return _core.Hook(function, self.kind, number_of(self.operation), observer=self.observer)


def observed_by(observer: Callable[[Any], None]) -> Role:
    return Role(OUTSIDE_OPERATIONS, HookKind.PLAIN, observer)


def as_activity(function_name: str, activity: str) -> Callable[[ModuleType], None]:
    """An adapter for one function of a module. A release that lacks the function is left alone."""

    def adapt(module: ModuleType) -> None:
        if function := vars(module).get(function_name):
            setattr(
                module, function_name, _core.Hook(function, HookKind.ACTIVITY, ACTIVITIES.index(activity))
            )

    return adapt


_roles: dict[type, dict[str, Role]] = {}


def hook_family(base: type, **roles: Role) -> None:
    """Where families overlap, as old gym's vector and plain environments do, the later one wins."""
    _roles[base] = roles
    for member in family(base):
        hook_class(member)
    previous = vars(base).get("__init_subclass__")

    def __init_subclass__(cls: Any, **keywords: Any) -> None:
        inherited = previous.__get__(None, cls) if previous else super(base, cls).__init_subclass__  # type: ignore[arg-type]
        inherited(**keywords)
        hook_class(cls)

    base.__init_subclass__ = classmethod(__init_subclass__)  # type: ignore[assignment, method-assign]


def hook_class(cls: type) -> None:
    roles = {name: role for base in _roles if base in cls.__mro__ for name, role in _roles[base].items()}
    for name, role in roles.items():
        owner = next((ancestor for ancestor in cls.__mro__ if name in vars(ancestor)), None)
        method = vars(owner)[name] if owner else None
        if owner is cls and isinstance(method, _core.Hook):
            method = method.__wrapped__
        if owner and type(method) is FunctionType:  # the owner may be a mixin
            type.__setattr__(owner, name, role.hook(method))
