"""The workloads, and each way of running one: bare, under RL-Scope or under a peer."""

import functools
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rlscope.bench.environments import CHECKOUT
from rlscope.bench.turns import Contender, python_of

CARTPOLE, WALKER, PONG = "SB3 PPO CartPole", "SB3 TD3 Walker2D", "SB3 PPO Pong"
TF_AGENTS = "tf-agents Eager TD3 Walker2D"
SB3_WORKLOADS = {CARTPOLE: "cartpole", WALKER: "walker", PONG: "pong"}
PEERS = ("cProfile", "torch.profiler", "py-spy", "VizTracer")
PINS = Path(__file__).with_name("peers.txt")


def command_of(workload: str) -> list[str]:
    if workload == TF_AGENTS:
        return [python_of("tensorflow"), "-m", "calibration.programs.tf_agents_eager"]
    return [python_of("torch"), "-m", "calibration.programs.sb3", SB3_WORKLOADS[workload]]


@functools.cache
def _installed_peers() -> Path:
    """A directory of their own, so that the study's environments stay as pinned.

    If the installation fails the directory is absent, and the peers that need it fail in their turn.
    """
    python = python_of("torch")
    digest = hashlib.sha256(PINS.read_bytes() + os.fsencode(os.path.realpath(python))).hexdigest()
    directory = CHECKOUT / ".venvs" / f"peers-{digest[:8]}"
    if not directory.exists():
        with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
            draft = Path(scratch, "peers")
            pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
            if subprocess.run([*pip, "--target", draft, "-r", PINS], stdout=sys.stderr).returncode == 0:
                draft.rename(directory)
    return directory


def py_spy(command: list[str], *options: str) -> Contender:
    spy = str(_installed_peers() / "bin" / "py-spy")
    record = [spy, "record", "--format", "raw", "--output", "stacks.txt", *options]
    return Contender([*record, "--", *command], is_peer=True)


def peer(name: str, command: list[str]) -> Contender:
    if name == "py-spy":
        return py_spy(command)
    search_path = os.pathsep.join(map(str, (CHECKOUT, _installed_peers())))
    return Contender([*command, name], {"PYTHONPATH": search_path}, is_peer=True)
