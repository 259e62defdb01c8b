"""Text PPO as a trainer of the study, with the same rounds for every kind of observation."""

import dataclasses
from collections.abc import Callable
from typing import Any

from rlscope.workloads.run import Run
from rlscope.workloads.settings import Settings
from rlscope.workloads.text.agent import Agent
from rlscope.workloads.text.settings import NUMERIC, TRAINED_EMBEDDING, Design, recipe_for
from rlscope.workloads.window import Window

# A round is one minibatch, so that a window on a frozen transformer takes seconds. The batch sizes and
# the updates per step are those of a whole training.
_ROUND = {"n_envs": 32, "n_steps": 4, "batch_size": 128}


class _Trainer:
    loop_operation: str | None = "training_loop"
    warm_up_passes = 1

    def __init__(self, agent: Agent, run: Run) -> None:
        self._agent, self._run = agent, run
        self._rounds = 0

    def train(self, next_pass: Callable[[], None]) -> None:
        while True:
            next_pass()
            self._agent.train_one_round()
            self._rounds += 1
            self._run.experience.steps = self._agent.ppo.num_timesteps

    def updates(self) -> int:
        return self._rounds * self._agent.recipe.n_epochs

    def compilations(self) -> int:
        return 0

    def read_back(self) -> Settings:
        return {"parameters": sum(weights.numel() for weights in self._agent.ppo.policy.parameters())}


def measure(design: Design, seed: int, prof: Any) -> None:
    recipe = dataclasses.replace(recipe_for(design.env_name), **_ROUND)
    settings = dataclasses.asdict(design) | dataclasses.asdict(recipe)
    settings |= {"n_timesteps": settings.pop("total_timesteps"), "seed": seed}
    is_frozen = design.model_name not in (NUMERIC, TRAINED_EMBEDDING)
    prof.set_metadata(
        {
            "algo": "ppo2",
            "env": design.env_name,
            "framework": "sb3",
            "library": "Stable-Baselines3",
            "framework_label": design.model_name + (f" ({design.trans_model_name})" if is_frozen else ""),
            "n_timesteps": recipe.total_timesteps,
        }
    )
    run = Run("ppo2", design.env_name, seed, settings, use_tf_functions=False, prof=prof)
    window = Window(run, _Trainer(Agent(design, recipe, seed), run), whole_training=False)
    with prof.profile(process_name=f"text_{design.model_name}"):
        window.measure()
