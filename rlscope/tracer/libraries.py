"""The backends and simulators whose native calls are timed."""

import sys
from collections.abc import Callable
from importlib.machinery import ExtensionFileLoader
from types import ModuleType
from typing import Any, NamedTuple

from rlscope.tracer import cpython, torch_cues
from rlscope.tracer.codes import Cue, Layer
from rlscope.tracer.memory import MemoryMap
from rlscope.tracer.patcher import Patcher


def _patch_torch(patcher: Patcher, torch: Any) -> None:
    base = torch.Tensor.__base__
    patcher.patch(base, "torch.Tensor")
    patcher.patch(torch._C._VariableFunctionsClass, "torch")
    patcher.patch_slots(base, "torch.Tensor", cpython.GET_ITEM, cpython.SET_ITEM, cpython.NEW)
    for legacy in torch._tensor_classes:
        patcher.patch_slots(legacy, f"torch.{legacy.__name__}", cpython.NEW)


def _patch_tensorflow(patcher: Patcher, _: Any) -> None:
    tensor = sys.modules["tensorflow.python.framework.ops"].EagerTensor
    patcher.patch(tensor, "tensorflow.EagerTensor")
    patcher.patch_slots(tensor, "tensorflow.EagerTensor", cpython.INIT, cpython.GET_BUFFER)


def _patch_jax(patcher: Patcher, _: Any) -> None:
    native = sys.modules["jax._src.lib"].xla_client._xla
    patcher.patch_instance_calls(native.PjitFunction, "jax.jit")
    # Dispatch is asynchronous, so much of the time surfaces where NumPy asks for the result.
    patcher.patch(native.ArrayImpl, "jax.Array")
    patcher.patch_slots(native.ArrayImpl, "jax.Array", cpython.GET_BUFFER)


def _patch_box2d(patcher: Patcher, _: Any) -> None:
    """SWIG gives the Python classes their own copies of the extension's functions."""
    patcher.patch(sys.modules["Box2D.Box2D"], "Box2D")


class Library(NamedTuple):
    layer: Layer
    patch_specially: Callable[[Patcher, Any], None] | None = None
    """For callables that a walk of the extension modules misses or would name badly."""
    cue_of: Callable[[str], Cue] | None = None
    native_package: str | None = None
    bookkeeping: tuple[str, ...] = ()
    """Modules and classes that hand no work to the library. Their calls would swamp its transitions."""


_TENSORFLOW_BOOKKEEPING = ("_dtypes", "_pywrap_nest", "_pywrap_utils", "PyGraph", "PyOperation", "PyTensor")


LIBRARIES = {
    "torch": Library(Layer.Backend, _patch_torch, torch_cues.cue_of),
    "tensorflow": Library(Layer.Backend, _patch_tensorflow, bookkeeping=_TENSORFLOW_BOOKKEEPING),
    "jax": Library(Layer.Backend, _patch_jax, native_package="jaxlib"),
    "tokenizers": Library(Layer.Backend),
    "pybullet": Library(Layer.Simulator),
    "ale_py": Library(Layer.Simulator),
    "Box2D": Library(Layer.Simulator, _patch_box2d),
    "mujoco": Library(Layer.Simulator),
    "mujoco_py": Library(Layer.Simulator),
}
_patched: dict[str, Library] = {}
_memory: MemoryMap | None = None


def is_patched_package(name: str) -> bool:
    return name in _patched


def patch_library(package: ModuleType) -> None:
    """Call when the import has finished: libraries go on adding functions until then."""
    library = LIBRARIES[package.__name__]
    native_package = library.native_package or package.__name__
    _patched[native_package] = library
    patcher = _new_patcher(library)
    try:
        if library.patch_specially:
            library.patch_specially(patcher, package)
    finally:
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] == native_package and _is_extension(module):
                patcher.patch(module, name)


def patch_late_extension(module: ModuleType) -> None:
    _new_patcher(_patched[module.__name__.partition(".")[0]]).patch(module, module.__name__)


def patch_torch_operators(result: object) -> None:
    if isinstance(result, tuple) and _memory:
        patcher = Patcher(_memory, Layer.Backend, torch_cues.cue_of)
        for value in result:
            if callable(value):
                patcher.patch(value, f"torch.ops.{getattr(value, '__name__', '') or 'overload'}")


def _new_patcher(library: Library) -> Patcher:
    global _memory
    _memory = MemoryMap()
    return Patcher(_memory, library.layer, library.cue_of, library.bookkeeping)


def _is_extension(module: object) -> bool:
    # Lazy modules import things when asked for an attribute, even for __dict__.
    return type(module) is ModuleType and isinstance(vars(module).get("__loader__"), ExtensionFileLoader)
