"""The parts of `make bench`, and the report that their raw results give."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from calibration import footprint, layers, slowdown, timeline
from calibration.size import Size
from rlscope.bench import accuracy, event_costs, intervals

Raw = dict[str, Any]


class Part(NamedTuple):
    title: str
    measure: Callable[[Size], Raw]
    targets: Callable[[Raw], list[intervals.Target]]
    details: Callable[[Raw], str] | None = None


PARTS = {
    "slowdown": Part("Slowdown beside other profilers", slowdown.measure, slowdown.targets, slowdown.details),
    "events": Part(
        "Single events", lambda size: event_costs.measure(size.event_groups, size.rounds), event_costs.targets
    ),
    "footprint": Part("Whole commands", footprint.measure, footprint.targets, footprint.details),
    "timeline": Part("Timeline analysis", timeline.measure, timeline.targets, timeline.details),
    "accuracy": Part(
        "Correction on tiny calls",
        lambda size: accuracy.measure(size.accuracy_groups, size.rounds),
        accuracy.targets,
        accuracy.details,
    ),
    "layers": Part("Layers against a sampler", layers.measure, layers.targets, layers.details),
}


def report(records: Mapping[str, Mapping[str, Any]]) -> str:
    """Markdown. A record is a part's `raw` results, or its `failure`, with how and where it was measured."""
    targets, sections = [], []
    origins: dict[str, dict[str, float]] = {}
    for name, record in records.items():
        part = PARTS[name]
        if "failure" in record:
            targets.append(intervals.Target(part.title, "", f"{intervals.NOT_MEASURED}: {record['failure']}"))
        else:
            targets += part.targets(record["raw"])
            sections += [f"### {part.title}", part.details(record["raw"])] if part.details else []
        origins.setdefault(_origin(record), {})[name] = record["seconds"]
    provenance = [
        f"{origin} It took {sum(seconds.values()):.0f} s for {', '.join(seconds)}."
        for origin, seconds in origins.items()
    ]
    return "\n\n".join([*provenance, "### Targets", intervals.target_table(targets), *sections])


def _origin(record: Mapping[str, Any]) -> str:
    machine = "{cpu}, {cores} cores, {memory_gb} GB, {system}".format_map(record["hardware"])
    versions = ", ".join(record["versions"])
    return (
        f"Measured by `{record['command']}` on {record['date']}: {machine}; no GPU used; "
        f"load average {record['load']:.1f} at the start; {versions}."
    )
