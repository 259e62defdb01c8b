"""Operations for unedited scripts: one file per library, applied when its module has been imported."""

from collections.abc import Callable
from types import ModuleType

from rlscope.stages import COMPILATION, EVALUATION
from rlscope.tracer.adapters import cloudpickle, gym, jax, sb3, sbx, torch
from rlscope.tracer.adapters.hooks import as_activity

ADAPTERS: dict[str, Callable[[ModuleType], None]] = {
    "gym": gym.adapt,
    "gymnasium": gym.adapt,
    "stable_baselines3": sb3.adapt,
    "stable_baselines3.common.evaluation": as_activity("evaluate_policy", EVALUATION),
    "sbx": sbx.adapt,
    "jax": jax.adapt,
    "torch": torch.adapt,
    "torch.utils.tensorboard.writer": torch.adapt_tensorboard,
    "torch._dynamo.convert_frame": as_activity("_compile", COMPILATION),
    "torch._inductor.compile_fx": as_activity("compile_fx_backward", COMPILATION),
    "tensorflow.python.eager.polymorphic_function.tracing_compilation": as_activity(
        "_create_concrete_function", COMPILATION
    ),
    "cloudpickle": cloudpickle.adapt,
}
