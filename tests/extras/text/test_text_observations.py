import math
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

from rlscope.errors import RLScopeError
from rlscope.workloads.text import TextObservation
from rlscope.workloads.text.agent import Agent
from rlscope.workloads.text.environments import make_numeric_env
from rlscope.workloads.text.language_model import FrozenModel, Tokenizer
from rlscope.workloads.text.settings import MODEL_NAMES, Design, Recipe

sys.path.insert(0, str(Path(__file__).parents[3]))
from calibration.text_update import padded_features

CONTINUOUS = ["CartPole-v0", "LunarLander-v2", "Acrobot-v1", "MountainCar-v0"]
DISCRETE = {
    "Taxi-v3": range(500),
    "CliffWalking-v0": range(48),
    "FrozenLake-v1": range(16),
    "Blackjack-v1": [(total, card, ace) for total in range(4, 32) for card in range(1, 11) for ace in (0, 1)],
}
SMALL = Recipe(total_timesteps=64, n_envs=4, n_steps=8, batch_size=16)


def text_env(name):
    return TextObservation(make_numeric_env(name))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [*CONTINUOUS, *DISCRETE])
def test_the_wrapper_passes_the_checker_and_changes_only_the_observation(name):
    check_env(text_env(name), skip_render_check=True)
    text, numeric = text_env(name), make_numeric_env(name)
    assert text.reset(seed=1)[0] == text.observation(numeric.reset(seed=1)[0])
    assert text.step(0)[1:4] == numeric.step(0)[1:4]


@pytest.mark.parametrize("name", DISCRETE)
def test_every_discrete_state_has_tokens_of_its_own(name, tiny_model):
    env, tokenizer = text_env(name), Tokenizer(tiny_model, 128, special_tokens=False)
    assert len({tokenizer(env.observation(state)).tobytes() for state in DISCRETE[name]}) == len(
        DISCRETE[name]
    )


@pytest.mark.parametrize("name", CONTINUOUS)
def test_the_sign_and_size_of_every_number_are_in_the_sentence(name):
    env = text_env(name)
    state = np.full(env.env.observation_space.shape, 0.3)
    sentences = {env.observation(state)}
    for place in range(len(state)):
        is_contact = name.startswith("Lunar") and place >= 6
        for value in (0,) if is_contact else (-0.3, 0.34):
            sentences.add(env.observation(np.where(np.arange(len(state)) == place, value, state)))
    # An angle's cosine and sine each change it, and a leg has only two states.
    assert len(sentences) == 1 + 2 * len(state) - 2 * name.startswith("Lunar")


def test_acrobots_angles_are_not_folded():
    sentence = text_env("Acrobot-v1").observation(
        [math.cos(3), math.sin(3), math.cos(-2), math.sin(-2), 0, 0]
    )
    assert "Shoulder forward 3.00" in sentence
    assert "elbow back 2.00" in sentence


def test_the_taxi_is_where_gymnasium_puts_it():
    env = text_env("Taxi-v3")
    assert (
        env.observation(env.unwrapped.encode(3, 1, 2, 0))
        == "Taxi in row 3 column 1, passenger at Yellow bound for Red."
    )


def test_a_larger_lake_is_refused():
    with pytest.raises(RLScopeError, match="describes 16 states"):
        TextObservation(gymnasium.make("FrozenLake-v1", map_name="8x8"))


@pytest.mark.parametrize("model_name", MODEL_NAMES[:-1])
def test_features_do_not_depend_on_the_batch_and_training_changes_them(model_name, tiny_model):
    agent = Agent(Design("Taxi-v3", model_name=model_name, trans_model_name=tiny_model), SMALL, seed=1)
    encoder = agent.ppo.policy.features_extractor
    batch = torch.tensor(
        np.stack([agent.tokenizer(text) for text in ("Taxi", "in row 1", "Taxi", "a b c d e f")])
    )
    together = encoder(batch)
    torch.testing.assert_close(together, torch.cat([encoder(row[None]) for row in batch]), atol=1e-4, rtol=0)
    if model_name in ("nn_embedding", "bert-embedding"):
        torch.testing.assert_close(together, padded_features(encoder, batch), atol=1e-4, rtol=0)
    agent.train_one_round()
    assert not torch.allclose(together, encoder(batch), atol=1e-4)


def test_a_frozen_model_sees_each_sentence_once(tiny_model):
    agent = Agent(
        Design("FrozenLake-v1", model_name="bert-embedding", trans_model_name=tiny_model), SMALL, seed=1
    )
    seen = []
    agent.frozen.network.register_forward_pre_hook(
        lambda _, __, inputs: seen.extend(map(tuple, inputs["input_ids"].tolist())), with_kwargs=True
    )
    agent.train_one_round()
    assert 1 < len(seen) == len(set(seen))
    assert {len(tokens) for tokens in seen} == {10}


def test_the_cache_keeps_its_bound(tiny_model):
    sentence_bytes = 3 * 16 * 4
    frozen = FrozenModel(tiny_model, torch.device("cpu"), 5 * sentence_bytes, first_token_only=False)
    assert len(frozen.states([(101, token, 102) for token in range(2000, 2100)])) == 100
    assert frozen.cached_bytes == 5 * sentence_bytes
