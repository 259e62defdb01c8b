import os
import subprocess

import pytest

# These networks are tiny, and idle threads that spin make them slow on a busy machine.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture
def run_here(tmp_path, monkeypatch, capsys):
    """Calls a command's Typer app in this process, which has PyTorch loaded already."""
    from rlscope.cli.app import run_app

    monkeypatch.chdir(tmp_path)

    def run(module, *arguments):
        arguments = list(map(str, arguments))
        monkeypatch.setattr("sys.argv", [module.NAME, *arguments])
        with pytest.raises(SystemExit) as ending:
            run_app(module.app, module.NAME, arguments)
        return subprocess.CompletedProcess(arguments, ending.value.code, *capsys.readouterr())

    return run
