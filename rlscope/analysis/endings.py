"""How each process of a run ended, and which of them were cut short."""

from collections import defaultdict
from collections.abc import Sequence

from rlscope.analysis.totals import FIRST_REAL_OPERATION, has_operations
from rlscope.trace.layout import Ending
from rlscope.trace.reader import Trace

NAMES_SHOWN = 8


def _was_in_an_operation(trace: Trace) -> bool:
    return bool(trace.sites["operation"][trace.header["live_site"]] >= FIRST_REAL_OPERATION)


class Endings:
    def __init__(self, traces: Sequence[Trace]) -> None:
        """The main process comes first."""
        self._traces = traces
        self._daemons = {pid for trace in traces for pid in trace.notes.get("dismissed", ())}

    def name_of(self, trace: Trace) -> str:
        """multiprocessing ends daemons with their parent or pool. One that was idle has lost nothing."""
        if (
            trace.ending == Ending.CUT_SHORT
            and str(trace.pid) in self._daemons
            and not _was_in_an_operation(trace)
        ):
            return "dismissed"
        return trace.ending.name.lower()

    def what_was_cut_short(self, names: Sequence[str]) -> list[str]:
        affected = defaultdict(list)
        for trace, name in zip(self._traces, names, strict=True):
            for reason in self._reasons(trace):
                affected[reason].append(name)
        return [f"{reason}: {_listed(names)}" for reason, names in affected.items()]

    def _reasons(self, trace: Trace) -> list[str]:
        is_main, status = trace is self._traces[0], int(trace.header["exit_status"])
        reasons = ["its trace file is damaged or cut short"] if trace.is_truncated else []
        if self.name_of(trace) == "cut_short":
            if not trace.notes.get("is_helper"):
                reasons.append("killed, or still running")
        elif trace.ending == Ending.TRACER_FAILED:
            reasons.append("not traced to its end, because the trace could not be written")
        elif not is_main and not has_operations(trace):
            pass  # Libraries probe their surroundings with short-lived Pythons, which may well fail.
        elif "exception" in trace.notes:
            reasons.append(f"ended by {trace.notes['exception']}")
        elif trace.ending == Ending.OS_EXIT and (
            not trace.notes.get("forked") or _was_in_an_operation(trace)
        ):
            reasons.append("ended by os._exit")
        elif status > 0 and not is_main:
            reasons.append(f"ended with status {status}")
        return reasons


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
