"""How much each part measures."""

from typing import NamedTuple


class Size(NamedTuple):
    name: str
    groups: int
    """Groups of processes for each workload."""
    groups_with_peers: int
    tensorflow_groups: int
    turn_sec: float
    """How long each process of a group is timed."""
    event_groups: int
    accuracy_groups: int
    rounds: int
    commands: int
    """Pairs of whole commands."""
    long_commands: int
    command_blocks: int
    sampled_blocks: int


FULL = Size(
    "full",
    groups=6,
    groups_with_peers=3,
    tensorflow_groups=4,
    turn_sec=1.6,
    event_groups=8,
    accuracy_groups=5,
    rounds=100,
    commands=5,
    long_commands=2,
    command_blocks=16,
    sampled_blocks=300,
)
BRIEF = Size(
    "brief",
    groups=1,
    groups_with_peers=1,
    tensorflow_groups=1,
    turn_sec=0.2,
    event_groups=2,
    accuracy_groups=1,
    rounds=10,
    commands=1,
    long_commands=1,
    command_blocks=1,
    sampled_blocks=20,
)
