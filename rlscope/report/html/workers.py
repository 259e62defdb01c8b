"""What ran beside the main thread: other processes, other threads and the GPU."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from rlscope import stages
from rlscope.analysis import counters
from rlscope.report.html.breakdown import Part, parts
from rlscope.report.rows import Row, Summary, main_rows, seconds_by
from rlscope.tracer.counters import ACTIVE_CYCLES, EFFICIENCY, OCCUPANCY, value_of

MOST_WORKERS = 128
MOST_ROWS = 12
WAIT_PARTS = {
    "simulation_sec": "their simulation",
    "slowest_sec": "waiting for the slowest",
    "transfer_sec": "transfer",
}
RESOURCES = ("CPU", "CPU + GPU", "GPU", "not known")
_LAUNCH_NUMBERS = ("launched_sec", "kernels", "copies", "call_sec", "sync_sec")


class Worker(NamedTuple):
    process: Row
    simulation_sec: float | None
    stages: list[Part]


class Workers(NamedTuple):
    processes: int
    in_order: list[Worker]
    slowest_first: list[Worker]
    wait: list[Part]

    @property
    def stages(self) -> list[str]:
        seen = {part.name for worker in self.in_order for part in worker.stages}
        return [stage for stage in stages.STAGES if stage in seen]


class Gpu(NamedTuple):
    resources: list[Part]
    launches: list[tuple[str, dict[str, Any]]]
    api_calls: list[Row]


def workers(summary: Summary) -> Workers:
    rows_of = defaultdict(list)
    for row in summary["breakdown"]:
        if row["role"] == "worker":
            rows_of[row["process"]].append(row)
    found = []
    for process in summary.get("processes") or ():
        if process["role"] == "worker":
            by_stage = seconds_by("stage", rows_of[process["process"]]) if summary["instrumented"] else {}
            simulation = process.get("simulation_sec") or by_stage.get(stages.SIMULATION)
            found.append(Worker(process, simulation, parts(by_stage, stages.STAGES)))
    slowest = sorted(found, key=lambda worker: -(worker.simulation_sec or 0))[:MOST_WORKERS]
    shown = set(map(id, slowest))
    wait = summary.get("worker_wait")
    seconds = {name: wait[key] for key, name in WAIT_PARTS.items()} if wait else {}
    return Workers(
        len(found), [each for each in found if id(each) in shown], slowest, parts(seconds, seconds)
    )


def other_threads(summary: Summary) -> list[Part]:
    rows = [row for row in summary["breakdown"] if row["role"] == "thread"]
    seconds = Counter(seconds_by("operation", rows))
    longest = [name for name, _ in seconds.most_common(MOST_ROWS) if name not in stages.NOT_OPERATIONS]
    return parts(seconds, longest)


def gpu(summary: Summary) -> Gpu | None:
    if not (measured := summary.get("gpu")):
        return None
    launches = []
    for stage in stages.STAGES:
        if rows := [row for row in measured.get("operations", ()) if row["stage"] == stage]:
            columns = {name: [row[name] for row in rows] for name in _LAUNCH_NUMBERS}
            launches.append(
                (stage, {name: None if None in each else sum(each) for name, each in columns.items()})
            )
    resources = parts(seconds_by("resource", main_rows(summary)), RESOURCES)
    return Gpu(resources, launches, measured.get("api_calls", [])[:MOST_ROWS])


def gpu_counters(summary: Summary) -> list[tuple[str, float | None, float | None]]:
    """The busiest operations, each with its SM efficiency and occupancy in percent."""
    ranges = (summary.get("gpu_hw") or {}).get("ranges", [])
    rows = [row for row in ranges if row["role"] == "main"] or ranges
    totals = {name: counters.total(rows, [name]) for name in counters.operations_in(rows)}
    busiest = sorted(totals, key=lambda name: -totals[name][ACTIVE_CYCLES])[:MOST_ROWS]
    return [(name, value_of(EFFICIENCY, totals[name]), value_of(OCCUPANCY, totals[name])) for name in busiest]
