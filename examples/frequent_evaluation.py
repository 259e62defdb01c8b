"""PPO on Pendulum, evaluated after every rollout. The fix evaluates after every eighth."""

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from variant import is_fixed

rollouts_between = 8 if is_fixed(__doc__) else 1

torch.set_num_threads(1)
env = make_vec_env("Pendulum-v1", n_envs=8, seed=0)
evaluation = EvalCallback(
    make_vec_env("Pendulum-v1", seed=1), n_eval_episodes=3, eval_freq=64 * rollouts_between, verbose=0
)
model = PPO("MlpPolicy", env, n_steps=64, batch_size=256, policy_kwargs={"net_arch": [128, 128]}, seed=0)
model.learn(4096, callback=evaluation)
