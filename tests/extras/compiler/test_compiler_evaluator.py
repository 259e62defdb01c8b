import dataclasses
import hashlib
import os
import random
import re
import signal
import subprocess

import pytest

from rlscope.errors import RLScopeError
from rlscope.workloads.compiler import toolchain
from rlscope.workloads.compiler.evaluator import Evaluator
from rlscope.workloads.compiler.passes import ACTIONS, parse_passes, pipeline
from rlscope.workloads.compiler.programs import KERNELS, load_benchmark

MEM2REG, STRIP = 38, 3


def program_of(evaluator, tmp_path, text):
    (tmp_path / "own.c").write_text(text)
    return evaluator.load(tmp_path / "own.c")


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_gives_the_native_result_under_any_order(evaluator, tmp_path, name):
    subprocess.run(["gcc", "-fsanitize=undefined", "-o", tmp_path / name, KERNELS[name]], check=True)
    native = subprocess.run([tmp_path / name], capture_output=True)
    program = evaluator.load(KERNELS[name])
    assert (program.result, native.stderr) == (
        (native.returncode, hashlib.sha256(native.stdout).digest()),
        b"",
    )
    choose = random.Random(name).choices
    for passes in (ACTIONS, *(choose(ACTIONS, k=45) for _ in range(5))):
        assert evaluator.evaluate(program, passes).failure is None
    assert evaluator.evaluate(program, (), after_o3=True).cycles < program.o0_cycles / 2
    evaluator.worker.ask("optimise", program.bitcode, pipeline((), after_o3=True))
    assert not re.search(rb"<\d+ x ", evaluator.worker.ask("text"))


def test_cycles_repeat_and_equal_ir_is_run_once(evaluator, monkeypatch):
    program = evaluator.load(KERNELS["matmul"])
    first = evaluator.evaluate(program, [MEM2REG])
    requests, ask = [], evaluator.worker.ask
    monkeypatch.setattr(evaluator.worker, "ask", lambda *words: requests.append(words[0]) or ask(*words))
    assert evaluator.evaluate(program, [MEM2REG, MEM2REG]) == first
    assert requests == ["optimise"]
    evaluator.forget()
    assert evaluator.evaluate(program, [MEM2REG]) == first
    assert "run" in requests


def test_a_result_unlike_that_of_o0_is_a_failure(evaluator):
    program = dataclasses.replace(evaluator.load(KERNELS["matmul"]), result=(0, b"another output"))
    outcome = evaluator.evaluate(program, [MEM2REG])
    assert (outcome.cycles, "differs" in outcome.failure) == (10**7, True)


def test_a_crash_of_llvm_costs_one_evaluation(evaluator):
    program = evaluator.load(KERNELS["matmul"])
    os.kill(evaluator.worker._process.pid, signal.SIGSEGV)
    assert "LLVM crashed" in evaluator.evaluate(program, [STRIP]).failure
    assert evaluator.evaluate(program, [MEM2REG]).cycles < program.o0_cycles


def test_an_endless_build_costs_one_evaluation(evaluator, tmp_path):
    program = evaluator.load(KERNELS["matmul"])
    (tmp_path / "endless.c").write_text("int main() { for (;;); }")
    endless = dataclasses.replace(program, bitcode=evaluator.compile(tmp_path / "endless.c", ["-O0"]))
    assert "time limit" in evaluator.evaluate(endless, [STRIP]).failure
    assert evaluator.evaluate(program, [MEM2REG]).failure is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("int main() { return x; }", "use of undeclared identifier 'x'"),
        ("int helper() { return 1; }", "no main function"),
        ("int absent(void); int main() { return absent(); }", "uses absent"),
        ("int main() { return *(volatile int *)0; }", "crashed"),
        (
            '#include <stdio.h>\n#include <unistd.h>\nint main() { printf("%d", getpid()); }',
            "two runs at -O0 differ",
        ),
    ],
)
def test_an_unusable_program_is_refused_with_the_cause(evaluator, tmp_path, text, cause):
    with pytest.raises(RLScopeError, match=cause):
        program_of(evaluator, tmp_path, text)


def test_a_program_may_exit_and_use_the_c_library(evaluator, tmp_path):
    text = "#include <math.h>\n#include <stdlib.h>\nint main() { exit(sqrt(49) + (rand() < 0)); }"
    program = program_of(evaluator, tmp_path, text)
    assert (program.result[0], evaluator.evaluate(program, [MEM2REG]).failure) == (7, None)


def test_only_our_own_scratch_directory_is_removed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.txt").touch()
    found = []
    for _ in range(2):
        with Evaluator(tmp_path) as evaluator:
            found.append([(each.name, each.o0_cycles) for each in load_benchmark(evaluator, "random", 2)])
    assert found[0] == found[1]
    assert os.listdir(tmp_path) == ["mine.txt"]


@pytest.mark.parametrize(("name", "package"), [("CLANG", "clang-14"), ("LIBRARY", "libllvm14")])
def test_a_missing_tool_gets_the_install_command(monkeypatch, name, package):
    monkeypatch.setattr(toolchain, name, "absent")
    with pytest.raises(RLScopeError, match=f"apt-get install {package}"), Evaluator() as evaluator:
        evaluator.load(KERNELS["matmul"])


@pytest.mark.parametrize("text", ["38 7", "[38, 7]", "mem2reg,gvn", " -mem2reg\t--gvn\r\n"])
def test_a_list_is_read_as_users_type_it(text):
    assert parse_passes(text) == (38, 7)


def test_constructors_run_and_no_program_sees_the_one_before(evaluator, tmp_path):
    uses_abs = '#include <stdio.h>\nint abs(int); int main() { fputs("x", stdout); return abs(-3); }'
    defines_abs = """
        static volatile int n;
        __attribute__((constructor(102))) static void second() { n *= 5; }
        __attribute__((constructor(101))) static void first(void) { n += 2; }
        int abs(int x) { return x + n; }
        int main() { return abs(1); }
    """
    for text, status in [(uses_abs, 3), (defines_abs, 11)] * 2:
        program = program_of(evaluator, tmp_path, text)
        assert program.result[0] == status
        assert evaluator.evaluate(program, ACTIONS, after_o3=True).failure is None


@pytest.mark.parametrize(
    "text",
    [
        "volatile long a = 1L << 62; int main() { return (__int128)a * 7 / a; }",
        "volatile double _Complex z = 1 + 2i; int main() { return 10 + (int)(z * z); }",
        "#include <stdlib.h>\nvoid last(void) { _Exit(7); } int main() { atexit(last); }",
    ],
    ids=["128 bits", "complex", "atexit"],
)
def test_what_a_linker_would_add_is_there(evaluator, tmp_path, text):
    assert program_of(evaluator, tmp_path, text).result[0] == 7
