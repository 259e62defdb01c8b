"""Environments in subprocesses: the round trip costs more than it saves, or one worker holds up the rest."""

from rlscope.analysis.advice.finding import Finding, percent
from rlscope.analysis.advice.run import Run, seconds_of
from rlscope.stages import SIMULATION
from rlscope.wording import counted, duration

LEAST_SHARE = 0.2
LEAST_SLOWDOWN = 1.5
NOTABLE_RESETS = 0.3
UNEVEN_WORK = 1.5


def costly_subprocesses(run: Run) -> Finding | None:
    if not run.worker_wait:
        return None
    stepping, own = run.steady_sec(SIMULATION), _in_process_sec(run)
    if stepping < LEAST_SLOWDOWN * own or run.share(stepping - own) < LEAST_SHARE:
        return None
    transfer = stepping - run.worker_wait["simulation_sec"] - run.worker_wait["slowest_sec"]
    vector = "`DummyVecEnv` for `SubprocVecEnv`" if run.is_stable_baselines else "`SyncVectorEnv`, say"
    return run.finding(
        "costly-subprocesses",
        "Subprocess environments cost more than they save",
        f"Stepping {counted(run.worker_wait['workers'], 'worker')} takes {duration(stepping)}, of which "
        f"{duration(transfer)} is pickling, pipes and scheduling. One after the other, their simulations "
        f"would take about {duration(own)}.",
        # The main process also acts more slowly after each wait, because its caches have gone cold.
        "Collecting experience for free",
        run.collecting_sec,
        f"Step the environments in the main process, with {vector}.",
    )


def stragglers(run: Run) -> Finding | None:
    wait = run.worker_wait
    # Cheap steps end one after another only because they are sent one after another.
    if not wait or run.share(wait["slowest_sec"]) < LEAST_SHARE or costly_subprocesses(run):
        return None
    work = _work_of_workers(run)
    whole = sum(work.values())
    if whole <= 0:
        return None
    resets = seconds_of(run.summary["breakdown"], role="worker", stage=SIMULATION, operation="reset") / whole
    busiest = max(work, key=lambda name: work[name])
    others = (whole - work[busiest]) / max(len(work) - 1, 1)
    evidence = (
        f"The main process spends {percent(run.share(wait['slowest_sec']))} of the training time waiting for "
        f"the slowest of {counted(wait['workers'], 'worker')}."
    )
    ideal, remaining, caution = "Spreading the same work evenly", wait["simulation_sec"], None
    if resets >= NOTABLE_RESETS:
        evidence += f" Resets are {percent(resets)} of their work, and each one holds up all the others."
        change = "Make `reset` cheaper: restore a saved state, and do not rebuild the scene."
        ideal, remaining = "Stepping in no time", 0.0
    elif others > 0 and work[busiest] >= UNEVEN_WORK * others:
        evidence += f" {busiest} simulates {work[busiest] / others:.1f} times as long as the others."
        change = "Give every worker the same mix of tasks in each step, several environments to a worker."
    elif run.cores and wait["workers"] > run.cores:
        evidence += f" They take turns on {counted(run.cores, 'core')}."
        change = f"Put the environments into {counted(run.cores, 'worker')}, several to each."
    else:
        change = (
            "Put several environments into each worker, so that slow and quick steps average out, or take "
            "whichever finish first, as EnvPool's asynchronous mode does."
        )
        caution = "Asynchronous stepping alters learning: quick episodes are sampled more often."
    return run.finding(
        "stragglers",
        "Workers wait for the slowest one",
        evidence,
        ideal,
        run.seconds(SIMULATION) - remaining,
        change,
        caution,
    )


def _work_of_workers(run: Run) -> dict[str, float]:
    work: dict[str, float] = {}
    for row in run.summary["breakdown"]:
        if row["role"] == "worker" and row["stage"] == SIMULATION:
            work[row["process"]] = work.get(row["process"], 0.0) + row["seconds"]
    return work


def _in_process_sec(run: Run) -> float:
    """The workers' simulation during the main process's window, which may be a part of their lives.

    The wait alone misses what they simulate while the main process is still sending actions.
    """
    lives: dict[str, float] = {process["process"]: process["wall_sec"] for process in run.processes}
    window: float = run.summary["wall_sec"]
    prorated = sum(
        seconds * window / max(lives.get(name, window), window)
        for name, seconds in _work_of_workers(run).items()
    )
    wait = run.summary["worker_wait"]
    return max(prorated, wait["workers"] * wait["simulation_sec"])
