"""Sweeps the event timeline, a chunk at a time, into the time that each site had."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from rlscope.trace import layout
from rlscope.trace.reader import Trace

_GAP = layout.MAX_SITES


def stretches(trace: Trace) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each event of a chunk: its code, the ticks since the event before, and the site that had them."""
    live = _GAP
    for events in trace.events:
        codes = (events >> 16).astype(np.int64)
        shifts = np.where(codes >= layout.EVENT_ADVANCE_32, (0x10000 - codes) * 16, 0)
        ticks = (events & 0xFFFF).astype(np.int64) << shifts
        begins = (codes < layout.MAX_SITES) | (codes == layout.EVENT_GAP)
        sites = np.concatenate(([live], np.minimum(codes[begins], _GAP)))
        live = int(sites[-1])
        yield codes, ticks, sites[np.cumsum(begins) - begins]


def coverage(trace: Trace) -> float:
    """The share of the window that the timeline covers."""
    sites = trace.sites
    counted = trace.in_window(sites["phase"])
    if 0 < trace.header["event_count"] < trace.notes["timeline_events"] and not trace.is_truncated:
        return 1.0
    is_counted = np.zeros(_GAP + 1, bool)
    is_counted[: len(sites)] = counted
    covered = sum(int(ticks[is_counted[owners]].sum()) for _, ticks, owners in stretches(trace))
    return min(covered / max(int(sites["ticks"][counted & (sites["aside"] == 0)].sum()), 1), 1.0)


def sweep(trace: Trace) -> Counter[tuple[int, int, int]]:
    """Ticks per (phase, operation, layer). Pending time goes to the operation that next settles it."""
    sites = trace.sites.tolist()
    totals: Counter[tuple[int, int, int]] = Counter()
    held: dict[int, Counter[tuple[int, int]]] = {pending: Counter() for pending in layout.SETTLE_CODES}
    settles = {code: pending for pending, code in layout.SETTLE_CODES.items()}
    for chunk in stretches(trace):
        for code, ticks, site in zip(*(column.tolist() for column in chunk), strict=True):
            if site != _GAP:
                phase, operation, _, layer = sites[site][:4]
                if operation in held:
                    held[operation][phase, layer] += ticks
                else:
                    totals[phase, operation, layer] += ticks
            target = code % layout.MAX_OPERATIONS
            if code - target in settles:
                gathered = held[settles[code - target]]
                totals.update({(phase, target, layer): time for (phase, layer), time in gathered.items()})
                gathered.clear()
    return totals
