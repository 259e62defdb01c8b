"""From files on disk to the summary."""

import io
import json
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlscope import results
from rlscope.trace import gpu_layout, gpu_records

CHECKOUT = Path(__file__).parents[2]
WRITE = "import sys, calibration.timeline_speed as speed; speed.write_run(speed.Path(sys.argv[1]), 3)"


def synthetic_run(directory):
    directory.mkdir(parents=True)
    subprocess.run([sys.executable, "-c", WRITE, directory], cwd=CHECKOUT, check=True)
    return directory


@given(st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=5), max_size=8), st.integers(1, 6))
def test_records_come_out_sorted_however_late_they_were_written(batches, chunk):
    records = np.zeros(sum(map(len, batches)), gpu_layout.CALL)
    records["start_ns"], records["correlation"] = sum(batches, []), range(len(records))
    sizes = [len(batch) * records.itemsize for batch in batches]
    extents = [(sum(sizes[:number]), size) for number, size in enumerate(sizes)]
    with mock.patch.object(gpu_records, "CHUNK", chunk):
        parts = list(gpu_records.by_start(io.BytesIO(records.tobytes()), extents, records.dtype))
    assert sum((part.tolist() for part in parts), []) == sorted(records.tolist(), key=lambda row: row[0])


def test_records_that_stay_on_disk_give_the_same_summary(tmp_path, monkeypatch):
    run = synthetic_run(tmp_path / "run")
    in_memory, files = results.rebuild(run, figure=False), sorted(run.rglob("*"))
    monkeypatch.setattr(gpu_records, "LARGEST_IN_MEMORY", 0)
    assert results.rebuild(run, figure=False) == in_memory
    assert sorted(run.rglob("*")) == files
    launchers = {row["operation"]: row["kernels"] for row in in_memory["gpu"]["operations"]}
    assert all(
        launchers[name] == pytest.approx(8192, rel=0.02) for name in ("step", "inference", "train_step")
    )
    assert in_memory["complete"]


def test_a_calibration_corrects_each_repetition_and_their_mean(tmp_path):
    from rlscope.analysis.cuda_costs import cupti_file
    from rlscope.cuda_calibration import FILES

    run = synthetic_run(results.repetition_directory(tmp_path, 1))
    before = results.rebuild(run, figure=False)
    assert any("--calibrate" in warning for warning in before["warnings"])
    path = tmp_path / FILES[0]
    path.parent.mkdir()
    path.write_text(json.dumps(cupti_file([{"cudaLaunchKernel": 500.0}])))
    after = results.rebuild(tmp_path, figure=False)
    launches = next(row["calls"] for row in after["gpu"]["api_calls"] if row["name"] == "cudaLaunchKernel")
    assert after["overhead_sec"] - before["overhead_sec"] == pytest.approx(launches * 500e-9, rel=0.02)
    assert results.rebuild(run, figure=False)["overhead_sec"] == after["overhead_sec"]
    assert not any("--calibrate" in warning for warning in after["warnings"])


@pytest.mark.integration
def test_the_benchmark_prints_its_runs():
    command = [sys.executable, "-m", "calibration.timeline_speed", "--brief"]
    runs = json.loads(subprocess.check_output(command, cwd=CHECKOUT))["runs"]
    assert runs[0]["events"] < runs[1]["events"]
    assert all(min(run["seconds"]) > 0 and run["peak_mb"] > 0 for run in runs)
