"""Turns the traces of one run into its summary. docs/summary.md describes the fields."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from rlscope import stages
from rlscope.analysis import timeline
from rlscope.analysis.correction import REPORTED_COSTS, costs_in_ticks
from rlscope.analysis.counters import summarize_counters
from rlscope.analysis.endings import Endings
from rlscope.analysis.totals import FIRST_REAL_OPERATION, History, Row, Totals, has_operations
from rlscope.analysis.workers import split_wait
from rlscope.trace.layout import Ending
from rlscope.trace.reader import Trace
from rlscope.tracer.progress import NOT_REPORTED
from rlscope.tracer.settings import spelling

FORMAT = 1
Summary = dict[str, Any]
# A row that holds only the tracer's own work ends up around zero. That is no over-correction.
_NOTABLE_OVERSHOOT = 1e-4
_BACKENDS = {"torch", "tensorflow", "jax"}


def find_main(traces: Sequence[Trace]) -> Trace:
    """The first process that trains. Under torchrun, rank 0."""
    ordered = sorted(traces, key=_birth)
    training = [trace for trace in ordered if _trains(trace)]
    if not training:
        return ordered[0]
    return min(training, key=lambda trace: trace.notes["environment"].get("RANK", "0") != "0")


def _trains(trace: Trace) -> bool:
    """A launcher may reset an environment just to look at it."""
    opened = {
        trace.operation_names.get(number)
        for number in trace.sites["operation"].tolist()
        if number >= FIRST_REAL_OPERATION
    }
    return bool(trace.window_phases or opened - {"reset"})


def _birth(trace: Trace) -> int:
    return int(trace.header["start"]["monotonic_ns"])


def summarize(traces: Sequence[Trace], check: dict[str, Any] | None, missing: Sequence[str]) -> Summary:
    """`missing` says which data did not reach us."""
    main = find_main(traces)
    ordered = [main, *sorted((trace for trace in traces if trace is not main), key=_birth)]
    cost_scale = check["cost_scale"] if check else 1.0
    warnings = dict.fromkeys(missing, True)
    names = _process_names(ordered)
    endings = Endings(ordered)
    warnings |= dict.fromkeys(endings.what_was_cut_short(names), True)
    processes, breakdown = [], []
    for trace, name in zip(ordered, names, strict=True):
        totals, role = Totals(trace, cost_scale), "main" if trace is main else "worker"
        breakdown += totals.rows(name, role)
        processes.append(
            {
                "process": name,
                "role": role,
                "wall_sec": totals.wall_sec,
                "overhead_sec": totals.overhead_sec,
                "cpu_sec": History(trace).in_window("cpu_sec"),
                "ending": endings.name_of(trace),
            }
        )
        warnings |= trace.notes.get("warnings", {})
    totals, counts = Totals(main, cost_scale), _counts(main, ordered)
    warnings |= _caveats(main, counts, breakdown)
    if any(_trains(trace) and _birth(trace) > main.last_beat["monotonic_ns"] for trace in ordered[1:]):
        warnings[
            f"training went on in other processes after {names[0]}, whose time alone is shown, had ended"
        ] = False
    nanoseconds = main.seconds_per_tick * 1e9 * cost_scale
    return {
        "format": FORMAT,
        "complete": not any(warnings.values()),
        "warnings": list(warnings),
        "instrumented": main.notes["annotations"] or main.notes["interceptions"],
        **{name: processes[0][name] for name in ("wall_sec", "overhead_sec", "cpu_sec")},
        **counts,
        "gpu": None,
        "gpu_hw": summarize_counters(ordered, names),
        "metadata": main.notes["metadata"],
        "versions": main.notes["versions"],
        "correction": {
            "method": "microbenchmark" if cost_scale == 1 else "workload check",
            "costs_ns": {kind: costs_in_ticks(main)[kind] * nanoseconds for kind in REPORTED_COSTS},
            "events": totals.events(),
            "check": check,
        },
        "timeline_coverage": timeline.coverage(main),
        "processes": processes,
        "worker_wait": split_wait(main, ordered[1:], [row for row in breakdown if row["role"] == "main"]),
        "breakdown": breakdown,
        "native_calls": totals.native_calls(),
    }


def _process_names(traces: Sequence[Trace]) -> list[str]:
    """Numbered by birth and not by pid, so that repetitions agree."""
    seen: Counter[str] = Counter()
    names = []
    for trace in traces:
        name = trace.notes.get("process_name") or trace.notes["program"]
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


def _counts(main: Trace, traces: Sequence[Trace]) -> dict[str, Any]:
    counts = {
        "env_steps": _env_steps(main, traces),
        "updates": round(History(main).in_window("updates")) or None,
        "passes": None,
        "total_timesteps": None,
        "progress_fraction": 1.0,
    }
    header = main.header
    if header["passes"]:
        counts |= {
            "env_steps": counts["env_steps"] or max(round(header["timesteps"]), 0),
            "updates": counts["updates"] if header["updates"] == NOT_REPORTED else round(header["updates"]),
            "passes": round(header["passes"]),
            "total_timesteps": round(header["total_timesteps"]) if header["total_timesteps"] >= 0 else None,
            "progress_fraction": float(header["fraction"]) or None,
        }
    elif main.notes.get("reports_progress"):
        counts |= {"passes": 0, "progress_fraction": None}
    return counts


def _env_steps(main: Trace, traces: Sequence[Trace]) -> int:
    """A vector environment has already counted the steps that it delegated to its workers."""
    window = History(main)
    by_pid = {trace.pid: trace for trace in traces}
    below = {id(trace): [0.0, 0.0] for trace in traces}  # its descendants' steps: in all, and in the window
    total = 0.0
    for trace in sorted(traces, key=_birth, reverse=True):
        counters, (in_all, in_window) = trace.header["counters"], below[id(trace)]
        kept = max(in_all - float(counters["delegated_steps"]), 0) / max(in_all, 1)
        own = window.in_window("env_steps") if trace is main else History(trace).during(window, "env_steps")
        parent = by_pid.get(int(trace.header["parent_pid"]))
        if parent is None or trace is main or _birth(parent) >= _birth(trace):
            total += own + kept * in_window
        else:
            below[id(parent)][0] += float(counters["env_steps"]) + kept * in_all
            below[id(parent)][1] += own + kept * in_window
    return round(total)


def _caveats(main: Trace, counts: dict[str, Any], breakdown: list[Row]) -> dict[str, bool]:
    """Each message, and whether it means that data is missing."""
    notes, caveats = main.notes, {}
    seen_anywhere = {row["stage"] for row in breakdown}
    if notes.get("expects_window") and not main.window_phases:
        caveats["tracing never started in the profile block, so this is the process's whole life"] = True
    elif counts["progress_fraction"] is None:
        caveats["the window holds no reported progress, so total training time is unknown"] = False
    if notes["pass_limits"] and not notes.get("reports_progress"):
        flags = ", ".join(map(spelling, notes["pass_limits"]))
        caveats[f"{flags} had no effect: the script does not call report_progress"] = False
    if notes["annotations"] and not has_operations(main):
        caveats["no stage was recognised; mark them with `with rlscope.operation(...)`"] = False
    elif notes["annotations"] and counts["updates"] and stages.SIMULATION not in seen_anywhere:
        caveats["no gym environment was stepped; mark yours with `with rlscope.operation('step')`"] = False
    elif seen_anywhere & set(stages.TRAINING_STAGES) == {stages.SIMULATION} and _BACKENDS & set(
        notes["versions"]
    ):
        caveats[
            "only Simulation was recognised. Other stages of a plain loop are found only for PyTorch, on the "
            "main thread, with its native calls timed; mark them with `with rlscope.operation(...)`"
        ] = False
    if main.header["exit_status"] > 0 and main.ending == Ending.EXIT and "exception" not in notes:
        caveats[f"the main process exited with status {main.header['exit_status']}"] = False
    main_rows = [row for row in breakdown if row["role"] == "main"]
    threshold = -_NOTABLE_OVERSHOOT * sum(row["uncorrected_seconds"] for row in main_rows)
    for row in main_rows:
        if row["seconds"] < threshold and row["stage"] != stages.STARTUP:
            where = f"{row['category']} time in {row['operation']}"
            caveats[f"over-corrected: {where} is below zero, because its calls are too short to time"] = False
    return caveats
