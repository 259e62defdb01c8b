"""The flags that `rls-bench` and `rls-quick-expr` share: which workloads, and how they train."""

import sys
from collections.abc import Sequence
from enum import Enum
from typing import Annotated

import typer

from rlscope.bench.selectors import GROUPS
from rlscope.cli.app import run_app
from rlscope.errors import RLScopeError
from rlscope.tracer.settings import Flags, join_flags, spelling, split_flags


class Scale(str, Enum):
    short = "short"
    full = "full"


class Device(str, Enum):
    auto = "auto"
    cpu = "cpu"


Algo = Annotated[str | None, typer.Option("--algo", metavar="NAME", help="Only this algorithm.")]
Env = Annotated[str | None, typer.Option("--env", "--env-id", metavar="ID", help="Only this environment.")]
Groups = Annotated[
    list[str] | None, typer.Option("--algo-env-group", metavar="GROUP", help=f"Add {', '.join(GROUPS)}.")
]
Lunar = Annotated[bool, typer.Option("--lunar", help="Add the LunarLander workloads.")]
Atari = Annotated[bool, typer.Option("--atari", help="Add the workloads on Pong and the landers.")]
Bullet = Annotated[bool, typer.Option("--bullet", help="Add the PyBullet workloads.")]
Timesteps = Annotated[
    int | None, typer.Option("--n-timesteps", min=1, metavar="N", help="Train for this many steps.")
]
DeviceOption = Annotated[Device, typer.Option("--device", help="cpu hides the GPUs.")]
Seed = Annotated[
    int | None,
    typer.Option("--seed", min=0, metavar="N", help="One seed for all, not the repetition's number."),
]
# Existing calls name these files. Each run carries its own costs, so none is read.
CalibrationFile = Annotated[
    str | None,
    typer.Option(
        "--cupti-overhead-json",
        "--LD-PRELOAD-overhead-json",
        "--python-annotation-json",
        "--python-clib-interception-tensorflow-json",
        "--python-clib-interception-simulator-json",
        hidden=True,
    ),
]
TRACER_FLAGS_HELP = "--rlscope-* flags, such as --rlscope-max-passes, reach every run."


def trainer_arguments(device: Device, seed: int | None, flags: Flags) -> list[str]:
    words = ["--device", "cpu"] if device is Device.cpu else []
    return words + ([] if seed is None else ["--seed", str(seed)]) + join_flags(flags)


def run_with_tracer_flags(app: typer.Typer, name: str, argv: Sequence[str] | None) -> None:
    """Run `app` with the `--rlscope-*` flags as its context's object."""
    try:
        flags, words = split_flags(sys.argv[1:] if argv is None else argv)
        for flag in flags.keys() & {"directory", "repetitions", "logfile"}:
            raise RLScopeError(f"{spelling(flag)} does not apply here: see --dir and --help")
    except RLScopeError as error:
        print(f"{name}: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    run_app(app, name, words, obj=flags)
