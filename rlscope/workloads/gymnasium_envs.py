"""Simulators behind the Gymnasium API, for PyTorch and JAX."""

import importlib
from typing import Any

import gymnasium
import numpy as np

from rlscope.workloads.catalog import PONG
from rlscope.workloads.run import Experience, Run

_CURRENT_IDS = {"LunarLander-v2": "LunarLander-v3", "LunarLanderContinuous-v2": "LunarLanderContinuous-v3"}


def make_env(run: Run) -> gymnasium.Env:
    if run.env.endswith("BulletEnv-v0"):
        importlib.import_module("pybullet_envs_gymnasium")
    if run.env == PONG:
        from stable_baselines3.common.atari_wrappers import AtariWrapper

        importlib.import_module("ale_py")
        return _Counted(AtariWrapper(gymnasium.make(PONG)), run.experience)
    env = gymnasium.make(_CURRENT_IDS.get(run.env, run.env), disable_env_checker=True)
    return _Counted(_TimeFeature(env) if run.settings["time_feature"] else env, run.experience)


class _TimeFeature(gymnasium.Wrapper):
    """Appends the episode's remaining fraction to the observation."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        space = env.observation_space
        self.observation_space = gymnasium.spaces.Box(
            np.append(space.low, np.float32(0)), np.append(space.high, np.float32(1))
        )
        self._limit = env.spec.max_episode_steps
        self._elapsed = 0

    def reset(self, **kwargs: Any) -> tuple:
        self._elapsed = 0
        observation, info = self.env.reset(**kwargs)
        return self._extend(observation), info

    def step(self, action: Any) -> tuple:
        self._elapsed += 1
        observation, *rest = self.env.step(action)
        return self._extend(observation), *rest

    def _extend(self, observation: np.ndarray) -> np.ndarray:
        return np.append(observation, np.float32(1 - self._elapsed / self._limit))


class _Counted(gymnasium.Wrapper):
    def __init__(self, env: gymnasium.Env, experience: Experience) -> None:
        super().__init__(env)
        self._experience = experience
        self._return = 0.0

    def step(self, action: Any) -> tuple:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._experience.steps += 1
        self._return += float(reward)
        if terminated or truncated:
            self._experience.returns.append(self._return)
            self._return = 0.0
        return observation, reward, terminated, truncated, info
