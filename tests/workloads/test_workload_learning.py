"""Each framework's trainer learns. `pytest -m long -rP` prints the returns."""

import re

import pytest
from workload_processes import run, trainer_command

# A random policy scores about -1200 on Pendulum and 22 on CartPole.
TASKS = {"td3": ("Pendulum-v1", 6000, -700), "ppo2": ("CartPole-v1", 16_000, 80)}


@pytest.mark.long
@pytest.mark.parametrize(
    ("framework", "algo"),
    [
        *((framework, "td3") for framework in ("stable_baselines", "tf_agents", "reagent", "sb3", "jax")),
        *((framework, "ppo2") for framework in ("stable_baselines", "sb3")),
    ],
)
def test_training_beats_a_random_policy_by_far(framework, algo):
    env, steps, required = TASKS[algo]
    output = run(trainer_command(framework, algo, env, "--n-timesteps", str(steps), "--seed", "1")).stdout
    result = re.search(r"mean return: (\S+) \(last 10 episodes.*", output)
    print(framework, algo, env, result[0])
    assert float(result[1]) > required
