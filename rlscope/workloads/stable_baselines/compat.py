"""Lets stable-baselines 2.10, written for TensorFlow 1, run unmodified on TensorFlow 2.15.

Import this before anything from stable-baselines. Afterwards `import tensorflow` gives the 1.x API.
"""

import sys
import warnings
from collections.abc import Callable
from types import ModuleType

import gym
import numpy as np
import tensorflow.compat.v1 as tf

LAYER_NORM_EPSILON = 1e-12


def fully_connected(
    inputs: tf.Tensor, num_outputs: int, activation_fn: Callable | None = tf.nn.relu
) -> tf.Tensor:
    with tf.variable_scope(None, default_name="fully_connected"):
        weights = tf.get_variable("weights", [inputs.shape[-1], num_outputs])
        biases = tf.get_variable("biases", [num_outputs], initializer=tf.zeros_initializer())
        outputs = tf.nn.bias_add(tf.matmul(inputs, weights), biases)
        return activation_fn(outputs) if activation_fn else outputs


def layer_norm(inputs: tf.Tensor, center: bool = True, scale: bool = True) -> tf.Tensor:
    with tf.variable_scope(None, default_name="LayerNorm"):
        width = inputs.shape[-1:]
        beta = tf.get_variable("beta", width, initializer=tf.zeros_initializer()) if center else None
        gamma = tf.get_variable("gamma", width, initializer=tf.ones_initializer()) if scale else None
        mean, variance = tf.nn.moments(inputs, axes=[-1], keep_dims=True)
        return tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, LAYER_NORM_EPSILON)


def _install() -> None:
    tf.logging.set_verbosity(tf.logging.ERROR)
    warnings.filterwarnings("ignore", "`tf.layers.* is deprecated|stable-baselines is in maintenance mode")
    tf.disable_v2_behavior()
    layers = ModuleType("tensorflow.contrib.layers")
    vars(layers).update(fully_connected=fully_connected, layer_norm=layer_norm)
    tf.contrib = ModuleType("tensorflow.contrib")
    vars(tf.contrib).update(layers=layers, __path__=[])
    sys.modules.update({"tensorflow": tf, tf.contrib.__name__: tf.contrib, layers.__name__: layers})
    vars(np).update(bool=bool, int=int, float=float)
    gym.logger.MIN_LEVEL = gym.logger.min_level


_install()
