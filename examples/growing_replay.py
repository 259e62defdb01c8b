"""DQN that turns its whole replay list into a tensor for each batch. The fix allocates an array once."""

import dqn
import torch
from variant import is_fixed

STEPS = 7000


class ListReplay:
    def __init__(self):
        self.rows = []

    def add(self, row):
        self.rows.append(row)

    def take(self, indices):
        return torch.tensor(self.rows, dtype=torch.float32)[indices]


dqn.train(STEPS, update_every=8, replay=dqn.Replay(STEPS) if is_fixed(__doc__) else ListReplay())
