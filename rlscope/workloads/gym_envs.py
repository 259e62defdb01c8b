"""Simulators behind the API of Gym 0.23, for TensorFlow."""

import importlib
from collections.abc import Callable
from typing import Any

import gym
import numpy as np

from rlscope.workloads.catalog import PONG
from rlscope.workloads.run import Experience, Run


def make_env(run: Run, preprocess_atari: Callable[[gym.Env], gym.Env]) -> gym.Env:
    if run.env.endswith("BulletEnv-v0"):
        importlib.import_module("pybullet_envs")
    if run.env == PONG:
        return _Counted(preprocess_atari(_Pong()), run.experience)
    env = gym.make(run.env)
    return _Counted(_TimeFeature(env) if run.settings["time_feature"] else env, run.experience)


class _Pong(gym.Env):
    """PongNoFrameskip-v4. Today's ale-py registers its games with Gymnasium only."""

    def __init__(self) -> None:
        import ale_py

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.ale = ale_py.ALEInterface()
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.setInt("max_num_frames_per_episode", 108_000)
        self.seed(0)
        self._actions = self.ale.getMinimalActionSet()
        self.action_space = gym.spaces.Discrete(len(self._actions))
        self.observation_space = gym.spaces.Box(0, 255, (*self.ale.getScreenDims(), 3), np.uint8)

    def seed(self, seed: int) -> list[int]:
        from ale_py import roms

        self.np_random = np.random.RandomState(seed)
        # The emulator reads its seed when it loads the game.
        self.ale.setInt("random_seed", seed)
        self.ale.loadROM(str(roms.get_rom_path("pong")))
        return [seed]

    def get_action_meanings(self) -> list[str]:
        return [action.name for action in self._actions]

    def reset(self) -> np.ndarray:
        self.ale.reset_game()
        return self.ale.getScreenRGB()

    def step(self, action: int) -> tuple:
        reward = self.ale.act(self._actions[action])
        return self.ale.getScreenRGB(), float(reward), self.ale.game_over(), {}


class _TimeFeature(gym.Wrapper):
    """Appends the episode's remaining fraction to the observation."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        space = env.observation_space
        self.observation_space = gym.spaces.Box(
            np.append(space.low, np.float32(0)), np.append(space.high, np.float32(1))
        )
        self._limit = env.spec.max_episode_steps
        self._elapsed = 0

    def reset(self) -> np.ndarray:
        self._elapsed = 0
        return self._extend(self.env.reset())

    def step(self, action: Any) -> tuple:
        self._elapsed += 1
        observation, *rest = self.env.step(action)
        return self._extend(observation), *rest

    def _extend(self, observation: np.ndarray) -> np.ndarray:
        return np.append(observation, np.float32(1 - self._elapsed / self._limit))


class _Counted(gym.Wrapper):
    def __init__(self, env: gym.Env, experience: Experience) -> None:
        super().__init__(env)
        self._experience = experience
        self._return = 0.0

    def step(self, action: Any) -> tuple:
        observation, reward, done, info = self.env.step(action)
        self._experience.steps += 1
        self._return += float(reward)
        if done:
            self._experience.returns.append(self._return)
            self._return = 0.0
        return observation, reward, done, info
