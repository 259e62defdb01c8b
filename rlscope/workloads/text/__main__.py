"""A measured window of text PPO: one cell of `fig=text ./run_bench.sh all_run`."""

import argparse
import os
import sys

import rlscope.api as rlscope
from rlscope.errors import RLScopeError
from rlscope.workloads.command import confine_libraries
from rlscope.workloads.text import settings

NAME = "python -m rlscope.workloads.text"


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=NAME,
        description="Train PPO on one kind of observation for a short window. rls-text-ppo trains an agent.",
        epilog=f"Example: rls-prof {NAME} --model_name bert-embedding",
    )
    parser.add_argument("--env_name", default="CartPole-v1")
    parser.add_argument("--model_name", required=True, choices=settings.MODEL_NAMES)
    parser.add_argument("--trans_model_name", default=settings.DEFAULT_LANGUAGE_MODEL)
    parser.add_argument("--device", choices=("auto", "cpu"), default="auto", help="cpu: hide the GPUs")
    repetition = os.environ.get("RLSCOPE_REPETITION") or "1"
    parser.add_argument("--seed", type=int, default=repetition, help="default: $RLSCOPE_REPETITION, else 1")
    rlscope.add_rlscope_arguments(parser)
    return parser.parse_args()


def main() -> None:
    options = _parse()
    confine_libraries(options.device)
    directory = options.rlscope_directory or os.curdir
    rlscope.handle_rlscope_args(args=options, directory=directory, reports_progress=True, delay=True)
    try:
        settings.require_extra()
        from rlscope.workloads.text.study import measure

        design = settings.Design(options.env_name, None, options.model_name, options.trans_model_name)
        measure(design, options.seed, rlscope.prof)
    except RLScopeError as error:
        print(f"{NAME}: {error}", file=sys.stderr)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
