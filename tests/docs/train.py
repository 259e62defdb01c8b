"""The `train.py` of the manual's commands: tabular Q-learning in a corridor. It ignores its arguments."""

import random

import rlscope

LENGTH, STEPS = 8, 5000

random.seed(1)
values = [[1.0, 1.0] for _ in range(LENGTH)]
position = arrivals = 0
for _ in range(STEPS):
    with rlscope.operation("inference"):
        here = values[position]
        action = random.randrange(2) if random.random() < 0.1 else here.index(max(here))
    with rlscope.operation("step"):
        position = max(0, position + (1 if action else -1)) % LENGTH
        has_arrived = action == 1 and position == 0
    with rlscope.operation("train_step"):
        target = 1 if has_arrived else 0.9 * max(values[position])
        here[action] += 0.5 * (target - here[action])
    arrivals += has_arrived
print(f"Reached the end of the corridor {arrivals} times")
