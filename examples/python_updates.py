"""DQN that computes its targets one transition at a time. The fix computes them for the whole batch."""

import dqn
import numpy as np
import torch
from variant import is_fixed

STEPS = 1200


def targets_one_by_one(rewards, went_on, next_values):
    rows = zip(rewards.numpy(), went_on.numpy(), next_values.numpy(), strict=True)
    targets = [reward + dqn.GAMMA * np.where(going, np.max(values), 0) for reward, going, values in rows]
    return torch.from_numpy(np.stack(targets))


targets_of = dqn.targets_at_once if is_fixed(__doc__) else targets_one_by_one
dqn.train(STEPS, update_every=4, replay=dqn.Replay(STEPS), targets_of=targets_of)
