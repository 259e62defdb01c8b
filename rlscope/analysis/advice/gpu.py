"""The GPU idles between tiny kernels, each of which costs more to launch than to run."""

from rlscope.analysis.advice.finding import Finding, percent
from rlscope.analysis.advice.run import Row, Run, seconds_of
from rlscope.stages import STARTUP
from rlscope.wording import duration

FEWEST_KERNELS = 1000
MOST_BUSY_SHARE = 0.25
# About the time that any kernel takes, however little it computes.
TINY_KERNEL_SEC = 8e-6
LEAST_DRIVING_SHARE = 0.3
# With more than this for each kernel, the time goes elsewhere, such as into starting CUDA.
MOST_DRIVING_SEC = 3e-4


def launch_bound(run: Run) -> Finding | None:
    gpu = run.summary.get("gpu")
    if not gpu:
        return None
    own = [row for row in gpu.get("operations", ()) if row["role"] == "main" and row["stage"] != STARTUP]
    kernels, copies = (sum(row[name] for row in own) for name in ("kernels", "copies"))
    if kernels < FEWEST_KERNELS:
        return None
    kernel_sec = gpu["kernel_sec"] / sum(row["kernels"] for row in gpu["operations"])
    covered = [row for row in run.rows if row["resource"]]
    covered_sec = seconds_of(covered)
    busy_sec = covered_sec - seconds_of(covered, resource="CPU")
    driving_sec = _driving_sec(covered)
    if (
        kernel_sec > TINY_KERNEL_SEC
        or busy_sec >= MOST_BUSY_SHARE * covered_sec
        or not LEAST_DRIVING_SHARE * covered_sec <= driving_sec <= MOST_DRIVING_SEC * kernels
    ):
        return None
    evidence = (
        f"The GPU is busy for {percent(busy_sec / covered_sec)} of the training time. Its {kernels:,.0f} "
        f"kernels take {duration(kernel_sec)} each, and the CPU needs {duration(driving_sec / kernels)} in "
        f"the backend and CUDA for each. There are {copies:,.0f} copies."
    )
    if all(row["call_sec"] is not None for row in own):
        launching, waiting = (sum(row[name] for row in own) for name in ("call_sec", "sync_sec"))
        evidence += (
            f" Launches and other CUDA calls take {duration(launching)}, and waits for copies and results "
            f"{duration(waiting)}."
        )
    return run.finding(
        "launch-bound-gpu",
        "The GPU is launch-bound, so the CPU is probably faster",
        evidence,
        "Doing the same arithmetic in no time",
        _driving_sec(run.rows),
        f"Stay on the CPU, with {_on_the_cpu(run)}. A GPU pays off with larger networks or batches.",
        "The CPU rounds differently and has other random numbers, so a seeded run does not repeat.",
    )


def _driving_sec(rows: list[Row]) -> float:
    """In the backend, in CUDA calls, and waiting for the GPU, which has no category."""
    return sum(row["seconds"] for row in rows if row["category"] in ("Backend", "CUDA", ""))


def _on_the_cpu(run: Run) -> str:
    if run.backend == "jax":
        return "`JAX_PLATFORMS=cpu`"
    return "`CUDA_VISIBLE_DEVICES=''`" if run.backend == "tensorflow" else "`device='cpu'`"
