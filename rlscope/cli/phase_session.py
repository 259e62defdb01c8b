"""What every `rls-phase` command does around its search: the shared flags, progress, and the output files."""

import dataclasses
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from rlscope.errors import INTERRUPTED, RLScopeError
from rlscope.files import replace_file
from rlscope.report import phase_ordering as reports
from rlscope.wording import counted, printable
from rlscope.workloads.compiler.evaluator import Evaluator, Program
from rlscope.workloads.compiler.programs import load_benchmark, load_files
from rlscope.workloads.compiler.toolchain import TIMEOUT_SEC
from rlscope.workloads.compiler.workbench import Result, Workbench

MOST_PROGRAMS = 20_000
_REDRAW_SEC = 0.1


@dataclass(frozen=True)
class Shared:
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE.c]...", help="C programs, or kernels by name. Default: --bm_name."),
    ] = None
    bm_name: Annotated[
        str | None,
        typer.Option(
            "--bm_name", metavar="NAME", help="chstone: the nine kernels (default). random: csmith's."
        ),
    ] = None
    num_pgms: Annotated[
        int, typer.Option("--num_pgms", metavar="N", min=1, max=MOST_PROGRAMS, help="Programs of --bm_name.")
    ] = 10
    csmith_seed: Annotated[int, typer.Option(metavar="N", min=0, help="Where the random programs start.")] = 1
    cflags: Annotated[str, typer.Option(metavar="FLAGS", help="For your files, such as '-I inc -DN=8'.")] = ""
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="CPU time of one build or run.")] = (
        TIMEOUT_SEC
    )
    run_dir: Annotated[
        Path | None, typer.Option("--run_dir", metavar="DIR", help="Where to make the scratch directory.")
    ] = None
    output_directory: Annotated[Path, typer.Option(metavar="DIR", help="For the reports.")] = Path(
        "output/phase"
    )


class Session:
    def __init__(self, shared: Shared, evaluator: Evaluator, progress: Progress) -> None:
        self.directory = shared.output_directory.expanduser()
        self.benchmark = "files" if shared.files else shared.bm_name or "chstone"
        self._progress, self._drawn_at = progress, 0.0
        self._task = progress.add_task("Compiling", total=None)
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            flags = shlex.split(shared.cflags)
        except OSError as error:
            raise RLScopeError(f"cannot write to {self.directory}: {error.strerror}") from error
        except ValueError as error:
            raise RLScopeError(f"--cflags: {error}") from error
        if shared.files and shared.bm_name:
            raise RLScopeError("give either files or --bm_name")
        if shared.files:
            programs = load_files(evaluator, shared.files, flags)
        else:
            found = load_benchmark(evaluator, self.benchmark, shared.num_pgms, shared.csmith_seed)
            programs = [self._kept(program, evaluator) for program in found]
        self.bench = Workbench(evaluator, programs, flags if shared.files else (), on_sample=self._advance)

    def configure(self, after_o3: bool, as_group: bool = False) -> Workbench:
        self.bench = dataclasses.replace(self.bench, after_o3=after_o3, as_group=as_group)
        return self.bench

    def expect(self, title: str, samples: int) -> None:
        self._progress.reset(self._task, description=title, total=samples)

    def write(self, name: str, content: bytes) -> Path:
        replace_file(self.directory / name, content)
        return self.directory / name

    def collect(
        self, name: str, report: str, results: Iterable[Result], cycles_csv: str = ""
    ) -> list[Result]:
        """Print each result as it comes. However the search ends, what it finished is written."""
        found: list[Result] = []
        try:
            for result in results:
                found.append(result)
                print(reports.result_line(result), flush=True)
        finally:
            if found:
                written = [self.write(report, reports.search_report(found))]
                written += [self.write(cycles_csv, reports.cycles_csv(found))] if cycles_csv else []
                written += [self.write(f"reproduce_{name}.sh", reports.reproducing_script(found))]
                self._conclude(name, found, written)
        return found

    def draw(self, name: str, lines: Mapping[str, Sequence[Result]], title: str) -> Path:
        from rlscope.report.figures.search_curves import draw_curves

        self.write(f"cycles_{name}.pdf", draw_curves(lines, title, "pdf"))
        return self.write(f"cycles_{name}.png", draw_curves(lines, title, "png"))

    def _conclude(self, name: str, found: Sequence[Result], written: Sequence[Path]) -> None:
        from rlscope.report.figures.search_curves import MOST_LINES

        lines: dict[str, Sequence[Result]] = {each.name: [each] for each in found}
        if len(lines) > MOST_LINES:
            lines = {f"mean of {len(found):,}": found}
        self.write(f"cycles_{name}.csv", reports.curves_csv({name: found}))
        figure = self.draw(name, lines, name + ", after -O3" * self.bench.after_o3)
        if len(found) > 1:
            mean = reports.mean_against_o3(found)
            print(
                f"{name}, geometric mean of {counted(len(found), 'program')}: {mean:.3f}× the cycles of -O3"
            )
        else:
            print("To reproduce it:", *(printable(line, 100_000) for line in found[0].commands), sep="\n  ")
        print(f"Wrote {', '.join(map(str, (*written, figure)))}", flush=True)

    def _kept(self, program: Program, evaluator: Evaluator) -> Program:
        """A generated program must outlive the scratch directory, or nothing could reproduce its result."""
        self._advance()
        if program.source.parent != evaluator.directory:
            return program
        copy = self.write(f"programs/{program.source.name}", program.source.read_bytes())
        return dataclasses.replace(program, source=copy.absolute())

    def _advance(self) -> None:
        self._progress.advance(self._task)
        if time.monotonic() - self._drawn_at > _REDRAW_SEC:
            self._progress.refresh()
            self._drawn_at = time.monotonic()


@contextmanager
def open_session(shared: Shared) -> Iterator[Session]:
    console = Console(stderr=True)
    # No thread redraws it, since a profile of the search would show that thread.
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )
    run_dir = shared.run_dir and shared.run_dir.expanduser()
    try:
        with Evaluator(run_dir, timeout_sec=shared.timeout) as evaluator, progress:
            yield Session(shared, evaluator, progress)
    except KeyboardInterrupt:
        raise RLScopeError("interrupted", INTERRUPTED) from None
