"""Gymnasium and old gym: stepping and resetting are Simulation, and a random action is acting."""

from typing import Any

from rlscope.tracer import notes
from rlscope.tracer.adapters.hooks import Role, hook_family, observed_by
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
    registry = getattr(getattr(gym, "envs", None), "registration", None)
    if registry and hasattr(registry, "_find_spec"):  # what `make` and `make_vec` call with the id
        registry._find_spec = observed_by(_note_id).hook(registry._find_spec)


def _note_id(env_id: object) -> None:
    notes.record_settings(env_id=env_id)
