"""Stable-Baselines3, and libraries built on its classes."""

from typing import Any

from rlscope.tracer.adapters.gym import VECTOR_ROLES
from rlscope.tracer.adapters.hooks import Role, hook_family


def adapt(sb3: Any) -> None:
    common = sb3.common
    acting, storing = Role("inference"), Role("store_transition")
    hook_family(common.vec_env.VecEnv, **VECTOR_ROLES)
    hook_family(
        common.base_class.BaseAlgorithm,
        train=Role("train_step"),
        predict=acting,
        _sample_action=acting,
        _store_transition=storing,
        save=Role("checkpoint"),
    )
    hook_family(common.policies.BasePolicy, predict=acting, predict_all=acting)
    hook_family(common.policies.ActorCriticPolicy, forward=acting, predict_values=acting)
    hook_family(
        common.buffers.RolloutBuffer,
        add=storing,
        compute_returns_and_advantage=Role("compute_advantage_estimates"),
    )
    hook_family(common.callbacks.BaseCallback, on_step=Role("callback"))
    hook_family(common.logger.Logger, dump=Role("logging"))
