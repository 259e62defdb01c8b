"""Runs the trainers in their own environments."""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from rlscope.workloads.catalog import FRAMEWORKS, PONG

CHECKOUT = Path(__file__).parents[2]
WALKER = "Walker2DBulletEnv-v0"
TIMEOUT_SEC = 1800

# The study's 18 cells, the three of `quick`, and a DQN of each framework that has one.
CELLS = {
    "stable_baselines": [
        *({"algo": algo, "env": WALKER} for algo in ("td3", "ddpg", "sac", "a2c", "ppo2")),
        *({"algo": "ppo2", "env": f"{robot}BulletEnv-v0"} for robot in ("Ant", "HalfCheetah", "Hopper")),
        {"algo": "ppo2", "env": PONG},
        {"algo": "dqn", "env": "CartPole-v1"},
    ],
    "tf_agents": [
        *({"algo": algo, "env": WALKER} for algo in ("td3", "ddpg")),
        *({"algo": algo, "env": WALKER, "use_tf_functions": False} for algo in ("td3", "ddpg")),
        {"algo": "dqn", "env": "CartPole-v1"},
    ],
    "reagent": [{"algo": "td3", "env": WALKER}],
    "sb3": [
        *({"algo": algo, "env": WALKER} for algo in ("td3", "ddpg", "sac", "a2c")),
        *({"algo": "ppo2", "env": env} for env in ("CartPole-v1", PONG)),
        {"algo": "dqn", "env": "CartPole-v1"},
    ],
    "jax": [{"algo": algo, "env": WALKER} for algo in ("td3", "ddpg")],
}


def python_of(framework):
    return str(CHECKOUT / ".venvs" / FRAMEWORKS[framework].environment / "bin" / "python")


def trainer_command(framework, algo, env, *options):
    return [python_of(framework), "-m", FRAMEWORKS[framework].module, "--algo", algo, "--env", env, *options]


def run(command, cwd=None, check=True, **variables):
    finished = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(CHECKOUT)} | variables,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SEC,
    )
    assert not check or finished.returncode == 0, finished.stdout + finished.stderr
    return finished


def profile(command, directory, **variables):
    """The summary of one run under rls-prof, and what the run printed."""
    flags = ["--rlscope-directory", str(directory), "--rlscope-skip-plot"]
    finished = run([sys.executable, "-m", "rlscope.cli.prof", *command, *flags], **variables)
    return json.loads((directory / "summary.json").read_text()), finished.stdout


def train_cells(framework, cells):
    """One measured pass of each cell, as (cell, what its trainer told the profiler)."""
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "cells.json")
        script = Path(__file__).with_name("train_cells.py")
        run([python_of(framework), str(script), framework, json.dumps(cells), str(output)])
        trained = list(zip(cells, json.loads(output.read_text()), strict=True))
    failures = [f"{cell}\n{result['error']}" for cell, result in trained if "error" in result]
    assert not failures, "\n".join(failures)
    return trained


@cache
def trained(framework):
    return train_cells(framework, CELLS[framework])
