"""Runs every search on the nine kernels, and a policy on unseen programs. Prints the docs' table."""

from pathlib import Path
from typing import Annotated

import typer

from rlscope.bench import intervals
from rlscope.cli import phase
from rlscope.cli.phase_session import Shared, open_session
from rlscope.report.phase_ordering import comparison_rows

TRAINING_PROGRAMS, UNSEEN_PROGRAMS = 100, 50
UNSEEN_SEED = 100_000


def main(
    samples: Annotated[int, typer.Option(min=1, help="For each kernel.")] = 500,
    training_samples: Annotated[int, typer.Option(min=1, help="For each random program.")] = 150,
    directory: Annotated[Path, typer.Option(help="For the reports.")] = Path("output/compiler_searches"),
) -> None:
    with open_session(Shared(output_directory=directory / "kernels")) as session:
        found = phase.compare(session, samples)
    with open_session(Shared(output_directory=directory / "after_o3")) as session:
        found["genetic `--after-o3`"] = phase.genetic(
            session, max(1, samples // 5), seed=1, length=12, after_o3=True
        )
    training = Shared(bm_name="random", num_pgms=TRAINING_PROGRAMS, output_directory=directory / "training")
    with open_session(training) as session:
        found[f"ppo, training on {TRAINING_PROGRAMS} random programs"] = phase.ppo(session, training_samples)
    unseen = {
        f"its rollout on {UNSEEN_PROGRAMS} unseen random programs": Shared(
            bm_name="random",
            num_pgms=UNSEEN_PROGRAMS,
            csmith_seed=UNSEEN_SEED,
            output_directory=directory / "unseen",
        ),
        "its rollout on the nine kernels": Shared(output_directory=directory / "unseen_kernels"),
    }
    for name, shared in unseen.items():
        with open_session(shared) as session:
            found[name] = phase.rollout(session, training.output_directory / "checkpoint")
    head, *rows = comparison_rows(found)
    print(intervals.table(head, rows))


if __name__ == "__main__":
    typer.run(main)
