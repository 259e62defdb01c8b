"""Gymnasium environments whose observations are sentences."""

import string
import warnings
from typing import Any

import gymnasium
from gymnasium.envs.registration import find_highest_version, parse_env_id

from rlscope.errors import RLScopeError
from rlscope.workloads.text.sentences import STATE_COUNTS
from rlscope.workloads.text.translators import STATE_SUFFIX, TASK_SUFFIX, find_translators

# Without a limit, a greedy walker that faces a wall would never end its episode.
DEFAULT_EPISODE_STEPS = 200
LONGEST_SENTENCE = 100_000


def current_id(env_name: str) -> str:
    """The id itself if Gymnasium has it, and the latest version in place of a retired or missing one."""
    if env_name in gymnasium.registry:
        return env_name
    try:
        namespace, name, version = parse_env_id(env_name)
    except gymnasium.error.Error as error:
        raise RLScopeError(f"{env_name!r} is not an environment id, such as CartPole-v1") from error
    latest = find_highest_version(namespace, name)
    if latest is None:
        raise RLScopeError(f"Gymnasium has no environment {env_name}")
    latest_id = gymnasium.envs.registration.get_env_id(namespace, name, latest)
    if (version or 0) > latest:
        raise RLScopeError(f"Gymnasium has no {env_name}; its latest version is {latest_id}")
    return latest_id


def make_numeric_env(env_name: str) -> gymnasium.Env:
    spec = gymnasium.spec(current_id(env_name))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # CartPole-v0 is chosen on purpose.
            env = gymnasium.make(
                spec,
                max_episode_steps=spec.max_episode_steps or DEFAULT_EPISODE_STEPS,
                disable_env_checker=True,
            )
    except gymnasium.error.Error as error:
        raise RLScopeError(f"cannot make {env_name}: {error}") from error
    if not isinstance(env.action_space, gymnasium.spaces.Discrete):
        raise RLScopeError(f"{env_name} has the actions {env.action_space}; only Discrete ones are supported")
    return env


class TextObservation(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Replaces each observation with a sentence. Actions and rewards stay; `task` describes the game."""

    def __init__(
        self, env: gymnasium.Env, init_translator: str | None = None, state_translator: str | None = None
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, init_translator=init_translator, state_translator=state_translator
        )
        gymnasium.ObservationWrapper.__init__(self, env)
        env_name = env.spec.id if env.spec else type(env.unwrapped).__name__
        self.task = find_translators(env_name, init_translator, TASK_SUFFIX).task
        self._translators = find_translators(env_name, state_translator, STATE_SUFFIX)
        count = STATE_COUNTS.get(self._translators.prefix)
        if count and env.observation_space != gymnasium.spaces.Discrete(count):
            raise RLScopeError(
                f"{self._translators.prefix}{STATE_SUFFIX} describes {count} states, and this {env_name} has "
                f"the observations {env.observation_space}; register a translator for it"
            )
        self.observation_space = gymnasium.spaces.Text(LONGEST_SENTENCE, charset=string.printable)

    def observation(self, observation: Any) -> str:
        try:
            sentence = self._translators.describe_state(observation)
        except Exception as error:
            raise self._misfit(observation, f"raised {type(error).__name__}: {error}") from error
        if not isinstance(sentence, str) or not sentence.strip():
            raise self._misfit(observation, f"returned {sentence!r} instead of a sentence")
        return sentence

    def _misfit(self, observation: Any, problem: str) -> RLScopeError:
        name = self._translators.prefix + STATE_SUFFIX
        return RLScopeError(f"{name} does not fit the observation {observation}: it {problem}")
