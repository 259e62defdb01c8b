import importlib.util

import pytest

from rlscope.errors import RLScopeError
from rlscope.workloads import catalog

WALKER = "Walker2DBulletEnv-v0"


@pytest.mark.parametrize("framework", catalog.FRAMEWORKS.values(), ids=catalog.FRAMEWORKS)
def test_each_framework_has_a_runnable_module_and_td3(framework):
    assert importlib.util.find_spec(f"{framework.module}.__main__")
    assert "td3" in framework.algos
    assert WALKER in catalog.envs_for(framework.name, "td3")


def test_old_and_new_names_mean_the_same_cell():
    assert catalog.canonical_algo("ppo") == catalog.canonical_algo("ppo2") == "ppo2"
    assert catalog.canonical_env("LunarLander-v3") == catalog.canonical_env("LunarLander-v2")
    assert catalog.canonical_env("LunarLanderContinuous-v3") == "LunarLanderContinuous-v2"
    catalog.check_cell("sb3", "ppo", "LunarLander-v3")


def test_environments_fit_the_action_space_of_the_algorithm():
    assert set(catalog.envs_for("stable_baselines", "dqn")) == set(catalog.DISCRETE_ENVS)
    assert set(catalog.envs_for("stable_baselines", "sac")) == set(catalog.CONTINUOUS_ENVS)
    assert set(catalog.envs_for("stable_baselines", "a2c")) == set(catalog.ENVS)


@pytest.mark.parametrize(
    ("cell", "problem", "choice"),
    [
        (("rllib", "td3", WALKER), "unknown framework 'rllib'", "tf_agents"),
        (("sb3", "PPO3", WALKER), "unknown algorithm 'PPO3'", "ppo2"),
        (("sb3", "td3", "Walker2D"), "unknown environment 'Walker2D'", WALKER),
        (("sb3", "", WALKER), "unknown algorithm ''", "a2c"),
        (("reagent", "ddpg", WALKER), "reagent has no ddpg trainer", "td3"),
        (("sb3", "dqn", WALKER), f"dqn on sb3 cannot train {WALKER}", "CartPole-v1"),
        (("jax", "td3", "CartPole-v1"), "td3 on jax cannot train CartPole-v1", WALKER),
        (("sb3", "ppo", catalog.MINITAUR), "ppo2 on sb3 cannot train Minitaur", WALKER),
    ],
)
def test_a_refusal_names_the_problem_and_the_choices(cell, problem, choice):
    with pytest.raises(RLScopeError) as refusal:
        catalog.check_cell(*cell)
    cause, choices = str(refusal.value).split("; choose from ")
    assert cause.startswith(problem)
    assert choice in choices.split(", ")
