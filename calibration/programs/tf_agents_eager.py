"""The study's annotated tf-agents trainer without `tf.function`. A block is two steps and two updates."""

import os
from contextlib import suppress

import rlscope.api as rlscope
from rlscope.bench.subjects.serve import serve
from rlscope.workloads.command import confine_libraries
from rlscope.workloads.run import Run
from rlscope.workloads.settings import resolve

ALGO, ENV = "td3", "Walker2DBulletEnv-v0"


def main() -> None:
    confine_libraries("cpu")
    from rlscope.workloads.tf_agents.trainer import Trainer

    rlscope.handle_rlscope_args(directory=os.curdir, adapters=False)
    settings = resolve(ALGO, ENV)[0] | {"train_freq": 2, "gradient_steps": 2, "learning_starts": 4}
    trainer = Trainer(Run(ALGO, ENV, int(os.environ["RLSCOPE_REPETITION"]), settings, False, rlscope.prof))

    def block() -> None:
        with suppress(StopIteration):
            trainer.train(next_pass=iter([None]).__next__)

    serve(block, warm_up=4)


if __name__ == "__main__":
    main()
