"""TD3, DDPG and SAC on sbx: the loop of Stable-Baselines3 around networks in JAX."""

import os
from typing import Any

import flax.linen
import jax
import sbx

from rlscope.workloads.run import Run
from rlscope.workloads.sb3.base import BaseTrainer
from rlscope.workloads.settings import Settings

_ALGORITHMS = {"td3": sbx.TD3, "ddpg": sbx.DDPG, "sac": sbx.SAC}
_COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"


class Trainer(BaseTrainer):
    # The first update turns Python scalars in the train state into arrays, so the second pass compiles too.
    warm_up_passes = 2

    def __init__(self, run: Run) -> None:
        self._compilations = 0
        jax.monitoring.register_event_duration_secs_listener(self._count_compilation)
        super().__init__(run)

    def _build(self, arguments: Settings) -> Any:
        settings = self._run.settings
        if settings["layer_norm"]:
            # The library's own layer_norm option leaves the actor out.
            arguments["policy_kwargs"]["activation_fn"] = lambda x: jax.nn.relu(flax.linen.LayerNorm()(x))
        if self._run.algo == "ddpg":
            arguments |= {
                "learning_rate": settings["actor_lr"],
                "qf_learning_rate": settings["learning_rate"],
            }
        model = _ALGORITHMS[self._run.algo](**arguments)
        dispatch_updates = model.train

        # JAX returns before it has computed. Sampling waits by itself, as it copies the action to NumPy.
        def train_and_wait(**kwargs: Any) -> None:
            dispatch_updates(**kwargs)
            jax.block_until_ready((model.policy.actor_state.params, model.policy.qf_state.params))

        model.train = train_and_wait
        return model

    def updates(self) -> int:
        return int(self._model.policy.qf_state.step)

    def compilations(self) -> int:
        return self._compilations

    def read_back(self) -> Settings:
        policy = self._model.policy
        trained = jax.tree.leaves((policy.actor_state.params, policy.qf_state.params))
        return {
            "parameters": sum(array.size for array in trained),
            "batch_size": self._model.batch_size,
            "gamma": self._model.gamma,
            "threads": int(os.environ["PJRT_NPROC"]),
            "device": jax.default_backend(),
        }

    def _count_compilation(self, event: str, seconds: float, **details: Any) -> None:
        self._compilations += event == _COMPILE_EVENT
