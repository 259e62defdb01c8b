"""A measured window of PPO on the nine kernels: the cell of `fig=compiler ./run_bench.sh all_run`."""

import argparse
import sys

from rlscope.workloads.compiler.evaluator import Evaluator
from rlscope.workloads.compiler.objective import Budget, Objective
from rlscope.workloads.compiler.programs import KERNELS, load_files
from rlscope.workloads.compiler.settings import PPO_MODE, PPO_STEPS
from rlscope.workloads.extras import measure_ppo, require_extra, run_cell

NAME = "python -m rlscope.workloads.compiler"
_WHOLE_TRAINING = 500 * PPO_STEPS  # AutoPhase's 500 episodes


def _measure(options: argparse.Namespace) -> None:
    require_extra("compiler", "gymnasium", "stable_baselines3")
    from rlscope.workloads.compiler import ppo

    with Evaluator() as evaluator:
        budget = Budget(sys.maxsize)
        objectives = [Objective(evaluator, [each], budget) for each in load_files(evaluator, list(KERNELS))]
        model = ppo.new_model(objectives, PPO_MODE, PPO_STEPS, options.seed)
        measure_ppo(
            model,
            lambda: model.learn(1, reset_num_timesteps=False, log_interval=None),
            "HLSMulti-v0",
            "Stable-Baselines3",
            ppo.HYPERPARAMETERS | {"n_timesteps": _WHOLE_TRAINING, "seed": options.seed},
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        prog=NAME,
        description="Train PPO on the nine kernels for a short window. `rls-phase ppo` trains a policy.",
        epilog=f"Example: rls-prof {NAME}",
    )
    run_cell(parser, _measure)


if __name__ == "__main__":
    main()
