"""The backend's thread pool is larger than the cores, or than its operations can use."""

from rlscope import stages
from rlscope.analysis.advice.finding import Finding, percent
from rlscope.analysis.advice.run import Run
from rlscope.wording import counted, duration

LEAST_BACKEND_SHARE = 0.2
LEAST_BUSY_CORES = 1.5
# Waking a pool takes microseconds, so only calls longer than this gain from one.
LONG_CALL_SEC = 5e-5
MOST_TIME_IN_LONG_CALLS = 0.25


def oversubscribed(run: Run) -> Finding | None:
    ceiling_sec = run.seconds(layer="Backend")
    pool = run.number("torch_threads") if run.backend == "torch" else None
    # JAX computes on other threads while its calls return at once, so busy cores say nothing about it.
    if pool == 1 or run.backend == "jax" or run.share(ceiling_sec) < LEAST_BACKEND_SHARE:
        return None
    cores, busy, learners = run.cores, _busy_cores(run), _learners(run)
    ideal, change = "A free backend", "Call `torch.set_num_threads(1)` before the model is built."
    if pool and cores and pool * learners > cores:
        owners = f" in each of {learners} training processes" if learners > 1 else ""
        evidence = f"PyTorch runs {pool:.0f} threads{owners} on {counted(cores, 'core')}."
        evidence += f" The backend takes {percent(run.share(ceiling_sec))} of the training time."
        if cores // learners > 1:
            change += f" Large networks may gain from up to {cores // learners:.0f}."
        if learners > 1:  # Another process's spinning threads hold up this one wherever it is.
            ideal, ceiling_sec = "Training in no time", run.total_sec
    elif busy and busy >= LEAST_BUSY_CORES and _has_short_calls(run) and not _has_threads_of_its_own(run):
        evidence = (
            f"Training keeps {busy:.1f} cores busy, but a backend call takes only "
            f"{duration(ceiling_sec / run.backend_calls())} on average. That is too short to share out, so "
            "the other threads mostly spin."
        )
        if run.backend == "tensorflow":
            change = "Set `TF_NUM_INTRAOP_THREADS=1` and `TF_NUM_INTEROP_THREADS=1`."
        change += " Set `OMP_NUM_THREADS=1` for NumPy's pool. The main gain may be free cores for other runs."
    else:
        return None
    caution = "Sums may round differently, so a seeded run need not repeat bit for bit."
    return run.finding(
        "oversubscribed-threads", "Too many threads", evidence, ideal, ceiling_sec, change, caution
    )


def _has_short_calls(run: Run) -> bool:
    """By time, because even a large network makes mostly short calls. A backward pass is many in one."""
    calls = [
        call
        for call in run.summary.get("native_calls") or ()
        if call["category"] == "Backend" and call["stage"] != stages.STARTUP
    ]
    backward_sec = sum(call["seconds"] for call in calls if call["name"].endswith("run_backward"))
    long_sec = sum(
        call["seconds"]
        for call in calls
        if call["seconds"] > LONG_CALL_SEC * call["calls"] and not call["name"].endswith("run_backward")
    )
    forward_sec = run.seconds(layer="Backend") - backward_sec
    return bool(calls and run.backend_calls()) and long_sec <= MOST_TIME_IN_LONG_CALLS * forward_sec


def _learners(run: Run) -> int:
    """Processes that update a model at the same time, and so have a pool each, as under torchrun."""
    if any("training went on in other processes" in warning for warning in run.summary["warnings"]):
        return 1
    rows = run.summary["breakdown"]
    return len({row["process"] for row in rows if row["stage"] == stages.BACKPROPAGATION}) or 1


def _has_threads_of_its_own(run: Run) -> bool:
    return any(row["role"] == "thread" for row in run.summary["breakdown"])


def _busy_cores(run: Run) -> float | None:
    """In training, if the summary tells it apart: imports keep one core busy, however many the rest uses."""
    slices = [
        piece
        for piece in run.summary.get("over_time") or ()
        if stages.SET_UP not in piece["activities"] and piece.get("cpu_sec") is not None
    ]
    wall_sec = sum(piece["end_sec"] - piece["start_sec"] for piece in slices)
    if wall_sec >= run.total_sec / 2:
        return sum(piece["cpu_sec"] for piece in slices) / wall_sec
    cpu_sec = run.summary.get("cpu_sec")
    return cpu_sec / run.summary["wall_sec"] if cpu_sec else None
