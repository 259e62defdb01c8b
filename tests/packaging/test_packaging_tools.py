import re
import shlex
import sys
from importlib.metadata import distribution

import pytest

PROJECT = distribution("rlscope")
SCRIPTS = {script.name: script for script in PROJECT.entry_points}


def output_of(call, monkeypatch, capsys, status=0):
    monkeypatch.setattr(sys, "argv", shlex.split(call))
    with pytest.raises(SystemExit) as ending:
        SCRIPTS[sys.argv[0]].load()()
    printed = "".join(capsys.readouterr())
    assert ending.value.code == status, printed
    return printed


@pytest.mark.parametrize("tool", [*SCRIPTS, "rls-run --task TexMetricsTask"])
def test_every_tool_has_a_version_and_help_with_an_example(tool, monkeypatch, capsys):
    assert output_of(f"{tool} --version", monkeypatch, capsys) == f"rlscope {PROJECT.version}\n"
    assert re.search(f"Examples?:.*{tool} ", output_of(f"{tool} --help", monkeypatch, capsys), re.DOTALL)


@pytest.mark.parametrize(
    "call",
    [
        "rls-calibrate --rlscope-directory D FLAGS python train.py",
        "rls-run-expr FLAGS --run python train.py",
        "rls-run --rlscope-directory D FLAGS",
        "rls-run --task OverlapStackedBarTask --rlscope-directory D FLAGS",
        "rls-run --task TexMetricsTask --directory D --algo-choice-csv times.csv FLAGS",
        "rls-util-sampler --rlscope-directory D FLAGS",
        "rls-bench stable-baselines --algo ppo2 --env CartPole-v1 FLAGS",
        "rls-quick-expr --expr total_training_time --lunar FLAGS",
    ],
)
def test_the_tools_of_2021_take_the_flags_that_they_had_in_common(call, tmp_path, monkeypatch, capsys):
    flags = "--dry-run --debug --pdb --debug-single-thread --replace --skip-error --verbosity commands"
    monkeypatch.chdir(tmp_path)
    assert output_of(call.replace("FLAGS", flags), monkeypatch, capsys)
    assert not list(tmp_path.iterdir())


def test_rls_bench_keeps_each_framework_to_its_own_cells_environment_and_folder(monkeypatch, capsys):
    def planned(words, status=0):
        return output_of(f"rls-bench {words} --dry-run --dir /absent", monkeypatch, capsys, status)

    plan = planned("jax --algo-env-group algorithm_choice_1a_med_complexity")
    assert re.findall(r"/torch/bin/python -m rlscope.workloads.jax --algo (\w+)", plan) == ["ddpg", "sac"]
    assert "cannot train them: a2c Walker2DBulletEnv-v0, ppo2" in plan and "/absent/jax/config_" in plan
    assert "/tensorflow/bin/python -m rlscope.workloads.tf_agents" in planned("tf-agents --algo td3")
    assert "reagent has no a2c trainer; choose from td3" in planned("reagent", status=2)
