"""Stable-Baselines3 as its users write it, with no annotations: `sb3 WORKLOAD [PROFILER]`.

A block is one rollout and its updates. Rollouts are shorter than the defaults, with as many epochs.
"""

import importlib
import os
import sys
from typing import Any

from stable_baselines3 import PPO, TD3
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecFrameStack

from calibration.programs.profilers import PROFILERS
from rlscope.bench.subjects.serve import serve


def cartpole(seed: int) -> tuple[Any, int]:
    return PPO("MlpPolicy", "CartPole-v1", n_steps=128, seed=seed), 128


def walker(seed: int) -> tuple[Any, int]:
    importlib.import_module("pybullet_envs_gymnasium")
    return TD3("MlpPolicy", "Walker2DBulletEnv-v0", learning_starts=4, buffer_size=100_000, seed=seed), 4


def pong(seed: int) -> tuple[Any, int]:
    importlib.import_module("ale_py")
    env = VecFrameStack(make_atari_env("PongNoFrameskip-v4", n_envs=2, seed=seed), 4)
    return PPO("CnnPolicy", env, n_steps=8, batch_size=16, n_epochs=4, seed=seed), 16


def main(workload: str, profiler: str = "none") -> None:
    build = {"cartpole": cartpole, "walker": walker, "pong": pong}[workload]
    model, steps = build(int(os.environ["RLSCOPE_REPETITION"]))
    model.set_logger(Logger(None, []))  # Or each call of learn() makes a log directory.

    def block() -> None:
        model.learn(steps, reset_num_timesteps=False)

    serve(block, warm_up=2, profiler=PROFILERS[profiler]())


if __name__ == "__main__":
    main(*sys.argv[1:])
