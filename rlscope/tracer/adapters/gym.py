"""Gymnasium and old gym: stepping and resetting are Simulation, and a random action is acting."""

from typing import Any

from rlscope.tracer.adapters.hooks import Role, hook_family
from rlscope.tracer.codes import HookKind

VECTOR_ROLES = {
    "step": Role("step", HookKind.VECTOR_STEP),
    "step_async": Role("step"),
    "step_wait": Role("step", HookKind.VECTOR_STEP),
    "reset": Role("reset"),
}


def adapt(gym: Any) -> None:
    hook_family(gym.Env, step=Role("step", HookKind.ENV_STEP), reset=Role("reset"))
    hook_family(gym.Space, sample=Role("inference", HookKind.ACTING))
    if hasattr(gym, "vector"):
        hook_family(gym.vector.VectorEnv, **VECTOR_ROLES)
