"""One figure of stage × layer, for a run or for several side by side."""

import warnings
from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from rlscope import stages
from rlscope.errors import RLScopeError
from rlscope.report.rows import (
    LAYERS,
    Summary,
    label_of,
    main_rows,
    seconds_by,
    steps_per_second,
    total,
    training_rows,
)
from rlscope.report.style import INK, LAYER_COLOURS, MUTED_INK, figure_style
from rlscope.results import FIGURE
from rlscope.wording import printable

WIDTH_INCHES = 5.5
PANEL_INCHES = 1.05
_STAGES = (*stages.TRAINING_STAGES, stages.OTHER)


def draw_run(directory: Path, summary: Summary) -> None:
    draw({label_of(summary): summary}, directory / FIGURE)


def draw(summaries: Mapping[str, Summary], path: Path) -> None:
    with figure_style(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(WIDTH_INCHES, 0.6 + PANEL_INCHES * len(summaries)), layout="constrained")
        panels = figure.subplots(len(summaries), sharex=True, squeeze=False)[:, 0]
        for panel, (label, summary) in zip(panels, summaries.items(), strict=True):
            _draw_panel(panel, label, summary)
        no_gpu = all(summary.get("gpu") is None for summary in summaries.values())
        panels[-1].set_xlabel("Share of training time" + " (no GPU was measured)" * no_gpu)
        present = seconds_by("category", (row for run in summaries.values() for row in training_rows(run)))
        handles = [
            Patch(facecolor=LAYER_COLOURS[layer], edgecolor=INK, linewidth=0.3, label=layer)
            for layer in LAYERS
            if layer in present
        ]
        figure.legend(handles=handles, loc="outside lower center", ncols=len(LAYERS))
        try:
            figure.savefig(path)
        except OSError as error:
            raise RLScopeError(f"cannot write {path}: {error.strerror}") from error


def _draw_panel(panel: Axes, label: str, summary: Summary) -> None:
    rows = training_rows(summary)
    whole = max(total(rows), 1e-9)
    for position, stage in enumerate(_STAGES):
        by_layer = seconds_by("category", (row for row in rows if row["stage"] == stage))
        end = 0.0
        for layer in LAYERS:
            if (share := by_layer.get(layer, 0) / whole) > 0:
                panel.barh(
                    position, share, left=end, color=LAYER_COLOURS[layer], edgecolor=INK, linewidth=0.3
                )
                end += share
        seconds = sum(by_layer.values())
        text = f"{seconds / whole:.1%}, {seconds:.2f} s" if by_layer else "none seen"
        panel.annotate(
            text, (end, position), (3, 0), textcoords="offset points", va="center", color=MUTED_INK
        )
    panel.set_yticks(range(len(_STAGES)), _STAGES)
    panel.set(ylim=(len(_STAGES) - 0.4, -0.6), xlim=(0, 1.22), xticks=[0, 0.25, 0.5, 0.75, 1])
    panel.spines["bottom"].set_bounds(0, 1)
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    facts = [f"{rate:,.0f} steps/s"] if (rate := steps_per_second(summary)) else []
    if (setup := total(main_rows(summary)) - total(rows)) >= 0.05:
        facts.append(f"{setup:.1f} s of start-up and exit left out")
    if not summary["complete"]:
        facts.append("incomplete")
    title = printable(label, 80)
    separator = ": " if len(title) + len(", ".join(facts)) < 78 else "\n"
    panel.set_title(separator.join(filter(None, (title, ", ".join(facts)))), loc="left", fontsize="medium")
