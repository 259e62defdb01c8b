"""Splits one process's exact rows by what CUDA and the GPU did meanwhile."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlscope.analysis import gpu_totals
from rlscope.analysis.overlap import Doing, Gpu, Overlap
from rlscope.analysis.timeline import LAYERS
from rlscope.analysis.totals import Row
from rlscope.stages import OTHER
from rlscope.trace.gpu import GpuTrace
from rlscope.tracer.codes import Layer

UNKNOWN_LAUNCHER = "(unknown)"
GPU_ONLY = ("", "GPU")
_RESOURCES = {Gpu.IDLE: "CPU", Gpu.BUSY: "CPU + GPU", Gpu.UNKNOWN: None}
_ROUNDING_SEC = 1e-10
_NUMBERS = ("seconds", "uncorrected_seconds", "calls")


class Context(NamedTuple):
    phase: str
    operation: str
    stage: str


@dataclass
class ProcessOverlap:
    found: Overlap
    gpu: GpuTrace
    window: np.ndarray
    contexts: Sequence[Context | None]
    """None for context 0, and for those outside the window."""
    covered_sec: np.ndarray
    """Per slot, on the clock of the exact totals, from which CUDA's clock drifts a little."""

    def _seconds(self) -> np.ndarray:
        ns = self.found.ns
        return ns * (self.covered_sec / np.maximum(ns.sum((1, 2)), 1))[:, None, None]

    def split(self, rows: Sequence[Row]) -> tuple[list[Row], float]:
        """The new rows, and the seconds of CUDA profiling that were taken out of them."""
        slots = defaultdict(list)
        for number, context in enumerate(self.contexts):
            for layer in Layer if context else ():
                slots[context, layer.name].append(number * LAYERS + layer)
        seconds = self._seconds()
        sums: dict[tuple, np.ndarray] = defaultdict(lambda: np.zeros(3))
        for row in rows:
            own = slots[Context(row["phase"], row["operation"], row["stage"]), row["category"]]
            tables = (seconds[own].sum(0), self.found.calls[own].sum(0), self.found.cost_ns[own].sum(0) / 1e9)
            for (doing, gpu), numbers in _pieces(row, *tables).items():
                category, resource = self._named(row["category"], doing, gpu)
                piece = row | {"category": category, "resource": resource}
                sums[tuple(item for item in piece.items() if item[0] not in _NUMBERS)] += numbers
                if (category, resource) == GPU_ONLY:  # a wait is an entry into CUDA as well
                    piece |= {"category": Layer.CUDA.name, "resource": _RESOURCES[Gpu.BUSY]}
                    sums[tuple(item for item in piece.items() if item[0] not in _NUMBERS)][2] += numbers[2]
        split = [
            dict(key) | dict(zip(_NUMBERS, (float(corrected), float(raw), round(calls)), strict=True))
            for key, (corrected, raw, calls) in sums.items()
            if corrected or raw or calls
        ]
        _spread(float(self.found.cost_ns[:LAYERS].sum()) / 1e9, split)
        is_costly = self.found.cost_ns.any()
        return split, sum(row["seconds"] for row in rows) - sum(
            row["seconds"] for row in split
        ) if is_costly else 0.0

    def _named(self, layer: str, doing: Doing, gpu: Gpu) -> tuple[str, str | None]:
        if (doing, gpu) == (Doing.SYNC, Gpu.BUSY):
            return GPU_ONLY
        resource = _RESOURCES[gpu] if self.gpu.has_activities else None
        return layer if doing == Doing.OWN_LAYER else Layer.CUDA.name, resource

    def operations(self) -> list[Row]:
        """The GPU work that each operation queued, and its time in CUDA calls."""
        count = len(self.contexts)
        work = gpu_totals.launched(self.gpu, self.found.launchers, count, self.window)
        doing = self._seconds().reshape(count, LAYERS, len(Doing), len(Gpu)).sum((1, 3))
        sums: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(5))
        sums[UNKNOWN_LAUNCHER, OTHER][:3] = work[0]
        for number, context in enumerate(self.contexts):
            if context:
                sums[context.operation, context.stage] += (*work[number], *doing[number, Doing.CALL :])
        return [
            {
                "operation": operation,
                "stage": stage,
                "launched_sec": float(total[0]) / 1e9,
                "kernels": int(total[1]),
                "copies": int(total[2]),
                "call_sec": float(total[3]) if self.gpu.has_calls else None,
                "sync_sec": float(total[4]) if self.gpu.has_calls else None,
            }
            for (operation, stage), total in sums.items()
            if total.any()
        ]


def _pieces(
    row: Row, seconds: np.ndarray, calls: np.ndarray, cost: np.ndarray
) -> dict[tuple[Doing, Gpu], tuple[float, float, int]]:
    """Corrected seconds, raw seconds and calls. The pieces' raw seconds sum to the row's."""
    exact, covered = row["uncorrected_seconds"], seconds.sum()
    if covered and covered > exact - _ROUNDING_SEC:
        seconds = seconds * (exact / covered)
    else:
        seconds[Doing.OWN_LAYER, Gpu.UNKNOWN] += exact - covered
    # The CPU tracer does no work inside a CUDA call.
    own = seconds[Doing.OWN_LAYER]
    shares = own / own.sum() if own.sum() else np.eye(len(Gpu))[Gpu.IDLE]
    cost[Doing.OWN_LAYER] += (exact - row["seconds"]) * shares
    calls[Doing.OWN_LAYER, shares.argmax()] = row["calls"]
    return {
        (doing, gpu): (seconds[doing, gpu] - cost[doing, gpu], seconds[doing, gpu], calls[doing, gpu])
        for doing in Doing
        for gpu in Gpu
    }


def _spread(cost_sec: float, rows: Sequence[Row]) -> None:
    """Takes out the cost of calls that the CPU timeline does not cover, most of which a backend makes."""
    uncovered = [row for row in rows if row["resource"] is None and row["uncorrected_seconds"] > 0]
    hosts = [row for row in uncovered if row["category"] == Layer.Backend.name] or uncovered
    whole = sum(row["uncorrected_seconds"] for row in hosts)
    for row in hosts:
        row["seconds"] -= cost_sec * row["uncorrected_seconds"] / whole
