"""The profiler's own cost: events × cost per event, in the site where each event fell."""

import numpy as np

from rlscope.trace.reader import Trace
from rlscope.tracer.codes import Layer

REPORTED_COSTS = ("native_call", "operation", "hooked_call")


def _pace_scale(trace: Trace) -> float:
    """The run's samples of a stub's cost over the microbenchmark's, which counts as one of them."""
    reference = max(trace.notes["cost_ticks"]["pace"], 1)
    return (float(trace.header["pace_ticks"]) / reference + 1) / (float(trace.header["pace_samples"]) + 1)


def costs_in_ticks(trace: Trace) -> dict[str, float]:
    """Noise can push a difference of two timings below zero, which no cost can be."""
    scale = _pace_scale(trace)
    costs = {
        kind: max(trace.notes["cost_ticks"][kind] * scale, 0.0) for kind in (*REPORTED_COSTS, "inside_call")
    }
    return costs | {"inside_call": min(costs["inside_call"], costs["native_call"])}


def event_ticks(trace: Trace, sites: np.ndarray) -> np.ndarray:
    """Per site. Each stretch of time holds the end of one clock reading and the start of the next."""
    costs = costs_in_ticks(trace)
    inside = costs["inside_call"]
    per_stretch = np.where(sites["layer"] == Layer.Python, costs["native_call"] - inside, inside)
    ended_by_calls = sites["intervals"].astype(float) - sites["switches"]
    return (
        ended_by_calls * per_stretch
        + sites["switches"] * (costs["operation"] / 2)
        + sites["hooked"] * costs["hooked_call"]
    )


def overhead_ticks(trace: Trace, sites: np.ndarray, cost_scale: float) -> np.ndarray:
    return event_ticks(trace, sites) * cost_scale + sites["own_ticks"]
