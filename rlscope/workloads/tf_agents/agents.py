"""Builds the agents of tf-agents from the shared settings."""

from typing import Any

import tensorflow as tf
from tf_agents.agents import DdpgAgent, DqnAgent, Td3Agent
from tf_agents.environments import TFPyEnvironment
from tf_agents.networks import Sequential
from tf_agents.policies import gaussian_policy, ou_noise_policy
from tf_agents.utils import common

from rlscope.workloads.settings import Settings, noise_process

layers = tf.keras.layers
# (filters, kernel, stride) and width of the Atari network, as in both Stable Baselines.
NATURE_CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
NATURE_WIDTH = 512


def build_agent(algo: str, env: TFPyEnvironment, settings: Settings) -> tuple[Any, Any, list[Sequential]]:
    """The agent, the policy that it explores with, and the networks that it trains."""
    shared = {
        "time_step_spec": env.time_step_spec(),
        "action_spec": env.action_spec(),
        "gamma": settings["gamma"],
        "target_update_tau": settings["tau"],
        "train_step_counter": common.create_variable("updates"),
    }
    return _dqn(env, settings, shared) if algo == "dqn" else _actor_critic(algo, env, settings, shared)


def _dqn(env: TFPyEnvironment, settings: Settings, shared: Settings) -> tuple[Any, Any, list[Sequential]]:
    features = _nature_cnn() if settings["cnn"] else _hidden_layers(settings)
    q_network = Sequential([*features, layers.Dense(int(env.action_spec().maximum) + 1)])
    # tf-agents counts these intervals in updates, the table in environment steps.
    steps_per_update = settings["train_freq"]
    epsilon = tf.keras.optimizers.schedules.PolynomialDecay(
        settings["exploration_initial_eps"],
        max(settings["exploration_fraction"] * settings["n_timesteps"] / steps_per_update, 1),
        settings["exploration_final_eps"],
    )
    agent = DqnAgent(
        q_network=q_network,
        optimizer=_adam(settings["learning_rate"]),
        epsilon_greedy=lambda: epsilon(shared["train_step_counter"]),
        target_update_period=settings["target_update_interval"] // steps_per_update,
        gradient_clipping=settings["max_grad_norm"],
        **shared,
    )
    return agent, agent.collect_policy, [q_network]


def _actor_critic(
    algo: str, env: TFPyEnvironment, settings: Settings, shared: Settings
) -> tuple[Any, Any, list[Sequential]]:
    observations, actions = env.observation_spec(), env.action_spec()
    actor = Sequential(
        [*_hidden_layers(settings), layers.Dense(actions.shape[0], activation="tanh")],
        input_spec=observations,
    )
    critics = [
        Sequential(
            [layers.Concatenate(), *_hidden_layers(settings), layers.Dense(1), layers.Reshape(())],
            input_spec=(observations, actions),
        )
        for _ in range(2 if algo == "td3" else 1)
    ]
    arguments = shared | {
        "actor_network": actor,
        "critic_network": critics[0],
        "actor_optimizer": _adam(settings["actor_lr" if "actor_lr" in settings else "learning_rate"]),
        "critic_optimizer": _adam(settings["learning_rate"]),
        "target_update_period": settings["target_update_interval"],
        "td_errors_loss_fn": common.element_wise_squared_loss,
    }
    if algo == "td3":
        agent = Td3Agent(
            critic_network_2=critics[1],
            actor_update_period=settings["policy_delay"],
            target_policy_noise=settings["target_policy_noise"],
            target_policy_noise_clip=settings["target_noise_clip"],
            **arguments,
        )
    else:
        agent = DdpgAgent(**arguments)
    # Each agent's own collect policy knows one kind of noise, and the table asks for either.
    damping, deviation = noise_process(settings)
    if settings["noise_type"] == "ornstein-uhlenbeck":
        policy = ou_noise_policy.OUNoisePolicy(agent.policy, ou_stddev=deviation, ou_damping=damping)
    else:
        policy = gaussian_policy.GaussianPolicy(agent.policy, scale=deviation)
    return agent, policy, [actor, *critics]


def _hidden_layers(settings: Settings) -> list[tf.keras.layers.Layer]:
    stack = []
    for width in settings["layers"]:
        if settings["layer_norm"]:
            stack += [layers.Dense(width), layers.LayerNormalization(), layers.ReLU()]
        else:
            stack.append(layers.Dense(width, activation="relu"))
    return stack


def _nature_cnn() -> list[tf.keras.layers.Layer]:
    return [
        layers.Rescaling(1 / 255),
        *(layers.Conv2D(*shape, activation="relu") for shape in NATURE_CONVOLUTIONS),
        layers.Flatten(),
        layers.Dense(NATURE_WIDTH, activation="relu"),
    ]


def _adam(learning_rate: float) -> tf.compat.v1.train.Optimizer:
    """The optimizer of tf-agents' own examples, and the one that stable-baselines uses."""
    return tf.compat.v1.train.AdamOptimizer(learning_rate)
