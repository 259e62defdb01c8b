"""The GPU tracer's switches, which rls-prof and rls-calibrate share."""

from typing import Annotated

import typer

from rlscope.errors import RLScopeError
from rlscope.tracer.settings import Flags, spelling

_WITHOUT_OPERATIONS = ("disable", "just_sample_util", "disable_pyprof", "disable_pyprof_annotations")

ApiCalls = Annotated[bool, typer.Option(help="Time CUDA's runtime and driver calls.")]
ApiEvents = Annotated[bool, typer.Option(help="Keep each of those calls, and not only their totals.")]
Activities = Annotated[bool, typer.Option(help="Record the GPU's kernels, copies and sets.")]
GpuHw = Annotated[
    bool,
    typer.Option(
        "--gpu-hw", help="Read the GPU's hardware counters; beside repetitions, in runs of their own."
    ),
]


def wants_counters(gpu_hw: bool, config: str, flags: Flags) -> bool:
    if not (gpu_hw or config == "gpu-hw") or flags.get("disable_gpu_hw"):
        return False
    obstacles = [spelling(name) for name in _WITHOUT_OPERATIONS if flags.get(name)]
    if config in ("uninstrumented", "check"):
        obstacles = [f"--config {config}"]
    if obstacles:
        raise RLScopeError(f"--gpu-hw needs the operations, which {obstacles[0]} does not record")
    return True
