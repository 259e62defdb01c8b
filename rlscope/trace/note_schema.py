"""What the notes of a trace may hold. A note that does not fit has been damaged."""

import json
import math
from typing import Any, NoReturn

from rlscope.stages import STAGES
from rlscope.tracer.counters import METRICS

_ANY_KEY = "*"
_COSTS = dict.fromkeys(("native_call", "inside_call", "operation", "hooked_call", "pace"), float)
_REQUIRED = {
    "program": str,
    "versions": {_ANY_KEY: str},
    "environment": {_ANY_KEY: str},
    "annotations": bool,
    "interceptions": bool,
    "timeline_events": int,
    "cost_ticks": _COSTS,
    "metadata": dict,
    "pass_limits": [str],
}
_OPTIONAL = {
    "phases": {_ANY_KEY: {"name": str, "in_window": bool}},
    "stages": {_ANY_KEY: STAGES},
    "warnings": {_ANY_KEY: bool},
    "settings": {_ANY_KEY: str | int | float},
    "process_name": str,
    "wanted_directory": str,
    "exception": str,
    "dismissed": {_ANY_KEY: bool},
    "counters": {_ANY_KEY: {"phase": int, "path": [str], "sums": dict.fromkeys(METRICS, float)}},
    **dict.fromkeys(("counters_absence", "counters_chip", "counters_problem"), str),
    **dict.fromkeys(("counters_lost", "counters_unread_phase"), int),
}


def parse_note(text: bytes) -> dict[str, Any]:
    """Raises ValueError for a damaged note. A name that we do not know passes."""
    note = json.loads(text, parse_constant=_refuse, parse_float=_finite)
    shapes = _REQUIRED | _OPTIONAL
    if not isinstance(note, dict) or not all(
        _fits(note[name], shapes[name]) for name in note.keys() & shapes
    ):
        _refuse("shape")
    if not all(number.isascii() and number.isdigit() for number in note.get("phases", ())):
        _refuse("phase")
    return {name: value for name, value in note.items() if name in shapes or not isinstance(value, dict)}


def has_required(notes: dict[str, Any]) -> bool:
    return _REQUIRED.keys() <= notes.keys()


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            return False
        fields = dict.fromkeys(value, shape[_ANY_KEY]) if _ANY_KEY in shape else shape
        return all(name in value and _fits(value[name], inner) for name, inner in fields.items())
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    return value in shape if isinstance(shape, tuple) else isinstance(value, shape)


def _finite(text: str) -> float:
    return float(text) if math.isfinite(float(text)) else _refuse(text)


def _refuse(what: str) -> NoReturn:
    raise ValueError(f"unexpected {what} in a note")
