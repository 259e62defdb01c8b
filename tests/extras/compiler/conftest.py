import pytest

from rlscope.workloads.compiler.evaluator import Evaluator


@pytest.fixture
def evaluator():
    with Evaluator(timeout_sec=1) as evaluator:
        yield evaluator
