"""PyTorch. Its stages come from cues; these hooks keep checkpoints and set-up out of them."""

from typing import Any

from rlscope.stages import BEFORE_FIRST_OPERATION
from rlscope.tracer.adapters.hooks import Role


def adapt(torch: Any) -> None:
    torch.serialization._save = Role("checkpoint").hook(torch.serialization._save)
    optimizer = torch.optim.Optimizer
    optimizer.__init__ = Role(BEFORE_FIRST_OPERATION).hook(optimizer.__init__)
