"""PyTorch. Its stages come from cues; this only keeps a checkpoint out of the update before it."""

from typing import Any

from rlscope.tracer.adapters.hooks import Role


def adapt(torch: Any) -> None:
    torch.serialization._save = Role("checkpoint").hook(torch.serialization._save)
