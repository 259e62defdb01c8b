"""Operations for unedited scripts: one file per library, applied when its module has been imported."""

from collections.abc import Callable
from types import ModuleType

from rlscope.tracer.adapters import cloudpickle, gym, sb3, torch

ADAPTERS: dict[str, Callable[[ModuleType], None]] = {
    "gym": gym.adapt,
    "gymnasium": gym.adapt,
    "stable_baselines3": sb3.adapt,
    "torch": torch.adapt,
    "cloudpickle": cloudpickle.adapt,
}
