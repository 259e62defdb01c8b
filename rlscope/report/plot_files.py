"""The name and content of every file that `rls-plot` writes."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rlscope.analysis.configurations import Configuration
from rlscope.analysis.frames import Snippets, breakdown_frame, overhead_frame, transition_frame
from rlscope.analysis.snippets import Snippet
from rlscope.report.chart import Chart, Look
from rlscope.report.charts import Charts
from rlscope.report.layout import draw_chart
from rlscope.report.plot_request import PlotRequest
from rlscope.report.spreadsheet import csv_bytes
from rlscope.report.style import figure_style

UNCORRECTED = "corrected_no/"
_BREAKDOWN = "OverlapStackedBarPlot.overlap_type_CategoryOverlap"
_TRANSITIONS = "CategoryTransitionPlot"
_OVERHEAD = "corrected_training_time.overhead_correction"


@dataclass(frozen=True)
class Plot:
    """A figure and its table, to be saved under each of `stems`."""

    stems: list[str]
    chart: Chart
    look: Look
    csv: bytes


def plan_plots(
    configurations: Sequence[Configuration], request: PlotRequest, warn: Callable[[str], None]
) -> list[Plot]:
    xtick = _snippet("--xtick-expression", request.xtick_expression)
    for_breakdown = Snippets(_snippet("--OverlapStackedBarTask-remap-df", request.breakdown_remap), xtick)
    for_transitions = Snippets(
        _snippet("--CategoryTransitionPlotTask-remap-df", request.transition_remap), xtick
    )
    _snippet("--GpuHwPlotTask-op-mapping", request.op_mapping)

    frames = {
        corrected: breakdown_frame(configurations, for_breakdown, corrected) for corrected in (True, False)
    }
    charts = Charts(configurations, frames[True], request.order_by)
    plots = []
    for corrected, frame in frames.items():
        csv = csv_bytes(frame)
        for percent, kind in ((False, "operation_training_time"), (True, "percent")):
            for error_bars, suffix in ((False, ""), (True, ".yerr")):
                stem = f"{'' if corrected else UNCORRECTED}{_BREAKDOWN}.{kind}{suffix}"
                chart = charts.breakdown(frame, percent, corrected, error_bars)
                plots.append(Plot([stem], chart, request.breakdown_look, csv))

    transitions = transition_frame(configurations, for_transitions, request.included_transitions)
    if transitions.empty:
        warn("no transition figure: the runs never entered a backend or a simulator inside an operation")
    else:
        file_names = transitions["category"].map(lambda name: "category_" + _file_name(str(name).lower()))
        for name, frame in [("combined", transitions), *transitions.groupby(file_names)]:
            # Correction changes times and not counts, so both folders get the same figure.
            stems = [f"{folder}{_TRANSITIONS}.{name}" for folder in ("", UNCORRECTED)]
            plots.append(Plot(stems, charts.transitions(frame), request.transition_look, csv_bytes(frame)))

    # The breakdown's labels may rest on columns that its remap snippet added.
    labels = dict(zip(frames[True]["rlscope_directory"], frames[True]["x_field"], strict=True))
    overhead = overhead_frame(configurations, labels)
    return [
        *plots,
        Plot([f"{_OVERHEAD}.all"], charts.overhead(overhead), request.breakdown_look, csv_bytes(overhead)),
    ]


def plan_overhead_plot(configurations: Sequence[Configuration], group: str) -> Plot:
    frame = overhead_frame(configurations)
    stem = f"{_OVERHEAD}.{_file_name(group)}"
    return Plot([stem], Charts(configurations).overhead(frame), Look(), csv_bytes(frame))


def render(plots: Sequence[Plot], warn: Callable[[str], None]) -> dict[str, bytes]:
    """Each file's content, under its path relative to the output directory."""
    files = {}
    problems: dict[str, None] = {}
    with figure_style(), warnings.catch_warnings(record=True) as caught:
        for plot in plots:
            figure = draw_chart(plot.chart, plot.look)
            pdf, png = io.BytesIO(), io.BytesIO()
            # Without a date, the same data always gives the same bytes.
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            figure.savefig(png, format="png")
            for stem in plot.stems:
                files |= {
                    f"{stem}.pdf": pdf.getvalue(),
                    f"{stem}.png": png.getvalue(),
                    f"{stem}.csv": plot.csv,
                }
            asked = (plot.look.width, plot.look.height)
            if any(
                wish and size > wish + 0.01
                for wish, size in zip(asked, figure.get_size_inches(), strict=True)
            ):
                problems["a figure is larger than asked for, because its labels need the room"] = None
    for warning in caught:
        lacks_glyph = "missing from" in str(warning.message)
        problems["the font lacks some characters of the labels" if lacks_glyph else str(warning.message)] = (
            None
        )
    for problem in problems:
        warn(problem)
    return files


def _snippet(flag: str, source: str | None) -> Snippet | None:
    return Snippet(flag, source) if source and source.strip() else None


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text)[:100]
