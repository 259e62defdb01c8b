"""PPO on two Bullet walkers in subprocesses. Each reset builds a new simulator; the fix keeps the old one."""

import gymnasium as gym
import pybullet_envs_gymnasium  # noqa: F401 (registers the environments)
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import SubprocVecEnv
from variant import is_fixed

TASK = "Walker2DBulletEnv-v0"


class RebuildOnReset(gym.Wrapper):
    def reset(self, **options):
        self.env.close()
        self.env = gym.make(TASK)
        return self.env.reset(**options)


make = (lambda: gym.make(TASK)) if is_fixed(__doc__) else (lambda: RebuildOnReset(gym.make(TASK)))

torch.set_num_threads(1)
env = SubprocVecEnv([make, make], start_method="fork")
model = PPO("MlpPolicy", env, n_steps=128, batch_size=256, policy_kwargs={"net_arch": [256, 256]}, seed=0)
model.learn(768)
env.close()
