"""Trains every text environment beside numeric PPO at the same budget, and prints the docs' table.

Finished trainings are kept and an interrupted one resumes, so the command can be stopped and run again.
"""

import re
import statistics
from pathlib import Path
from typing import Annotated

import pandas as pd
import torch
import typer

from rlscope.bench import intervals
from rlscope.bench.progress import say
from rlscope.report.figures.learning_curve import write_learning_curve
from rlscope.workloads.text import session
from rlscope.workloads.text.settings import NUMERIC, TRAINED_EMBEDDING, Request

EPISODES = 100
# What Text-Gym-Agents publishes for its PPO on text, or else a target of our own.
GOALS = {
    "CartPole-v0": ("target", 195),
    "FrozenLake-v1": ("target", 0.6),
    "CliffWalking-v0": None,
    "Blackjack-v1": None,
    "Acrobot-v1": ("published", -85.8),
    "Taxi-v3": None,
    "MountainCar-v0": None,
    "LunarLander-v2": ("published", 164.66),
}
HEAD = ("Environment", "Steps", "Text", "Numeric", "Goal for text", "Text, CPU s", "Numeric, CPU s")
_TABLE = re.compile(rf"^\| {HEAD[0]} \| {HEAD[1]} \|.*\n(\|.*\n)+", re.MULTILINE)


def learn(env_name: str, model_name: str, directory: Path) -> tuple[list[float], pd.Series]:
    """The returns of fresh episodes, and the last point of the learning curve."""
    cell = directory / env_name / model_name
    request = Request(env_name, model_name=model_name, output_directory=cell, episodes=EPISODES)
    episodes = session.evaluate(request, session.train(request, say, write_learning_curve), say)
    return [episode.total_reward for episode in episodes], pd.read_csv(cell / "learning_curve.csv").iloc[-1]


def row(env_name: str, directory: Path) -> list[str]:
    text, text_end = learn(env_name, TRAINED_EMBEDDING, directory)
    numeric, numeric_end = learn(env_name, NUMERIC, directory)
    goal = ""
    if stated := GOALS[env_name]:
        kind, score = stated
        goal = f"{score:g} ({kind}): {'met' if statistics.fmean(text) >= score else 'missed'}"
    costs = [f"{end['cpu_seconds']:.0f}" for end in (text_end, numeric_end)]
    return [env_name, f"{text_end['steps']:,.0f}", _score(text), _score(numeric), goal, *costs]


def _score(returns: list[float]) -> str:
    digits = 2 if max(map(abs, returns)) <= 1 else 1
    error = statistics.stdev(returns) / len(returns) ** 0.5
    return f"{statistics.fmean(returns):.{digits}f} ± {error:.{digits}f}"


def main(
    environments: Annotated[list[str] | None, typer.Argument(help=f"Default: {' '.join(GOALS)}")] = None,
    directory: Annotated[Path, typer.Option(help="Where the trainings go.")] = Path("output/text_learning"),
    page: Annotated[Path | None, typer.Option(exists=True, help="Replace this page's table.")] = None,
) -> None:
    if unknown := set(environments or ()) - set(GOALS):
        raise typer.BadParameter(f"{', '.join(sorted(unknown))}: choose from {', '.join(GOALS)}")
    torch.set_num_threads(1)
    table = intervals.table(HEAD, [row(env_name, directory) for env_name in environments or GOALS])
    print(table)
    if page:
        page.write_text(_TABLE.sub(lambda _: table + "\n", page.read_text()))


if __name__ == "__main__":
    typer.run(main)
