"""One process's time by operation and layer, inside its window."""

from collections import defaultdict
from typing import Any

import numpy as np

from rlscope import stages
from rlscope.analysis.correction import overhead_ticks
from rlscope.trace import layout
from rlscope.trace.reader import Trace
from rlscope.tracer.codes import Layer

Row = dict[str, Any]
NATIVE_CALLS_PER_STAGE = 10
FIRST_REAL_OPERATION = layout.PENDING_ACTING + 1


def has_operations(trace: Trace) -> bool:
    return bool((trace.sites["operation"] >= FIRST_REAL_OPERATION).any())


def operation_and_stage(trace: Trace, number: int) -> tuple[str, str]:
    if number in layout.SETTLE_CODES or not trace.notes["annotations"]:
        return stages.OUTSIDE_OPERATIONS, stages.OTHER
    name = trace.operation_names.get(number, f"(operation {number})")
    if name == stages.BEFORE_FIRST_OPERATION and not has_operations(trace):
        return stages.OUTSIDE_OPERATIONS, stages.OTHER
    return name, trace.notes.get("stages", {}).get(name) or stages.stage_of(name)


class Totals:
    def __init__(self, trace: Trace, cost_scale: float) -> None:
        self._trace = trace
        in_window = trace.in_window(trace.sites["phase"])
        self.sites = trace.sites[in_window]
        self._raw = self.sites["ticks"] * trace.seconds_per_tick
        self._overhead = overhead_ticks(trace, self.sites, cost_scale) * trace.seconds_per_tick
        self._named = {int(n): operation_and_stage(trace, int(n)) for n in np.unique(self.sites["operation"])}
        owns_clock = self.sites["aside"] == 0
        self.wall_sec = float(self._raw[owns_clock].sum())
        self.overhead_sec = float(self._overhead[owns_clock].sum())

    def rows(self, process: str, role: str) -> list[Row]:
        sums: dict[tuple[str, ...], np.ndarray] = defaultdict(lambda: np.zeros(3))
        for site, raw, overhead in zip(self.sites, self._raw, self._overhead, strict=True):
            key = (
                "thread" if site["aside"] else role,
                self._trace.phase_name(site["phase"]),
                *self._named[site["operation"]],
                Layer(site["layer"]).name,
            )
            sums[key] += (raw - overhead, raw, site["entries"])
        return [
            {
                "process": process,
                **dict(zip(("role", "phase", "operation", "stage", "category"), key, strict=True)),
                "resource": "CPU",
                "seconds": float(seconds),
                "uncorrected_seconds": float(raw),
                "calls": int(calls),
            }
            for key, (seconds, raw, calls) in sums.items()
            if raw or seconds
        ]

    def native_calls(self) -> list[Row]:
        sums: dict[tuple[str, str, str], np.ndarray] = defaultdict(lambda: np.zeros(2))
        for site, seconds in zip(self.sites, self._raw - self._overhead, strict=True):
            if site["calls"] and not site["aside"]:
                name = self._trace.callable_names.get(site["callable"], "(unnamed)")
                sums[self._named[site["operation"]][1], Layer(site["layer"]).name, name] += (
                    seconds,
                    site["calls"],
                )
        return costliest(
            [
                {
                    "stage": stage,
                    "category": layer,
                    "name": name,
                    "seconds": float(seconds),
                    "calls": int(calls),
                }
                for (stage, layer, name), (seconds, calls) in sums.items()
            ]
        )

    def events(self) -> dict[str, int]:
        return {
            "native_calls": int(self.sites["calls"].sum()),
            "operations": int(self.sites["switches"].sum()) // 2,
            "hooked_calls": int(self.sites["hooked"].sum()),
        }


def costliest(calls: list[Row]) -> list[Row]:
    ranked = sorted(calls, key=lambda call: -call["seconds"])
    per_stage = ([call for call in ranked if call["stage"] == stage] for stage in stages.STAGES)
    return [call for calls in per_stage for call in calls[:NATIVE_CALLS_PER_STAGE]]
