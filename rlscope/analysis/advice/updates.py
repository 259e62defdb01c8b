"""Updates spend their time in Python, and not in the backend's arithmetic."""

from rlscope.analysis.advice.finding import Finding, percent
from rlscope.analysis.advice.run import Run
from rlscope.stages import BACKPROPAGATION
from rlscope.wording import duration

LEAST_SHARE = 0.2
LEAST_SHARE_OF_UPDATES = 0.38
# A compiled update enters the backend a few dozen times at most, and an eager one hundreds of times.
FEWEST_EAGER_CALLS = 100
_LOOPS = "Replace loops over samples, in the replay buffer and the loss, with operations on the whole batch."
_COMPILERS = {
    "torch": "Then cut the calls, with `fused=True` in the optimiser or `torch.compile`.",
    "tensorflow": "Put the whole update in one `tf.function`.",
    "jax": "Put the whole update under one `jax.jit`.",
}


def python_bound(run: Run) -> Finding | None:
    python, updating = run.steady_sec(BACKPROPAGATION, "Python"), run.steady_sec(BACKPROPAGATION)
    calls = run.backend_calls(BACKPROPAGATION)
    # Where no native call was timed, all looks like Python.
    if not calls or run.share(python) < LEAST_SHARE or python < LEAST_SHARE_OF_UPDATES * updating:
        return None
    evidence = (
        f"Updates take {percent(run.share(updating))} of the training time, "
        f"and spend {percent(python / updating)} of it in Python and NumPy."
    )
    change = _LOOPS
    if updates := run.summary.get("updates"):
        call_sec = run.seconds(BACKPROPAGATION, "Backend") / calls
        evidence += f" Each enters the backend {calls / updates:,.0f} times, for {duration(call_sec)} a time."
        if calls / updates >= FEWEST_EAGER_CALLS and run.backend:
            change = _for_eager_updates(run)
    return run.finding(
        "python-bound-updates",
        "Updates are bound by Python",
        evidence,
        # Fewer, larger operations save backend time as well.
        "A free update",
        run.seconds(BACKPROPAGATION),
        change,
    )


def _for_eager_updates(run: Run) -> str:
    if run.backend == "torch" and run.is_stable_baselines:
        return (
            "Pass `policy_kwargs={'optimizer_kwargs': {'fused': True}}` if the optimiser is Adam, or move to "
            "sbx, which compiles each update."
        )
    compiler = _COMPILERS[run.backend or ""]
    return f"{_LOOPS} {compiler}" if run.backend == "torch" else compiler
