"""Puts environments, tokenizer and encoder together into Stable-Baselines3's PPO."""

import functools
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import FlattenObservation, TransformObservation
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import get_device
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from rlscope.errors import RLScopeError
from rlscope.workloads.text import encoders, settings
from rlscope.workloads.text.environments import TextObservation, current_id, make_numeric_env
from rlscope.workloads.text.language_model import PADDING, FrozenModel, Tokenizer
from rlscope.workloads.text.settings import Design, Recipe
from rlscope.workloads.text.translators import STATE_SUFFIX, find_translators

_FROZEN_ENCODERS = {
    settings.FROZEN_GRU: encoders.FrozenGRU,
    settings.FROZEN_CLS: encoders.FrozenCLS,
    settings.FROZEN_CNN: encoders.FrozenCNN,
}


class Agent:
    def __init__(self, design: Design, recipe: Recipe, seed: int) -> None:
        self.design, self.recipe, self.seed = design, recipe, seed
        self.tokenizer: Tokenizer | None = None
        self.frozen: FrozenModel | None = None
        policy_arguments = {} if design.model_name == settings.NUMERIC else self._load_encoder()
        n_steps = min(recipe.n_steps, max(2, math.ceil(recipe.total_timesteps / recipe.n_envs)))
        envs = VecMonitor(DummyVecEnv([self.make_env] * recipe.n_envs))
        # Unscaled, the critic's loss would drown the actor's in the trunk that they share.
        self.envs = VecNormalize(envs, norm_obs=False, gamma=recipe.gamma)
        self.ppo = PPO(
            "MlpPolicy",
            self.envs,
            learning_rate=recipe.learning_rate,
            n_steps=n_steps,
            batch_size=math.gcd(recipe.batch_size, n_steps * recipe.n_envs),
            n_epochs=recipe.n_epochs,
            gamma=recipe.gamma,
            gae_lambda=recipe.gae_lambda,
            ent_coef=recipe.ent_coef,
            policy_kwargs={"optimizer_kwargs": {"eps": 1e-5, "fused": True}, **policy_arguments},
            seed=seed,
            device="auto" if self.tokenizer else "cpu",
        )
        self.ppo.set_logger(Logger(folder=None, output_formats=[]))

    def make_env(self) -> gymnasium.Env:
        """An environment whose observations are what the policy takes."""
        env = make_numeric_env(self.design.env_name)
        if self.tokenizer is None:
            return FlattenObservation(env)
        shape = (self.tokenizer.max_length,)
        ids = gymnasium.spaces.Box(PADDING, self.tokenizer.vocabulary_size - 1, shape, np.int32)
        return TransformObservation(
            TextObservation(env, None, self.design.curr_summarizer), self.tokenizer, ids
        )

    def train_one_round(self) -> None:
        """One rollout and its update. The rate falls with the steps before it, so it is never 0 or less."""
        rate = self.recipe.learning_rate * (1 - self.ppo.num_timesteps / self.recipe.total_timesteps)
        self.ppo.lr_schedule = lambda _: rate
        self.ppo.learn(1, reset_num_timesteps=False, log_interval=None)

    @functools.cached_property
    def identity(self) -> dict[str, str]:
        """What weights are tied to. Models go by their contents, so a name and a folder can be the same."""
        design = self.design
        facts = {"env_name": current_id(design.env_name), "model_name": design.model_name}
        if self.tokenizer:
            translators = find_translators(design.env_name, design.curr_summarizer, STATE_SUFFIX)
            facts["curr_summarizer"] = translators.prefix + STATE_SUFFIX
            facts["trans_model_name"] = design.trans_model_name
            facts["fingerprint"] = self.tokenizer.fingerprint() + (
                self.frozen.fingerprint() if self.frozen else ""
            )
        return facts

    def _load_encoder(self) -> dict[str, Any]:
        design = self.design
        is_frozen = design.model_name in _FROZEN_ENCODERS
        self.tokenizer = Tokenizer(design.trans_model_name, design.max_length, special_tokens=is_frozen)
        encoder: type[encoders.Encoder]
        arguments: dict[str, Any]
        if not is_frozen:
            encoder, arguments = (
                encoders.TrainedEmbedding,
                {"vocabulary_size": self.tokenizer.vocabulary_size},
            )
        else:
            needs_cls = design.model_name == settings.FROZEN_CLS
            if needs_cls and not self.tokenizer.has_cls_token:
                raise RLScopeError(
                    f"{design.trans_model_name} has no CLS token; use --model_name {settings.FROZEN_GRU}"
                )
            self.frozen = FrozenModel(
                design.trans_model_name, get_device(), design.cache_mb * 2**20, needs_cls
            )
            encoder, arguments = _FROZEN_ENCODERS[design.model_name], {"frozen": self.frozen}
        return {"features_extractor_class": encoder, "features_extractor_kwargs": arguments}
