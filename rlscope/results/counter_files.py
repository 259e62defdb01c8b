"""Where a result directory keeps GPU hardware counters."""

from pathlib import Path
from typing import Any

from rlscope.files import replace_file

CSV = "GPUHwCounterSampler.csv"
_RUN = "config_gpu_hw_repetition_"


def run_directory(directory: Path, number: int) -> Path:
    return directory / f"{_RUN}{number:02}"


def finished_runs(directory: Path) -> list[int]:
    numbers = (path.parent.name.removeprefix(_RUN) for path in directory.glob(f"{_RUN}*/summary.json"))
    return sorted(int(number) for number in numbers if number.isdecimal())


def write_csv(directory: Path, counters: dict[str, Any] | None) -> None:
    """What was not measured has no file."""
    path = directory / CSV
    if not (counters and counters["ranges"]):
        path.unlink(missing_ok=True)
        return
    import pandas as pd

    from rlscope.analysis.counters import long_form
    from rlscope.spreadsheet import csv_bytes

    replace_file(path, csv_bytes(pd.DataFrame(long_form(counters["ranges"]))))
