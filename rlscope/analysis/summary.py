"""Turns the traces of one run into its summary. docs/summary.md describes the fields."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from rlscope import stages
from rlscope.analysis import timeline
from rlscope.analysis.correction import REPORTED_COSTS, costs_in_ticks
from rlscope.analysis.counters import summarize_counters
from rlscope.analysis.counts import Counts
from rlscope.analysis.endings import Endings
from rlscope.analysis.history import History
from rlscope.analysis.over_time import over_time
from rlscope.analysis.totals import FIRST_REAL_OPERATION, Row, Totals, has_operations
from rlscope.analysis.workers import split_wait
from rlscope.trace.layout import Ending
from rlscope.trace.reader import Trace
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
    return trace.birth_ns


def named_processes(traces: Sequence[Trace]) -> dict[str, Trace]:
    """The main process first, then the others by birth."""
    main = find_main(traces)
    ordered = [main, *sorted((trace for trace in traces if trace is not main), key=_birth)]
    return dict(zip(_process_names(ordered), ordered, strict=True))


def summarize(traces: Sequence[Trace], check: dict[str, Any] | None, missing: Sequence[str]) -> Summary:
    """`missing` says which data did not reach us."""
    named = named_processes(traces)
    names, ordered = list(named), list(named.values())
    main, *others = ordered
    cost_scale = check["cost_scale"] if check else 1.0
    warnings = dict.fromkeys(missing, True)
    endings = Endings(ordered)
    warnings |= dict.fromkeys(endings.what_was_cut_short(names), True)
    processes, breakdown = [], []
    for name, trace in named.items():
        totals, role = Totals(trace, cost_scale), "main" if trace is main else "worker"
        rows = totals.rows(name, role)
        breakdown += rows
        processes.append(
            {"process": name, "role": role, **_process(trace, totals, rows), "ending": endings.name_of(trace)}
        )
        warnings |= trace.notes.get("warnings", {})
    totals, counts = Totals(main, cost_scale), Counts(main, others)
    count_fields = counts.fields()
    worker_wait, alone = split_wait(main, others, [row for row in breakdown if row["role"] == "main"])
    for process, seconds in zip(processes, [None, *alone], strict=True):
        process["awaited_alone_sec"] = seconds
    warnings |= _caveats(main, count_fields, breakdown)
    if any(_trains(trace) and _birth(trace) > main.last_beat["monotonic_ns"] for trace in others):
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
        **count_fields,
        "gpu": None,
        "gpu_hw": summarize_counters(ordered, names),
        "metadata": main.notes["metadata"],
        "settings": _settings(main, others),
        "versions": main.notes["versions"],
        "correction": {
            "method": "microbenchmark" if cost_scale == 1 else "workload check",
            "costs_ns": {kind: costs_in_ticks(main)[kind] * nanoseconds for kind in REPORTED_COSTS},
            "events": totals.events(),
            "check": check,
        },
        "timeline_coverage": timeline.coverage(main),
        "processes": processes,
        "worker_wait": worker_wait,
        "breakdown": breakdown,
        "native_calls": totals.native_calls(),
        **over_time(main, counts, cost_scale),
    }


def _process_names(traces: Sequence[Trace]) -> list[str]:
    """Numbered by birth and not by pid, so that repetitions agree."""
    seen: Counter[str] = Counter()
    names: dict[str, None] = {}
    for trace in traces:
        name = trace.notes.get("process_name") or trace.notes["program"]
        numbered = name
        while numbered in names:
            seen[name] += 1
            numbered = f"{name} #{seen[name] + 1}"
        names[numbered] = None
    return list(names)


def _process(trace: Trace, totals: Totals, rows: Sequence[Row]) -> dict[str, Any]:
    history = History(trace)
    steps = (history.counts(name)[history.in_window].sum() for name in ("env_steps", "step_operations"))
    simulating = [row["seconds"] for row in rows if row["stage"] == stages.SIMULATION]
    return {
        "wall_sec": totals.wall_sec,
        "overhead_sec": totals.overhead_sec,
        **history.load(),
        "torch_threads": trace.notes.get("settings", {}).get("torch_threads"),
        "env_steps": next((round(count) for count in steps if count), None),
        "simulation_sec": sum(simulating) if simulating else None,
    }


def _settings(main: Trace, others: Sequence[Trace]) -> dict[str, Any]:
    """Only the workers may have made an environment."""
    ids = (trace.notes.get("settings", {}).get("env_id") for trace in others)
    variables = {
        name: value for name, value in main.notes["environment"].items() if not name.endswith("RANK")
    }
    env_id = next(filter(None, ids), None)
    return {**({"env_id": env_id} if env_id else {}), **main.notes.get("settings", {}), **variables}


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
