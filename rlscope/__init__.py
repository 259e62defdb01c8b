"""Where does reinforcement-learning training time go?

The public names are those in the `__all__` of this module, `rlscope.api`, `rlscope.errors` and
`rlscope.workloads.text`. Everything else is private, and may change in any release.
"""

import os
from typing import TYPE_CHECKING

from rlscope.tracer.operations import operation

if TYPE_CHECKING:
    from rlscope.analysis.tables import Tables

__version__ = "0.1.0"
__all__ = ["load", "operation"]


def load(directory: str | os.PathLike[str], *more: str | os.PathLike[str]) -> "Tables":
    """The results of a run, of repetitions or of a whole study, as tidy pandas frames.

    Each row names its `configuration` and `repetition`. A run that is left out is a `UserWarning`, and a
    directory without a usable run is an `rlscope.errors.RLScopeError`.
    """
    # The tracer imports this package into the profiled program, whose Python may have no pandas.
    import warnings
    from pathlib import Path

    from rlscope.analysis.tables import tables_of
    from rlscope.results.search import find_configurations

    problems: list[str] = []
    found = find_configurations([Path(each).expanduser() for each in (directory, *more)], problems.append)
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return tables_of(found)
