"""JAX announces the start and the end of tracing, lowering and compiling to its monitoring listeners."""

from typing import Any

from rlscope.stages import COMPILATION
from rlscope.tracer import _core
from rlscope.tracer.codes import ACTIVITIES

_EVENTS = frozenset(
    f"/jax/core/compile/{work}_duration"
    for work in ("jaxpr_trace", "jaxpr_to_mlir_module", "backend_compile")
)


def adapt(jax: Any) -> None:
    if hasattr(jax.monitoring, "register_scalar_listener"):  # older releases announce only the end
        jax.monitoring.register_scalar_listener(_began)
        jax.monitoring.register_event_duration_secs_listener(_ended)


def _began(event: str, *_: object, **__: object) -> None:
    if event in _EVENTS:
        _core.change_activity(ACTIVITIES.index(COMPILATION), 1)


def _ended(event: str, *_: object, **__: object) -> None:
    if event in _EVENTS:
        _core.change_activity(ACTIVITIES.index(COMPILATION), -1)
