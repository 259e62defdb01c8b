"""Runs each page's quick blocks in one shell, in a directory that holds `train.py` and `run_bench.sh`."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from manual import CHECKOUT, PAGES, Page


def run_quick_blocks(page, directory):
    shutil.copy(Path(__file__).with_name("train.py"), directory)
    (directory / "run_bench.sh").symlink_to(CHECKOUT / "run_bench.sh")
    return subprocess.run(
        ["bash", "-e", "-x", "-o", "pipefail", "-c", page.quick_script],
        cwd=directory,
        env=os.environ | {"RLSCOPE_DIR": str(directory)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.mark.integration
@pytest.mark.parametrize("page", [page for page in PAGES if page.quick_script], ids=str)
def test_the_quick_commands_work(page, tmp_path):
    finished = run_quick_blocks(page, tmp_path)
    assert finished.returncode == 0, finished.stdout


def test_only_marked_blocks_run_in_order_until_one_fails(tmp_path):
    blocks = [
        ("<!-- quick: word=hidden -->", "echo $word >> log"),
        ("Not marked:", "echo unmarked >> log"),
        ("<!-- quick -->", "echo $word again >> log\n(exit 3)\necho too late >> log"),
    ]
    page = Page(tmp_path / "page.md")
    page.path.write_text("".join(f"{before}\n```sh\n{code}\n```\n" for before, code in blocks))
    assert run_quick_blocks(page, tmp_path).returncode == 3
    assert (tmp_path / "log").read_text() == "hidden\nhidden again\n"
