"""PPO on CartPole, saved every 32 steps. The fix saves every 512."""

import tempfile

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from variant import is_fixed

N_ENVS = 8
steps_between = 512 if is_fixed(__doc__) else 32

torch.set_num_threads(1)
env = make_vec_env("CartPole-v1", n_envs=N_ENVS, seed=0)
model = PPO("MlpPolicy", env, n_steps=64, batch_size=256, policy_kwargs={"net_arch": [128, 128]}, seed=0)
with tempfile.TemporaryDirectory() as directory:
    model.learn(6144, callback=CheckpointCallback(steps_between // N_ENVS, directory))
