"""Trains a pass-ordering policy with Stable-Baselines3, stores it, and applies it."""

import dataclasses
import io
import pickle
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy

from rlscope.errors import RLScopeError
from rlscope.files import replace_file
from rlscope.workloads.compiler.env import PhaseOrderingEnv
from rlscope.workloads.compiler.modes import SPARSE_STEPS, Episode
from rlscope.workloads.compiler.objective import Objective
from rlscope.workloads.compiler.settings import Mode

FORMAT = 1
CHECKPOINT = "policy.pt"
# AutoPhase's.
HYPERPARAMETERS: dict[str, Any] = {"learning_rate": 1e-3, "n_steps": 100, "batch_size": 8, "n_epochs": 10}


class Checkpoint(NamedTuple):
    policy: ActorCriticPolicy
    mode: Mode
    after_o3: bool
    trained_on: list[str]


def horizon(mode: Mode, steps: int) -> int:
    return {"bandit": 1, "act_hist_sparse": SPARSE_STEPS}.get(mode.feature_type, steps)


def new_model(
    objectives: Sequence[Objective],
    mode: Mode,
    steps: int,
    seed: int,
    log: Path | None = None,
    **changes: Any,
) -> PPO:
    torch.set_num_threads(1)  # The network is tiny, and LLVM needs a core.
    env = TimeLimit(PhaseOrderingEnv(mode, objectives, log), horizon(mode, steps))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = PPO("MlpPolicy", env, seed=seed, device="cpu", **HYPERPARAMETERS | changes)
    model.set_logger(Logger(folder=None, output_formats=[]))
    return model


def train(
    objectives: Sequence[Objective], mode: Mode, steps: int, seed: int, directory: Path, log: Path | None
) -> None:
    """One policy for all the objectives, until their budget is spent. It is saved however training ends."""
    total = objectives[0].budget.samples * (SPARSE_STEPS if mode.feature_type == "act_hist_sparse" else 1)
    if total < 2:
        raise RLScopeError("PPO needs at least 2 samples for an update")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise RLScopeError(f"cannot save a policy in {directory}: {error.strerror}") from error
    model = new_model(objectives, mode, steps, seed, log, n_steps=min(HYPERPARAMETERS["n_steps"], total))
    names = [objective.record.programs[0].name for objective in objectives]
    try:
        model.learn(total, log_interval=None)
    finally:
        if model.policy.optimizer.state:  # Untrained weights must not replace an earlier policy.
            _save(Checkpoint(model.policy, mode, objectives[0].after_o3, names), directory)


def _save(checkpoint: Checkpoint, directory: Path) -> None:
    stored = checkpoint._asdict() | {"format": FORMAT, "mode": dataclasses.asdict(checkpoint.mode)}
    content = io.BytesIO()
    torch.save(stored | {"policy": checkpoint.policy.state_dict()}, content)
    replace_file(directory / CHECKPOINT, content.getvalue(), durable=True)


def load(directory: Path) -> Checkpoint:
    """Only tensors and plain values are read, so a checkpoint cannot run code."""
    torch.set_num_threads(1)
    path = directory / CHECKPOINT
    if not path.is_file():
        raise RLScopeError(f"{directory} holds no {CHECKPOINT}; `rls-phase ppo` prints where it saves one")
    try:
        stored = torch.load(path, weights_only=True)
        if stored["format"] != FORMAT:
            raise RLScopeError(f"{path} has format {stored['format']!r}; this release reads {FORMAT}")
        mode = Mode(**stored["mode"])
        episode = Episode(mode)
        policy = ActorCriticPolicy(episode.observation_space(), episode.action_space(), lambda _: 0.0)
        policy.load_state_dict(stored["policy"])
        return Checkpoint(policy, mode, stored["after_o3"], stored["trained_on"])
    except (pickle.UnpicklingError, EOFError, LookupError, OSError, RuntimeError, TypeError) as error:
        raise RLScopeError(f"{path} is damaged, or was not written by `rls-phase ppo`") from error


def roll_out(objective: Objective, checkpoint: Checkpoint, steps: int) -> None:
    """One episode of the likeliest actions. A pass that changed nothing is not taken again until one does."""
    env = PhaseOrderingEnv(checkpoint.mode, [objective])
    observation, _ = env.reset()
    tried: dict[bytes, list[int]] = defaultdict(list)
    for _ in range(horizon(checkpoint.mode, steps)):
        action: Any
        if isinstance(env.action_space, spaces.Discrete):
            with torch.no_grad():
                choices: Any = checkpoint.policy.get_distribution(torch.as_tensor(observation[None]))
            logits = choices.distribution.logits[0].clone()
            logits[tried[observation.tobytes()]] = -torch.inf
            action = int(logits.argmax())
            tried[observation.tobytes()].append(action)
        else:
            action, _ = checkpoint.policy.predict(observation, deterministic=True)
        observation, _, failed, _, _ = env.step(action)
        if failed:
            return
