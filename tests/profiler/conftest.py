import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def format_1(tmp_path):
    """A real run of scripts/vector_training.py, recorded in trace format 1. Never record it again."""
    with tarfile.open(Path(__file__).parent / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path / "format-1", filter="data")
    return tmp_path / "format-1"
