"""The GPU tracer's switches, which rls-prof and rls-calibrate share."""

from typing import Annotated

import typer

ApiCalls = Annotated[bool, typer.Option(help="Time CUDA's runtime and driver calls.")]
ApiEvents = Annotated[bool, typer.Option(help="Keep each of those calls, and not only their totals.")]
Activities = Annotated[bool, typer.Option(help="Record the GPU's kernels, copies and sets.")]
