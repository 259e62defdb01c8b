"""PyTorch. Its stages come from cues; these hooks keep checkpoints, logging and set-up out of them."""

import sys
from typing import Any

from rlscope.stages import BEFORE_FIRST_OPERATION
from rlscope.tracer import notes
from rlscope.tracer.adapters.hooks import Role, hook_family


def adapt(torch: Any) -> None:
    torch.serialization._save = Role("checkpoint").hook(torch.serialization._save)
    optimizer = torch.optim.Optimizer
    optimizer.__init__ = Role(BEFORE_FIRST_OPERATION).hook(optimizer.__init__)


def adapt_tensorboard(writer: Any) -> None:
    methods = ("add_scalar", "add_scalars", "add_histogram", "add_image", "add_video")
    hook_family(writer.SummaryWriter, **dict.fromkeys(methods, Role("logging")))


def note_threads(_: object) -> None:
    if count := getattr(sys.modules.get("torch"), "get_num_threads", None):
        notes.record_settings(torch_threads=count())
