import csv
import json
import math

import pytest

from rlscope.workloads import catalog
from rlscope.workloads.run import describe_weights
from rlscope.workloads.settings import TABLE, noise_process, resolve, steps_per_pass

WALKER = "Walker2DBulletEnv-v0"
PAIRS = [(algo, env) for algo in catalog.ALGOS for env in catalog.envs_for("stable_baselines", algo)]


def picked(settings, expected):
    return {name: settings[name] for name in expected}


def updates_per_step(settings):
    if "nminibatches" in settings:
        return settings["nminibatches"] * settings["noptepochs"] / steps_per_pass(settings)
    return settings.get("gradient_steps", 1) / steps_per_pass(settings)


@pytest.mark.parametrize(
    ("algo", "env", "expected"),
    [
        ("td3", WALKER, {"layers": [400, 300], "train_freq": 1000, "time_feature": True, "batch_size": 100}),
        ("ddpg", WALKER, {"layer_norm": True, "gamma": 0.95, "buffer_size": 10**6, "noise_std": 0.15}),
        ("ddpg", "HopperBulletEnv-v0", {"learning_rate": 0.00156, "actor_lr": 0.00156}),
        ("sac", WALKER, {"layers": [256, 256], "learning_rate": 3e-4, "lr_schedule": "linear"}),
        ("sac", "HumanoidBulletEnv-v0", {"norm_obs": True, "norm_reward": False, "ent_coef": "auto"}),
        ("ppo2", "AntBulletEnv-v0", {"layers": [16], "norm_obs": True, "batch_size": 64}),
        ("ppo2", catalog.PONG, {"cnn": True, "cliprange_schedule": "linear", "clip_values": False}),
        ("dqn", catalog.PONG, {"target_update_interval": 1000, "n_timesteps": 10**7}),
        ("dqn", "CartPole-v1", {"layers": [64], "layer_norm": True}),
    ],
)
def test_full_scale_is_the_table(algo, env, expected):
    assert picked(resolve(algo, env, "full")[0], expected) == expected


def test_where_the_table_is_silent_stable_baselines_decides():
    expected = {
        "layers": [64, 64],
        "train_freq": 100,
        "gradient_steps": 50,
        "actor_lr": 1e-4,
        "learning_rate": 1e-3,
        "tau": 0.001,
    }
    assert picked(resolve("ddpg", WALKER, "full")[0], expected) == expected


def test_no_row_of_the_table_is_silently_ignored():
    """Every setting that a cell gets from the table is one that the algorithm has without the table."""
    with TABLE.open(newline="") as table:
        cells = {(row["algo"], row["env"]) for row in csv.DictReader(table)}
    for algo, env in cells:
        env = catalog.PONG if env == "atari" else env
        catalog.check_cell("stable_baselines", algo, env)
        assert resolve(algo, env)[0].keys() == resolve(algo, "untuned")[0].keys(), (algo, env)


def test_what_only_one_framework_has_is_dropped_and_recorded():
    settings, dropped = resolve("ddpg", WALKER)
    assert dropped == {"normalize_observations": True, "normalize_returns": True}
    assert not dropped.keys() & settings.keys()
    assert resolve("td3", WALKER)[1] == {"noise_std_final": 0.05}
    assert resolve("ddpg", "AntBulletEnv-v0")[1] == {"normalize_observations": True}
    assert resolve("dqn", "CartPole-v1")[1].keys() == {"double_q", "dueling", "prioritized_replay"}
    assert resolve("ppo2", WALKER)[1] == {}


def test_short_scale_keeps_the_batch_and_the_updates_per_step():
    for algo, env in PAIRS:
        short, full = (resolve(algo, env, scale)[0] for scale in ("short", "full"))
        assert short["batch_size"] == full["batch_size"], (algo, env)
        assert updates_per_step(short) == updates_per_step(full), (algo, env)
        assert steps_per_pass(short) <= steps_per_pass(full)
        changed = {name for name in full if short[name] != full[name]}
        assert changed <= {"n_steps", "nminibatches", "train_freq", "gradient_steps", "learning_starts"}
        assert json.loads(json.dumps(short)) == short


@pytest.mark.parametrize(
    ("algo", "expected"),
    [
        ("td3", {"train_freq": 10, "gradient_steps": 10, "learning_starts": 200}),
        ("ddpg", {"train_freq": 10, "gradient_steps": 5, "learning_starts": 260}),
        ("ppo2", {"n_steps": 16, "nminibatches": 1}),
    ],
)
def test_short_cycles(algo, expected):
    assert picked(resolve(algo, WALKER)[0], expected) == expected


@pytest.mark.parametrize("scale", ["short", "full"])
def test_replay_warm_up_is_whole_passes_and_fills_a_batch(scale):
    for algo, env in PAIRS:
        if algo not in catalog.ON_POLICY_ALGOS:
            settings, _ = resolve(algo, env, scale)
            assert settings["learning_starts"] % settings["train_freq"] == 0
            assert settings["batch_size"] <= settings["learning_starts"] <= settings["buffer_size"]


def test_a_training_length_is_rounded_up_to_whole_passes():
    assert resolve("ppo2", "CartPole-v1", n_timesteps=1000)[0]["n_timesteps"] == 1024
    assert resolve("td3", WALKER, n_timesteps=1)[0]["n_timesteps"] == 10


def test_a_dqn_window_explores_at_the_final_rate_but_a_whole_training_anneals():
    assert resolve("dqn", "CartPole-v1")[0]["exploration_initial_eps"] == 0.02
    assert resolve("dqn", "CartPole-v1", n_timesteps=5000)[0]["exploration_initial_eps"] == 1


def test_tf_agents_can_use_its_own_settings():
    own, _ = resolve("ddpg", WALKER, "full", tf_agents_own=True)
    expected = {"layers": [400, 300], "batch_size": 64, "tau": 0.05, "layer_norm": False}
    assert picked(own, expected) == expected
    assert noise_process(own) == (0.15, 0.2)
    assert resolve("dqn", catalog.PONG, tf_agents_own=True)[0]["buffer_size"] == 10_000


def test_noise_in_the_terms_of_a_discrete_process():
    assert noise_process(resolve("td3", WALKER)[0]) == (1, 0.1)
    damping, deviation = noise_process(resolve("td3", "MountainCarContinuous-v0")[0])
    assert (damping, deviation) == pytest.approx((0.15 * 0.01, 0.5 * math.sqrt(0.01)))


def test_weights_are_described_whatever_their_order():
    shapes = [(64, 2), (2,), (4, 64), (64,), (1, 2), (8, 8, 4, 32)]
    expected = {"parameters": 128 + 2 + 256 + 64 + 2 + 8192, "dense_layers": [[4, 64], [64, 2]]}
    assert describe_weights(shapes) == describe_weights(reversed(shapes)) == expected
