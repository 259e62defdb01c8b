"""The rows of a summary, selected and summed as every report shows them."""

from collections.abc import Iterable, Mapping
from typing import Any

from rlscope import stages
from rlscope.wording import printable

Summary = Mapping[str, Any]
Row = Mapping[str, Any]

GPU_ONLY = "GPU"
LAYERS = ("Python", "Backend", "Simulator", "CUDA", GPU_ONLY, "Wait")


def label_of(summary: Summary) -> str:
    metadata = summary.get("metadata") or {}
    parts = [str(metadata[key]) for key in ("algo", "env") if metadata.get(key)]
    if framework := metadata.get("library") or metadata.get("framework"):
        parts.append(f"({framework})")
    return printable(" ".join(parts) or next((row["process"] for row in main_rows(summary)), "run"))


def main_rows(summary: Summary) -> list[Row]:
    return [row for row in summary["breakdown"] if row["role"] == "main"]


def training_rows(summary: Summary) -> list[Row]:
    """Without imports, set-up and the interpreter's exit, which do not grow with the training."""
    rows = main_rows(summary)
    return [
        row for row in rows if row["stage"] != stages.STARTUP and row["operation"] != stages.INTERPRETER_EXIT
    ]


def seconds_by(field: str, rows: Iterable[Row]) -> dict[str, float]:
    sums: dict[str, float] = {}
    for row in rows:
        key = row[field] or (GPU_ONLY if field == "category" else "not known")
        sums[key] = sums.get(key, 0.0) + row["seconds"]
    return sums


def total(rows: Iterable[Row]) -> float:
    return sum(row["seconds"] for row in rows)


def steps_per_second(summary: Summary) -> float | None:
    seconds = total(training_rows(summary))
    return summary["env_steps"] / seconds if summary["env_steps"] and seconds > 0 else None
