"""sbx: the loop of Stable-Baselines3 around networks in JAX.

JAX returns before it has computed, and we never wait in its place. `train` reads its losses itself,
and `predict` its actions. PPO reads them only after `predict_all`, so acting lasts until the next step.
"""

import math
import sys
from typing import Any

from rlscope.tracer.adapters.hooks import Role, hook_family, observed_by
from rlscope.tracer.adapters.sb3 import counted_update, note_settings
from rlscope.tracer.codes import HookKind


def adapt(sbx: Any) -> None:
    common = sbx.common
    acting = Role("inference", HookKind.ACTING)
    hook_family(common.policies.BaseJaxPolicy, prepare_obs=acting, predict_all=acting, reset_noise=acting)
    settings = observed_by(lambda model: note_settings(model, sys.modules["jax"].default_backend()))
    hook_family(common.off_policy_algorithm.OffPolicyAlgorithmJax, _setup_learn=settings)
    hook_family(common.on_policy_algorithm.OnPolicyAlgorithmJax, _setup_learn=settings)
    hook_family(sbx.PPO, train=counted_update(_minibatches))


def _minibatches(model: Any) -> int:
    """PPO counts epochs."""
    return int(math.ceil(model.n_steps * model.n_envs / model.batch_size))
