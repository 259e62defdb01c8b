"""`fig=compiler` and `fig=text`, through the real driver."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def all_run(directory, **knobs):
    knobs |= {"RLSCOPE_DIR": str(directory), "repetitions": "1", "calibrate": "no", "max_passes": "1"}
    done = subprocess.run(
        [ROOT / "run_bench.sh", "all_run"], env=os.environ | knobs, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    (folder,) = (directory / "output" / knobs["fig"]).iterdir()
    assert list((folder / "plots").glob("*.png"))
    assert (folder / "report.html").exists()
    return folder


def seconds(cell, **wanted):
    rows = json.loads((cell / "summary.json").read_text())["breakdown"]
    return sum(row["seconds"] for row in rows if (wanted | {"role": "main"}).items() <= row.items())


def test_the_compiler_study_shows_llvm_as_the_simulator_and_compares_the_searches(tmp_path):
    folder = all_run(tmp_path, fig="compiler", samples="4")
    assert (
        seconds(folder / "ppo", category="Simulator") > 0.5 * seconds(folder / "ppo", stage="Simulation") > 0
    )
    assert seconds(folder / "ppo", stage="Backpropagation") > 0
    rows = (folder / "searches.samples_4/report_searches.txt").read_text().splitlines()[1:]
    assert [row.split("|")[0] for row in rows] == ["random", "greedy", "genetic", "opentuner", "ppo"]


def test_the_text_study_shows_tokenising(tmp_path):
    folder = all_run(tmp_path, fig="text")
    assert seconds(folder / "numeric", operation="tokenize") == 0
    for encoder in ("nn_embedding", "bert-embedding"):
        assert seconds(folder / encoder, operation="tokenize") > 0
        assert min(seconds(folder / encoder, stage=stage) for stage in ("Simulation", "Inference")) > 0
    assert seconds(folder / "bert-embedding", category="Backend") > 5 * seconds(
        folder / "numeric", category="Backend"
    )
