"""Stable-Baselines3, and libraries built on its classes."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from rlscope.tracer import _core, notes
from rlscope.tracer.adapters.gym import VECTOR_ROLES
from rlscope.tracer.adapters.hooks import Role, hook_family, observed_by
from rlscope.tracer.adapters.torch import note_threads

_SETTINGS = (
    "n_envs",
    "batch_size",
    "n_steps",
    "n_epochs",
    "buffer_size",
    "learning_starts",
    "gradient_steps",
)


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
        _setup_learn=observed_by(lambda model: note_settings(model, str(model.device))),
    )
    # On-policy, each backward pass is one gradient step. SAC takes three passes for one, and TD3 up to two.
    hook_family(common.off_policy_algorithm.OffPolicyAlgorithm, train=counted_update(lambda model: 1))
    hook_family(common.policies.BasePolicy, predict=acting, predict_all=acting)
    hook_family(common.policies.ActorCriticPolicy, forward=acting, predict_values=acting)
    hook_family(
        common.buffers.RolloutBuffer,
        add=storing,
        compute_returns_and_advantage=Role("compute_advantage_estimates"),
    )
    hook_family(common.callbacks.BaseCallback, on_step=Role("callback"))
    hook_family(common.logger.Logger, dump=Role("logging"))


def counted_update(steps_per_count: Callable[[Any], int]) -> Role:
    """For `train`, whose gradient steps follow from the model's own count of updates."""
    counts: WeakKeyDictionary[Any, int] = WeakKeyDictionary()

    def count_news(model: Any) -> None:
        count = int(model._n_updates)
        _core.count_gradient_steps(max(count - counts.get(model, count), 0) * steps_per_count(model))
        counts[model] = count

    return Role("train_step", observer=count_news)


def note_settings(model: Any, device: str) -> None:
    known, layers = vars(model), getattr(model.policy, "net_arch", None)
    frequency: Any = known.get("train_freq")
    notes.record_settings(
        algorithm=type(model).__name__,
        policy=type(model.policy).__name__,
        vec_env=type(getattr(model.env, "unwrapped", None)).__name__,
        device=device,
        net_arch=layers and str(layers),
        learning_rate="schedule" if callable(model.learning_rate) else model.learning_rate,
        train_freq=f"{frequency.frequency} {frequency.unit.value}" if hasattr(frequency, "unit") else None,
        **{name: known.get(name) for name in _SETTINGS},
    )
    note_threads(None)
