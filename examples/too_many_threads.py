"""PPO on CartPole with four PyTorch threads for each core, as in a small container on a big host.

The fix is one thread.
"""

import os

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from variant import is_fixed

torch.set_num_threads(1 if is_fixed(__doc__) else 4 * len(os.sched_getaffinity(0)))
env = make_vec_env("CartPole-v1", n_envs=8, seed=0)
model = PPO("MlpPolicy", env, n_steps=64, batch_size=256, policy_kwargs={"net_arch": [128, 128]}, seed=0)
model.learn(4096)
