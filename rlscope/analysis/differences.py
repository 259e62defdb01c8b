"""What two sets of runs had different, beside their times: hardware, versions and settings."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rlscope.analysis.configurations import Summary

# Repetitions are meant to differ in the seed, and `read_back` only repeats the names of settings.
_IGNORED = ("seed", "read_back")


class Difference(NamedTuple):
    """Each side lists the values among its runs. None means that a run did not record it."""

    kind: str
    name: str
    before: list[str | None]
    after: list[str | None]


def differences(before: Sequence[Summary], after: Sequence[Summary]) -> list[Difference]:
    sides = [[_facts(summary) for summary in side] for side in (before, after)]
    found = []
    for key in sorted({key for side in sides for facts in side for key in facts}):
        values = [sorted({facts.get(key) for facts in side}, key=str) for side in sides]
        if values[0] != values[1]:
            found.append(Difference(*key, *values))
    return found


def _facts(summary: Summary) -> dict[tuple[str, str], str]:
    processes = summary.get("processes") or [{}]
    main = processes[0]
    settings = {
        "process": main.get("process"),
        "worker processes": len(processes) - 1,
        "instrumented": summary["instrumented"],
        "GPU measured": summary.get("gpu") is not None,
    }
    metadata = dict(summary["metadata"])
    # The study's trainers nest their settings in the metadata, under the same names.
    nested = metadata.pop("settings") if isinstance(metadata.get("settings"), dict) else {}
    groups = {
        "hardware": (summary["hardware"] or {}) | {"usable cores": main.get("cores")},
        "versions": summary.get("versions") or {},
        "settings": settings | (summary.get("settings") or {}) | nested | metadata,
    }
    return {(kind, name): text for kind, group in groups.items() for name, text in _flattened(group)}


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if name in _IGNORED or value is None:
            continue
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
