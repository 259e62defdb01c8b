"""What defines an agent, and how each environment is trained. It needs only the standard library."""

from dataclasses import dataclass, replace
from pathlib import Path

from rlscope.workloads.text.translators import without_version

NUMERIC, TRAINED_EMBEDDING = "numeric", "nn_embedding"
FROZEN_GRU, FROZEN_CLS, FROZEN_CNN = "bert-embedding", "bert-CLS-embedding", "bert-CNN-embedding"
MODEL_NAMES = (TRAINED_EMBEDDING, FROZEN_GRU, FROZEN_CLS, FROZEN_CNN, NUMERIC)
DEFAULT_LANGUAGE_MODEL = "distilbert-base-uncased"
DEFAULT_MAX_LENGTH = 128
DEFAULT_CACHE_MB = 512
LIBRARIES = ("gymnasium", "stable_baselines3", "transformers")


@dataclass(frozen=True)
class Design:
    """The fields are named after their flags."""

    env_name: str
    curr_summarizer: str | None = None
    model_name: str = TRAINED_EMBEDDING
    trans_model_name: str = DEFAULT_LANGUAGE_MODEL
    max_length: int = DEFAULT_MAX_LENGTH
    cache_mb: int = DEFAULT_CACHE_MB


@dataclass(frozen=True)
class Request:
    """A command line. None is a flag that was left out."""

    env_name: str
    init_summarizer: str | None = None
    curr_summarizer: str | None = None
    decider: str = "naive_actor"
    prompt_level: int = 1
    model_name: str | None = None
    trans_model_name: str | None = None
    max_length: int | None = None
    cache_mb: int = DEFAULT_CACHE_MB
    seed: int = 1
    total_timesteps: int | None = None
    output_directory: Path | None = None
    policy_path: Path | None = None
    episodes: int = 10
    sample_actions: bool = False
    collect_one_episode: bool = False

    def directory(self, model_name: str | None = None) -> Path:
        default = Path("output/text_ppo", self.env_name, model_name or self.model_name or TRAINED_EMBEDDING)
        return (self.output_directory or default).expanduser()

    def policy(self) -> Path:
        return (self.policy_path or self.directory() / "policy.pth").expanduser()


@dataclass(frozen=True)
class Recipe:
    total_timesteps: int = 100_000
    n_envs: int = 32
    n_steps: int = 32
    batch_size: int = 128
    n_epochs: int = 4
    learning_rate: float = 1e-3
    gamma: float = 0.99
    gae_lambda: float = 0.9
    ent_coef: float = 0.01
    validation_episodes: int = 10
    """More where single returns are mostly luck."""


# Neighbouring cells of a grid have like sentences, and without more entropy they settle on one action.
_GRID = Recipe(total_timesteps=150_000, learning_rate=2e-3, ent_coef=0.1)
_RECIPES = {
    "CartPole": Recipe(total_timesteps=80_000, gamma=0.98, gae_lambda=0.8, validation_episodes=30),
    "LunarLander": Recipe(total_timesteps=250_000, gae_lambda=0.95),
    "Acrobot": Recipe(total_timesteps=200_000, gae_lambda=0.95),
    "MountainCar": Recipe(),
    "Blackjack": Recipe(validation_episodes=2000),
    "Taxi": replace(_GRID, total_timesteps=400_000, validation_episodes=30),
    "CliffWalking": replace(_GRID, validation_episodes=1),
    "FrozenLake": replace(
        _GRID, total_timesteps=250_000, batch_size=256, gae_lambda=0.7, validation_episodes=200
    ),
}


def recipe_for(env_name: str) -> Recipe:
    return _RECIPES.get(without_version(env_name), Recipe())
