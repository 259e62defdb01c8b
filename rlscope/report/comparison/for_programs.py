"""A comparison for programs. docs/compare.md describes the fields."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rlscope.analysis.bootstrap import LEVEL, Change
from rlscope.analysis.comparison import Comparison, Stage
from rlscope.report.comparison.for_people import sentences

FORMAT = 1


def as_json(comparison: Comparison, names: Sequence[str], limit: float | None) -> str:
    """`limit` is the share that the caller lets B be slower by, if it set one."""
    content = {
        "format": FORMAT,
        "verdict": comparison.verdict,
        "text": sentences(comparison),
        "slowdown_percent": None if comparison.slowdown is None else 100 * comparison.slowdown,
        "failed": None if limit is None else comparison.is_slower_by(limit),
        **{
            side: {"directory": name, "runs": runs}
            for side, name, runs in zip("ab", names, comparison.runs, strict=True)
        },
        "unit": comparison.unit,
        "level": LEVEL,
        "drift_percent": 100 * comparison.drift,
        "total": _change(comparison.total),
        "moved": [_move(stage) for stage in comparison.moved],
        "steady": comparison.steady,
        "stages": {stage.name: _stage(stage) for stage in comparison.stages},
        "per_update": _changes(comparison.per_update),
        "updates_per_step": _change(comparison.updates_per_step),
        "apart": _changes(comparison.apart),
        "differences": [
            {"kind": each.kind, "name": each.name, "a": each.before, "b": each.after}
            for each in comparison.differences
        ],
        "warnings": comparison.warnings,
    }
    return json.dumps(content, indent=1, allow_nan=False)


def _move(stage: Stage) -> dict[str, Any]:
    return {
        "stage": stage.name,
        "layer": stage.layer,
        "operation": stage.operation,
        "time": _change(stage.time),
        "against_steady": _change(stage.against_steady),
    }


def _stage(stage: Stage) -> dict[str, Any]:
    return {
        "time": _change(stage.time),
        "layers": _changes(stage.layers),
        "transitions": _changes(stage.transitions),
    }


def _changes(changes: Mapping[str, Change]) -> dict[str, Any]:
    return {name: _change(each) for name, each in changes.items()}


def _change(change: Change | None) -> dict[str, Any] | None:
    if change is None:
        return None
    return {
        "a": change.before,
        "b": change.after,
        "percent": None if change.ratio is None else 100 * (change.ratio - 1),
        "interval_percent": change.bounds and [100 * (bound - 1) for bound in change.bounds],
    }
