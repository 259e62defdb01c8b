"""DQN in NumPy on a finely integrated cart-pole, which takes about half of the time. It starts in 0.2 s.

With `--slower-simulator`, every fourth step is computed twice: 25% more simulation, and the same learning.
"""

import argparse
import math

import numpy as np

import rlscope

State = tuple[float, float, float, float]
SUBSTEPS, HIDDEN, BATCH, UPDATE_EVERY = 110, 64, 64, 4
DISCOUNT, LEARNING_RATE, EXPLORATION, TARGET_RATE = 0.95, 0.05, 0.1, 0.05


def advance(state: State, action: int) -> State:
    """20 ms of a 1 kg cart under a 0.1 kg pole that is 1 m long."""
    place, speed, angle, spin = state
    force, tick = (10.0 if action else -10.0), 0.02 / SUBSTEPS
    for _ in range(SUBSTEPS):
        sine, cosine = math.sin(angle), math.cos(angle)
        push = (force + 0.05 * spin * spin * sine) / 1.1
        turning = (9.8 * sine - cosine * push) / (0.5 * (4 / 3 - 0.1 * cosine * cosine / 1.1))
        speed += tick * (push - 0.05 * turning * cosine / 1.1)
        spin += tick * turning
        place += tick * speed
        angle += tick * spin
    return place, speed, angle, spin


def values(network: list[np.ndarray], states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hidden = np.tanh(states @ network[0] + network[1])
    return hidden @ network[2] + network[3], hidden


def update(network: list[np.ndarray], target: list[np.ndarray], batch: np.ndarray) -> None:
    states, taken = batch[:, :4], (np.arange(BATCH), batch[:, 8].astype(int))
    wanted = batch[:, 9] * (1 - DISCOUNT + DISCOUNT * values(target, batch[:, 4:8])[0].max(axis=1))
    found, hidden = values(network, states)
    error = np.zeros_like(found)
    error[taken] = (found[taken] - wanted) / BATCH
    inner = error @ network[2].T * (1 - hidden**2)
    gradients = (states.T @ inner, inner.sum(axis=0), hidden.T @ error, error.sum(axis=0))
    for weights, slow, gradient in zip(network, target, gradients, strict=True):
        weights -= LEARNING_RATE * gradient
        slow += TARGET_RATE * (weights - slow)


def train(steps: int, seed: int, slower_simulator: bool) -> None:
    random = np.random.default_rng(seed)
    network = [random.normal(size=(4, HIDDEN)), np.zeros(HIDDEN), np.zeros((HIDDEN, 2)), np.zeros(2)]
    target = [weights.copy() for weights in network]
    replay = np.zeros((steps, 10))
    state: State = (0.0, 0.0, 0.01, 0.0)
    for step in range(steps):
        with rlscope.operation("inference"):
            best = int(values(network, np.array(state))[0].argmax())
            action = 1 - best if random.random() < EXPLORATION else best
        with rlscope.operation("step"):
            if slower_simulator and step % 4 == 0:
                advance(state, action)
            following = advance(state, action)
        upright = abs(following[0]) < 2.4 and abs(following[2]) < 0.21
        replay[step] = (*state, *following, action, upright)
        state = following if upright else (0.0, 0.0, float(random.uniform(-0.05, 0.05)), 0.0)
        if step % UPDATE_EVERY == 0:
            with rlscope.operation("train_step"):
                update(network, target, replay[random.integers(step + 1, size=BATCH)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--slower-simulator", action="store_true")
    train(**vars(parser.parse_args()))
