"""Plays whole episodes with an agent's present weights, and writes one down for a language model to read."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlscope import operation
from rlscope.workloads.text.agent import Agent
from rlscope.workloads.text.environments import TextObservation, make_numeric_env

SIDE_BY_SIDE = 25
EPISODE_FORMAT = 1
# Training seeds lie below 2**31, so that no episode that scores an agent was trained or validated on.
FIRST_VALIDATION_SEED, _FIRST_EVALUATION_SEED = 2**40, 2**62


@dataclass
class Episode:
    seed: int
    actions: list[int] = field(default_factory=list)
    total_reward: float = 0.0


def fresh_seeds(seed: int, count: int) -> range:
    first = _FIRST_EVALUATION_SEED + seed * 2**30
    return range(first, first + count)


def play(agent: Agent, seeds: Sequence[int], sampled: bool = False) -> list[Episode]:
    """One episode per seed. They run side by side, so that the policy sees batches."""
    episodes = [Episode(seed) for seed in seeds]
    waiting = iter(episodes)
    with operation("evaluation"):
        running = []
        for episode in itertools.islice(waiting, SIDE_BY_SIDE):
            env = agent.make_env()
            running.append((env, episode, env.reset(seed=episode.seed)[0]))
        while running:
            observations = np.stack([observation for *_, observation in running])
            actions = agent.ppo.policy.predict(observations, deterministic=not sampled)[0].tolist()
            playing, running = running, []
            for (env, episode, _), action in zip(playing, actions, strict=True):
                observation, reward, terminated, truncated, _ = env.step(action)
                episode.actions.append(action)
                episode.total_reward += float(reward)
                if not (terminated or truncated):
                    running.append((env, episode, observation))
                elif following := next(waiting, None):
                    running.append((env, following, env.reset(seed=following.seed)[0]))
    return episodes


def transcribe(agent: Agent, episode: Episode, init_summarizer: str | None) -> tuple[str, str]:
    """Readable text and JSON Lines. The episode is replayed from its seed, so a numeric agent's works too."""
    design = agent.design
    env = TextObservation(make_numeric_env(design.env_name), init_summarizer, design.curr_summarizer)
    sentence = env.reset(seed=episode.seed)[0]
    steps: list[dict[str, Any]] = []
    for number, action in enumerate(episode.actions):
        following, reward, terminated, truncated, _ = env.step(action)
        steps.append(
            {
                "format": EPISODE_FORMAT,
                "step": number,
                "observation": sentence,
                "action": action,
                "reward": float(reward),
                "next_observation": following,
                "terminated": bool(terminated),
                "truncated": bool(truncated),
            }
        )
        sentence = following
    ending = "ended" if terminated else "ran out of time"
    lines = [
        f"{design.env_name}: {env.task}",
        "",
        *(
            "Step {step}: {observation} Action {action}, reward {reward:g}.".format_map(step)
            for step in steps
        ),
        f"Finally: {sentence}",
        "",
        f"The episode {ending} after {len(steps)} steps, with a return of {episode.total_reward:g}.",
    ]
    return "\n".join(lines) + "\n", "".join(json.dumps(step) + "\n" for step in steps)
