"""Summaries as plain-text tables."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rlscope import stages
from rlscope.report.rows import (
    GPU_ONLY,
    LAYERS,
    Row,
    Summary,
    label_of,
    main_rows,
    seconds_by,
    steps_per_second,
    total,
    training_rows,
)
from rlscope.report.terminal.advice import advice_lines
from rlscope.report.terminal.counters import counter_lines
from rlscope.wording import aligned, duration, number, printable

OPERATIONS_SHOWN = 6


def format_summary(summary: Summary) -> str:
    rows = main_rows(summary)
    lines = [_headline(summary), ""]
    if summary.get("instrumented", True):
        lines += [*aligned(_stage_table(summary)), "", _overhead(summary)]
    else:
        lines.append("Not instrumented: only the window was timed.")
    lines += _side_work(summary)
    fraction = summary.get("progress_fraction")
    if fraction and fraction < 0.999:
        whole = duration(total(rows) / fraction)
        lines.append(f"Whole training, extrapolated from {100 * fraction:.2g}% of it: {whole}")
    lines += _gpu(summary) + counter_lines(summary, aligned, printable)
    lines += [f"Warning: {printable(warning, 400)}" for warning in summary["warnings"]]
    if summary.get("instrumented", True):
        lines += ["", *advice_lines(summary, printable)]
    return "\n".join(lines)


def _headline(summary: Summary) -> str:
    facts = [f"{total(main_rows(summary)):.2f} s"]
    if rate := steps_per_second(summary):
        facts += [f"{summary['env_steps']:,.0f} steps", f"{number(rate)} steps/s in training"]
    if summary.get("updates"):
        facts.append(f"{summary['updates']:,.0f} updates")
    if len(summary.get("repetitions", ())) > 1:
        facts.append(f"mean of {len(summary['repetitions'])} repetitions")
    return f"{label_of(summary)}: {', '.join(facts)}" + ("" if summary["complete"] else " (incomplete)")


def _stage_table(summary: Summary) -> list[list[str]]:
    rows, training = main_rows(summary), training_rows(summary)
    present = seconds_by("category", rows)
    layers = [layer for layer in LAYERS if layer in present or layer not in ("CUDA", GPU_ONLY)]
    in_training = set(map(id, training))
    has_setup = len(training) < len(rows) and total(training) > 0

    def line(name: str, part: Sequence[Row]) -> list[str]:
        by_layer, counted = seconds_by("category", part), [row for row in part if id(row) in in_training]
        cells = [name, *(f"{by_layer[layer]:.3f}" if layer in by_layer else "-" for layer in layers)]
        cells += [f"{total(part):.3f}", _share(total(part), total(rows))]
        return cells + ([_share(total(counted), total(training)) if counted else "-"] if has_setup else [])

    table = [["Stage", *layers, "Seconds", "Share", *(["Of training"] if has_setup else [])]]
    for stage in stages.STAGES:
        own = [row for row in rows if row["stage"] == stage]
        if own or stage in stages.TRAINING_STAGES:
            table.append(line(stage, own))
        operations = Counter(seconds_by("operation", own))
        if len(operations) > 1 or (stage == stages.OTHER and operations.keys() - set(stages.NOT_OPERATIONS)):
            for name, _ in operations.most_common(OPERATIONS_SHOWN):
                table.append(
                    line(f"  {printable(name, 30)}", [row for row in own if row["operation"] == name])
                )
            if len(operations) > OPERATIONS_SHOWN:
                table.append([f"  and {len(operations) - OPERATIONS_SHOWN} more"])
    return [*table, line("Total", rows)]


def _overhead(summary: Summary) -> str:
    if (summary.get("correction") or {}).get("method") == "none":
        return "Profiler overhead: not known, and not taken out"
    share = _share(summary["overhead_sec"], summary["wall_sec"])
    text = f"Profiler overhead, already taken out: {summary['overhead_sec']:.3f} s ({share})"
    check = (summary.get("correction") or {}).get("check")
    if check and check["slowdown"]:
        low, high = check["interval"]
        text += f"; on/off check {check['slowdown']:.3f}x (95%: {low:.3f} to {high:.3f})"
    return text


def _gpu(summary: Summary) -> list[str]:
    gpu, rows = summary.get("gpu"), main_rows(summary)
    if gpu is None:
        cause = summary.get("gpu_not_measured")
        return ["GPU: not measured" + (f": {printable(cause, 400)}" if cause else "")]
    resources = (
        f"{name} {_share(seconds, total(rows))}" for name, seconds in seconds_by("resource", rows).items()
    )
    busy = f"{gpu['busy_sec']:.3f} s ({_share(gpu['busy_sec'], summary['wall_sec'])})"
    lines = [f"GPU busy {busy}; time on {', '.join(resources)}"]
    launches = [
        row | {"seconds": row["launched_sec"]} for row in gpu.get("operations", ()) if row["launched_sec"]
    ]
    return lines + ([f"GPU work launched by {_per_stage(launches)}"] if launches else [])


def _per_stage(rows: Sequence[Row]) -> str:
    by_stage = seconds_by("stage", rows)
    return ", ".join(f"{stage} {by_stage[stage]:.3f} s" for stage in stages.STAGES if stage in by_stage)


def _side_work(summary: Summary) -> list[str]:
    lines = []
    if summary.get("cpu_sec") is not None and summary["wall_sec"] > 0:
        workers = [
            process["cpu_sec"] for process in summary.get("processes", ()) if process["role"] == "worker"
        ]
        cores = summary["cpu_sec"] / summary["wall_sec"]
        lines.append(
            f"CPU time, all threads: {summary['cpu_sec']:.2f} s ({cores:.2f} cores)"
            + (f"; other processes ({len(workers)}): {sum(workers):.2f} s" if workers else "")
        )
    if wait := summary.get("worker_wait"):
        lines.append(
            f"Wait for {wait['workers']:.0f} workers: their simulation {wait['simulation_sec']:.3f} s, "
            f"waiting for the slowest {wait['slowest_sec']:.3f} s, transfer {wait['transfer_sec']:.3f} s"
        )
    for role, title in (("worker", "Workers over their own lives"), ("thread", "Other threads")):
        rows = [row for row in summary["breakdown"] if row["role"] == role]
        rows = [row for row in rows if row["operation"] not in stages.NOT_OPERATIONS]
        if rows:
            lines.append(f"{title}, outside the sum: {_per_stage(rows)}")
    return lines


def format_comparison(summaries: Mapping[str, Summary]) -> str:
    shown = (*stages.TRAINING_STAGES, stages.OTHER)
    table = [["Run", "Steps/s", *shown, "Overhead"]]
    notes = []
    for label, summary in summaries.items():
        rows, rate = training_rows(summary), steps_per_second(summary)
        by_stage = seconds_by("stage", rows)
        shares = [_share(by_stage[stage], total(rows)) if stage in by_stage else "-" for stage in shown]
        overhead = _share(summary["overhead_sec"], summary["wall_sec"])
        table.append([printable(label, 90), number(rate) if rate else "-", *shares, overhead])
        notes += [f"Warning: {printable(f'{label}: {warning}', 400)}" for warning in summary["warnings"]]
    return "\n".join([*aligned(table), *notes])


def _share(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}%" if whole > 0 else "-"
