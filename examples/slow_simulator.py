"""PPO on Hopper with a range sensor that loops over obstacles in Python. The fix uses NumPy."""

import math

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from variant import is_fixed

POSTS = np.random.default_rng(0).uniform(-3, 3, (2, 1200))


def nearest_post_in_python(x: float, y: float) -> float:
    return min(math.sqrt((post_x - x) ** 2 + (post_y - y) ** 2) for post_x, post_y in POSTS.T.tolist())


def nearest_post_in_numpy(x: float, y: float) -> float:
    return math.sqrt(((POSTS[0] - x) ** 2 + (POSTS[1] - y) ** 2).min())


nearest_post = nearest_post_in_numpy if is_fixed(__doc__) else nearest_post_in_python


def with_sensor(env: gym.Env) -> gym.Env:
    space = gym.spaces.Box(-np.inf, np.inf, (12,))
    return gym.wrappers.TransformObservation(
        env, lambda seen: np.append(seen, nearest_post(*seen[:2].tolist())), space
    )


torch.set_num_threads(1)
env = make_vec_env("Hopper-v5", n_envs=8, seed=0, wrapper_class=with_sensor)
model = PPO("MlpPolicy", env, n_steps=64, batch_size=256, policy_kwargs={"net_arch": [128, 128]}, seed=0)
model.learn(3072)
