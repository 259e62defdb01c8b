"""Splits the main process's wait for its environment workers.

At an instant of that wait when k of n workers simulate, k/n is the workers' simulation and the rest is
waiting for the slowest. When none does, it is transfer: pickling, pipes and scheduling.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlscope import stages
from rlscope.analysis.timeline import stretches
from rlscope.analysis.totals import Row, operation_and_stage
from rlscope.trace import layout
from rlscope.trace.reader import Trace
from rlscope.tracer.codes import Layer

# The shares come from the start of the timelines, so that a long run's summary is as quick as a short one's.
SAMPLED_EVENTS = 4_000_000
HEARTBEAT_SEC = 0.2


class _Spans(NamedTuple):
    starts: np.ndarray
    ends: np.ndarray
    known_until: float


def _is_stepping(name: str, stage: str) -> bool:
    """The first reset also waits for the workers to start."""
    return stage == stages.SIMULATION and name != "reset"


def _is_simulating(name: str, stage: str) -> bool:
    """A worker resets a finished episode within its parent's step."""
    return stage == stages.SIMULATION


def _sites(trace: Trace, is_wanted: Callable[[str, str], bool]) -> np.ndarray:
    operations = trace.sites["operation"]
    wanted = [
        number for number in np.unique(operations) if is_wanted(*operation_and_stage(trace, int(number)))
    ]
    return np.isin(operations, wanted) & (trace.sites["aside"] == 0)


def _spans(trace: Trace, chosen_sites: np.ndarray, origin_ns: int, most_events: int) -> _Spans:
    """Seconds since the origin. Events before the first span do not count towards `most_events`."""
    is_chosen = np.zeros(layout.MAX_SITES + 1, bool)
    is_chosen[: len(chosen_sites)] = chosen_sites
    edges, now, inside, used = [np.empty(0)], 0, False, 0
    is_whole = True
    for codes, ticks, owners in stretches(trace):
        chosen, ends = is_chosen[owners], now + np.cumsum(ticks)
        edges.append((ends - ticks)[np.diff(chosen, prepend=inside)])
        now, inside = int(ends[-1]), bool(chosen[-1])
        used += len(codes) if used or chosen.any() else 0
        if used and (used >= most_events or (codes == layout.EVENT_GAP).any()):
            is_whole = False
            break
    offset = (int(trace.header["start"]["monotonic_ns"]) - origin_ns) / 1e9
    times = np.concatenate([*edges, [now] * inside]) * trace.seconds_per_tick + offset
    return _Spans(times[::2], times[1::2], np.inf if is_whole else now * trace.seconds_per_tick + offset)


def _life(trace: Trace, origin_ns: int) -> tuple[np.ndarray, np.ndarray]:
    born, last_seen = (
        int(instant["monotonic_ns"]) - origin_ns for instant in (trace.header["start"], trace.last_beat)
    )
    return np.array([born / 1e9]), np.array([last_seen / 1e9 + HEARTBEAT_SEC])


def split_wait(
    main: Trace, others: Sequence[Trace], main_rows: Sequence[Row]
) -> tuple[dict[str, Any] | None, list[float | None]]:
    """The split, and the wait for each of `others` alone. None without such a wait, or a timeline of it."""
    waited = sum(
        row["seconds"]
        for row in main_rows
        if row["category"] == "Wait" and _is_stepping(row["operation"], row["stage"])
    )
    workers = [trace for trace in others if _sites(trace, _is_stepping).any()]
    if waited <= 0 or not workers or not all(len(trace.events) for trace in workers):
        return None, [None] * len(others)
    origin, most_events = int(main.header["start"]["monotonic_ns"]), SAMPLED_EVENTS // (len(workers) + 1)
    is_waiting = (
        _sites(main, _is_stepping) & (main.sites["layer"] == Layer.Wait) & main.in_window(main.sites["phase"])
    )
    waits = _spans(main, is_waiting, origin, most_events)
    simulations = [_spans(trace, _sites(trace, _is_simulating), origin, most_events) for trace in workers]
    horizon = min(spans.known_until for spans in (waits, *simulations))

    # A worker counts only while it lives, so that generations of workers do not dilute each other.
    lives = [_life(trace, origin) for trace in workers]
    groups = [[waits[:2]], [spans[:2] for spans in simulations], lives]
    bounds = [[np.sort(np.concatenate(side)) for side in zip(*group, strict=True)] for group in groups]
    instants = np.unique(np.minimum(np.concatenate([side for pair in bounds for side in pair]), horizon))
    waiting, busy, alive = (
        np.searchsorted(starts, instants[:-1], "right") - np.searchsorted(ends, instants[:-1], "right")
        for starts, ends in bounds
    )
    weights = np.diff(instants) * waiting
    if weights.sum() <= 0:
        return None, [None] * len(others)
    simulation = float((weights * busy / np.maximum(alive, busy).clip(1)).sum() / weights.sum())
    transfer = float(weights[busy == 0].sum() / weights.sum())
    lone = np.append(0, np.cumsum(weights * ((busy == 1) & (alive > 1)))) * (waited / weights.sum())
    alone = {
        id(trace): float(
            (np.interp(spans.ends, instants, lone) - np.interp(spans.starts, instants, lone)).sum()
        )
        for trace, spans in zip(workers, simulations, strict=True)
    }
    split = {
        "workers": len(workers),
        "simulation_sec": waited * simulation,
        "slowest_sec": waited * (1 - simulation - transfer),
        "transfer_sec": waited * transfer,
        "sampled_share": min(float(weights.sum()) / waited, 1.0),
    }
    return split, [alone.get(id(trace)) for trace in others]
