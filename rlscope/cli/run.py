"""rls-run: rebuild results from traces, import a trace, compare runs, or write the LaTeX metrics."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from rlscope import results
from rlscope.cli.app import Version, new_app, run_app
from rlscope.errors import RLScopeError
from rlscope.report.rows import label_of
from rlscope.report.terminal.summary import format_comparison, format_summary

COMPARISON = "comparison.png"
_ANALYSES = ("All", "RLSAnalyze")
_PLOT_TASKS = ("OverlapStackedBarTask", "CategoryTransitionPlotTask", "GpuHwPlotTask")
_TEX_TASK = "TexMetricsTask"
# A run carries its own costs, and one process is quick enough.
_ACCEPTED_VALUES = (
    "--cupti-overhead-json --LD-PRELOAD-overhead-json --python-annotation-json "
    "--python-clib-interception-tensorflow-json --python-clib-interception-simulator-json "
    "--workers --verbosity"
).split()
_ACCEPTED_SWITCHES = ("--debug", "--pdb", "--debug-single-thread", "--debug-memoize", "--skip-error")

app = new_app()


@app.command(epilog="Example: rls-run --rlscope-directory results/ppo")
def run(
    more: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    directory: Annotated[
        Path | None, typer.Option("--rlscope-directory", help="Rebuild this run, or these repetitions.")
    ] = None,
    first: Annotated[
        Path | None, typer.Option("--rlscope-directories", metavar="D1 D2 ...", help="Compare these runs.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output-directory", help=f"Where {COMPARISON} goes.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--import-trace", metavar="FILE", help="Make the run from this Kineto trace (.json or .json.gz)."
        ),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Let an import overwrite results.")] = False,
    task: Annotated[
        str, typer.Option(help=f"All, a task of rls-plot, or {_TEX_TASK}, which has its own --help.")
    ] = "All",
    mode: Annotated[str, typer.Option(hidden=True)] = "overlap",
    skip_plot: Annotated[bool, typer.Option("--rlscope-skip-plot", help="Draw no figure.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")] = False,
    accepted_values: Annotated[list[str] | None, typer.Option(*_ACCEPTED_VALUES, hidden=True)] = None,
    accepted_switches: Annotated[bool, typer.Option(*_ACCEPTED_SWITCHES, hidden=True)] = False,
    version: Version = False,
) -> None:
    """Rebuild summary.json and the breakdown figure from a run's traces, import a trace, or compare runs."""
    if task not in _ANALYSES:
        raise RLScopeError(
            f"unknown task {task!r}; choose from {', '.join((*_ANALYSES, *_PLOT_TASKS, _TEX_TASK))}"
        )
    if mode not in ("overlap", "gpu_hw"):  # One rebuild does both.
        raise RLScopeError(f"--mode {mode}: choose overlap or gpu_hw")
    if source and (first or not directory):
        raise RLScopeError("--import-trace needs one --rlscope-directory D, where the results go")
    if (directory is None) == (first is None) or (more and not first):
        raise RLScopeError("give either --rlscope-directory D, or --rlscope-directories D1 D2 ...")
    directories = [directory] if directory else [path for path in (first, *(more or ())) if path]
    if dry_run:
        action = f"import {source} into" if source else "rebuild" if directory else "compare"
        print(f"Would {action} {', '.join(map(str, directories))}")
        return
    if directory:
        summary = _analyse(directory, source, replace, skip_plot)
        summaries = {label_of(summary): summary}
        print(format_summary(summary))
    else:
        summaries = _labelled(directories)
        print(format_comparison(summaries))
    if output and not skip_plot:
        _draw_comparison(summaries, output)


def _analyse(directory: Path, source: Path | None, replace: bool, skip_plot: bool) -> dict[str, Any]:
    from rlscope.results.importing import import_trace
    from rlscope.results.rebuilding import rebuild

    summary = import_trace(source, directory, replace) if source else rebuild(directory)
    if not skip_plot:
        from rlscope.report.figures.breakdown import draw_run

        draw_run(directory, summary)
    return summary


def _labelled(directories: Sequence[Path]) -> dict[str, dict[str, Any]]:
    """Runs that share a label are told apart by their paths."""
    summaries = {os.path.abspath(path): results.read_summary(path) for path in directories}
    counts, parent = Counter(map(label_of, summaries.values())), os.path.commonpath(list(summaries))
    return {
        label_of(summary)
        + (f" [{os.path.relpath(path, parent)}]" if counts[label_of(summary)] > 1 else ""): summary
        for path, summary in summaries.items()
    }


def _draw_comparison(summaries: dict[str, dict[str, Any]], output: Path) -> None:
    from rlscope.report.figures.breakdown import draw

    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RLScopeError(f"cannot create {output}: {error.strerror}") from error
    draw(summaries, output / COMPARISON)
    print(f"The figure is {output / COMPARISON}")


def _without(options: Sequence[str], words: Sequence[str]) -> tuple[str | None, list[str]]:
    """The last value that any of these options has, and the other words."""
    value, others = None, []
    remaining = iter(words)
    for word in remaining:
        name, has_value, text = word.partition("=")
        if name in options:
            value = text if has_value else next(remaining, None)
        else:
            others.append(word)
    return value, others


def main() -> None:
    task, others = _without(["--task"], sys.argv[1:])
    if task == _TEX_TASK:
        from rlscope.cli import tex

        tex.main(_without(_ACCEPTED_VALUES, others)[1])
    elif task in _PLOT_TASKS:
        from rlscope.cli import plot

        plot.main(_without(_ACCEPTED_VALUES, others)[1])
    else:
        run_app(app, "rls-run")


if __name__ == "__main__":
    main()
