"""DQN on CartPole as a plain PyTorch loop. Two examples each swap one of its parts for a slow one."""

import copy

import gymnasium as gym
import numpy as np
import torch
from torch import nn

GAMMA, BATCH, WIDTH = 0.99, 512, 128
# A transition is one row: observation, action, reward, whether the episode went on, next observation.
COLUMNS = (4, 1, 1, 1, 4)


class Replay:
    def __init__(self, capacity):
        self.rows, self.size = np.zeros((capacity, sum(COLUMNS)), np.float32), 0

    def add(self, row):
        self.rows[self.size] = row
        self.size += 1

    def take(self, indices):
        return torch.from_numpy(self.rows[indices])


def targets_at_once(rewards, went_on, next_values):
    return rewards + GAMMA * went_on * next_values.max(1, keepdim=True).values


def train(steps, update_every, replay, targets_of=targets_at_once):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = nn.Sequential(
        nn.Linear(4, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2)
    )
    frozen = copy.deepcopy(network).requires_grad_(False)
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    env = gym.make("CartPole-v1")
    seen, _ = env.reset(seed=0)
    for step in range(1, steps + 1):
        with torch.no_grad():
            action = int(network(torch.from_numpy(seen)).argmax())
        action = int(random.integers(2)) if random.random() < 0.1 else action
        following, reward, ended, cut, _ = env.step(action)
        replay.add([*seen, action, reward, not ended, *following])
        seen = env.reset()[0] if ended or cut else following
        if step % update_every == 0:
            batch = replay.take(random.integers(step, size=BATCH))
            observations, actions, rewards, went_on, next_observations = batch.split(COLUMNS, 1)
            targets = targets_of(rewards, went_on, frozen(next_observations))
            loss = nn.functional.smooth_l1_loss(network(observations).gather(1, actions.long()), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        if step % 250 == 0:
            frozen.load_state_dict(network.state_dict())
