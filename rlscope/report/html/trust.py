"""How far to trust one run's figures, and what it ran on."""

import itertools
import json
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any, NamedTuple

from rlscope.report.html.runs import Run
from rlscope.report.html.wording import NOT_MEASURED, duration, number, percent, ratio, sentence
from rlscope.report.rows import Summary, total, training_rows
from rlscope.wording import counted, printable

GOOD, CAUTION, NOTE = "good", "caution", "note"
NOISY_DEVIATION = 0.1
LARGE_OVERHEAD = 0.1
SHORT_RUN_SEC = 1.0
MOST_WARNINGS = 20
MOST_FACTS = 80
_HARDWARE = {"cpu": "CPU", "gpu": "GPU", "cores": "Cores", "memory_gb": "Memory (GB)", "system": "System"}


class Check(NamedTuple):
    status: str
    topic: str
    text: str


def checks(run: Run) -> list[Check]:
    """Cautions first."""
    summary = run.summary
    found = [*_completeness(run), *_overhead(summary), *_untraced(run), _spread(run), *_coverage(summary)]
    return sorted(found, key=lambda check: (CAUTION, GOOD, NOTE).index(check.status))


def _completeness(run: Run) -> Iterator[Check]:
    if run.summary["complete"]:
        yield Check(GOOD, "Completeness", "No process was cut short, and no data is missing.")
    else:
        yield Check(CAUTION, "Completeness", "Data is missing. The figures describe what was recorded.")
    warnings = run.summary["warnings"]
    yield from (Check(CAUTION, "Warning", sentence(warning)) for warning in warnings[:MOST_WARNINGS])
    if rest := warnings[MOST_WARNINGS:]:
        yield Check(CAUTION, "Warning", f"summary.json holds {len(rest):,} more.")


def _overhead(summary: Summary) -> Iterator[Check]:
    correction = summary.get("correction") or {}
    if not summary["instrumented"]:
        yield Check(NOTE, "Overhead", "Nothing was traced, so nothing was taken out.")
        return
    if correction.get("method") == "none":
        yield Check(CAUTION, "Overhead", "Another profiler recorded this run. Its cost was not measured.")
        return
    share = ratio(summary["overhead_sec"], summary["wall_sec"])
    text = (
        f"The profiler cost an estimated {duration(summary['overhead_sec'])}, {percent(share)} of the wall "
        "time. That is already taken out, of the stage and layer where it fell."
    )
    yield Check(CAUTION if (share or 0) > LARGE_OVERHEAD else GOOD, "Overhead", text)
    check = correction.get("check")
    if not check or not check["slowdown"]:
        yield Check(NOTE, "On/off check", "Not measured. rls-prof --calibrate tests that estimate.")
        return
    (low, high), predicted = check["interval"], check["predicted_slowdown"]
    text = (
        f"Over {counted(check['pairs'], 'pair')} of blocks, "
        f"traced ones took {check['slowdown']:.3f}× as long "
        f"as untraced ones (95% interval: {low:.3f} to {high:.3f}). The estimate was {predicted:.3f}×."
    )
    if check["cost_scale"] != 1:
        yield Check(GOOD, "On/off check", f"{text} The correction uses the check's figure.")
    else:
        yield Check(GOOD if low <= predicted <= high else CAUTION, "On/off check", text)


def _untraced(run: Run) -> Iterator[Check]:
    """Windows may differ in length, so each is scaled to that of the traced run."""
    summary = run.summary
    times = [ratio(each["wall_sec"], each["progress_fraction"]) for each in run.untraced]
    if summary["progress_fraction"] and (known := [time for time in times if time]):
        untraced = duration(fmean(known) * summary["progress_fraction"])
        corrected = duration(summary["wall_sec"] - summary["overhead_sec"])
        text = f"Without the profiler, this much training took {untraced}. The corrected time is {corrected}."
        yield Check(NOTE, "Untraced runs", text)


def _spread(run: Run) -> Check:
    if run.spread is None and run.repetitions > 1:
        return Check(NOTE, "Noise", "Not measured: this mean came without its repetitions' own summaries.")
    if run.spread is None:
        text = "One run cannot show its noise. rls-prof --calibrate --rlscope-repetitions 5 measures it."
        return Check(NOTE, "Noise", text)
    low, high, deviation, is_rate = run.spread
    span = f"{number(low)} to {number(high)} steps/s" if is_rate else f"{duration(low)} to {duration(high)}"
    text = f"The {run.repetitions} repetitions range from {span}; their standard deviation is "
    text += f"{percent(deviation)} of the mean."
    if deviation < NOISY_DEVIATION:
        return Check(GOOD, "Noise", text)
    return Check(CAUTION, "Noise", f"{text} Repeat on a quieter machine before you compare.")


def _coverage(summary: Summary) -> Iterator[Check]:
    seconds, fraction = total(training_rows(summary)), summary["progress_fraction"]
    if 0 < seconds < SHORT_RUN_SEC:
        yield Check(CAUTION, "Length", f"Only {duration(seconds)} of training was measured.")
    if fraction and fraction < 0.999:
        text = f"The window holds {100 * fraction:.2g}% of the training. The whole is extrapolated from it."
        yield Check(NOTE, "Window", text)
    coverage = summary.get("timeline_coverage")
    if summary["instrumented"] and coverage is not None and coverage < 0.999:
        text = (
            f"It covers {percent(coverage)} of the run. That limits GPU overlap and Perfetto, not the totals."
        )
        yield Check(NOTE, "Timeline", text)
    if summary.get("gpu") is None:
        cause = summary.get("gpu_not_measured")
        yield Check(NOTE, "GPU", sentence("Not measured" + (f": {cause}" if cause else "")))
    if measured := summary.get("gpu_hw"):
        if cause := measured["not_measured"]:
            yield Check(NOTE, "GPU counters", sentence(f"Not measured: {cause}"))
        for warning in measured["warnings"][:MOST_WARNINGS]:
            yield Check(CAUTION, "GPU counters", sentence(warning))


def facts(summary: Summary) -> dict[str, list[tuple[str, str]]]:
    hardware = {_HARDWARE.get(name, name): value for name, value in (summary.get("hardware") or {}).items()}
    metadata = dict(summary["metadata"])
    declared = metadata.pop("settings") if isinstance(metadata.get("settings"), dict) else {}
    groups = {
        "Hardware": hardware,
        "Versions": summary.get("versions") or {},
        "Settings": metadata | declared | (summary.get("settings") or {}),
    }
    return {title: _pairs(values) for title, values in groups.items()}


def _pairs(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    pairs = [
        (printable(name), printable(_shown(value), 200))
        for name, value in itertools.islice(values.items(), MOST_FACTS)
    ]
    rest = len(values) - len(pairs)
    return pairs + [(f"({rest:,} more)", "see summary.json")] * (rest > 0)


def _shown(value: Any) -> str:
    return (
        NOT_MEASURED
        if value is None
        else value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
    )
