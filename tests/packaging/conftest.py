import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """A fresh clone of the working tree, uncommitted edits included."""
    folder = tmp_path_factory.mktemp("source")
    git = ["git", f"--git-dir={folder / 'repository'}", f"--work-tree={CHECKOUT}"]
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", "init", "--quiet", "--bare", folder / "repository"], check=True)
    subprocess.run([*git, "add", "."], cwd=CHECKOUT, check=True)
    subprocess.run([*git, *author, "commit", "--quiet", "--no-verify", "-m", "Snapshot"], check=True)
    subprocess.run(["git", "clone", "--quiet", folder / "repository", folder / "clone"], check=True)
    return folder / "clone"


@pytest.fixture(scope="session")
def archives(clone, tmp_path_factory):
    """The sdist, and the wheel that `build` makes from it."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, clone], cwd=folder, check=True)
    (sdist,), (wheel,) = folder.glob("*.tar.gz"), folder.glob("*.whl")
    return sdist, wheel
