"""The measurements of `make bench` that `rls-quick-expr` reports too, kept among an experiment's results."""

import json
from pathlib import Path

from rlscope import results
from rlscope.bench import accuracy, event_costs
from rlscope.errors import RLScopeError

_MEASUREMENTS = {"accuracy": accuracy, "event_costs": event_costs}


def report(name: str, directory: Path, groups: int, replace: bool, saved_only: bool) -> str:
    """Markdown tables. Saved results are reused while the number of groups of processes stays the same."""
    measurement, path = _MEASUREMENTS[name], directory / f"{name}.json"
    try:
        raw = None if replace and not saved_only else json.loads(path.read_bytes())
    except FileNotFoundError:
        raw = None
    except (OSError, ValueError) as error:
        raise RLScopeError(f"cannot read {path}: {error}; --replace measures again") from error
    if raw is not None and (not isinstance(raw, dict) or raw.get("format") != measurement.FORMAT):
        raise RLScopeError(f"{path} is not of format {measurement.FORMAT}; --replace measures again")
    if not saved_only and (raw is None or len(raw["groups"]) != groups):
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RLScopeError(f"cannot create {directory}: {error.strerror}") from error
        raw = measurement.measure(groups)
        results.write_json(path, raw)
    return measurement.describe(raw) if raw else f"{path} is not measured yet; run without --plot first."
