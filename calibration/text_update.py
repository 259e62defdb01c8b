"""Times one PPO update on text beside one that pads to 128 tokens and caches nothing. Prints the docs' table.

Both sides update the same network on the same rollout, in turns, on one thread.
"""

import copy
import dataclasses
import time
from statistics import median
from typing import Annotated

import torch
import typer
from torch import Tensor

from rlscope.bench import intervals
from rlscope.workloads.text import encoders
from rlscope.workloads.text.agent import Agent
from rlscope.workloads.text.language_model import PADDING
from rlscope.workloads.text.settings import FROZEN_GRU, TRAINED_EMBEDDING, Design, recipe_for

PADDED_LENGTH = 128
TARGET = 4
# A whole minibatch would keep the uncached transformer busy for a minute in every turn.
CASES = (
    ("CartPole-v1", TRAINED_EMBEDDING, {"n_steps": 4, "batch_size": 128}),
    ("FrozenLake-v1", TRAINED_EMBEDDING, {"n_steps": 8, "batch_size": 256}),
    ("CartPole-v1", FROZEN_GRU, {"n_envs": 2, "n_steps": 2, "batch_size": 4, "n_epochs": 1}),
)


def padded_features(encoder: encoders.Encoder, observations: Tensor) -> Tensor:
    """The same features the plain way: every row, at full width, through the whole trunk."""
    rows = observations.long()
    reference = torch.full_like(rows[:1], PADDING)
    tokens = encoder.get_extra_state()
    reference[0, : len(tokens)] = tokens
    rows = torch.cat([reference, rows])
    ids, is_token = rows.clamp(min=0), rows != PADDING
    if isinstance(encoder, encoders.TrainedEmbedding):
        states = encoder.embedding(encoder.row_of_token[ids])
    else:
        assert isinstance(encoder, encoders.FrozenGRU)
        states = encoder.frozen.network(input_ids=ids, attention_mask=is_token.long()).last_hidden_state
    features = encoder.reader(states, is_token.unsqueeze(2))
    return encoders.GAIN * (features[1:] - features[0])


def time_pairs(agent: Agent, pairs: int) -> list[tuple[float, float]]:
    """CPU seconds of (padded, ours). The first round warms up and, as in training, fills the cache."""
    agent.train_one_round()
    policy = agent.ppo.policy
    encoder = policy.features_extractor
    weights = copy.deepcopy(policy.state_dict())
    forwards = {"padded": lambda rows: padded_features(encoder, rows), "ours": encoder.forward}
    seconds: dict[str, list[float]] = {name: [] for name in forwards}
    for turn in range(pairs):
        for name in sorted(forwards, reverse=turn % 2 == 1):
            policy.load_state_dict(weights)
            encoder.forward = forwards[name]
            began = time.process_time()
            agent.ppo.train()
            seconds[name].append(time.process_time() - began)
    return list(zip(seconds["padded"], seconds["ours"], strict=True))


def main(pairs: Annotated[int, typer.Option(min=2, help="Turns of each side.")] = 8) -> None:
    torch.set_num_threads(1)
    rows = []
    for env_name, model_name, sizes in CASES:
        recipe = dataclasses.replace(recipe_for(env_name), **sizes)
        design = Design(env_name, model_name=model_name, max_length=PADDED_LENGTH)
        timings = time_pairs(Agent(design, recipe, seed=1), pairs)
        milliseconds = [f"{1000 * median(side):,.0f} ms" for side in zip(*timings, strict=True)]
        speed_up = intervals.ratio(timings)
        verdict = intervals.verdict(speed_up, float("inf"), TARGET)
        update = f"{recipe.n_epochs} × {recipe.batch_size}"
        rows.append([env_name, f"`{model_name}`", update, *milliseconds, speed_up.text(1, "×"), verdict])
    head = ("Environment", "Encoder", "Epochs × batch", "Padded, no cache", "Ours", "Speed-up (95% interval)")
    print(intervals.table((*head, f"≥ {TARGET}×"), rows))


if __name__ == "__main__":
    typer.run(main)
