"""The CUDA driver and libcupti, found in the running program."""

import ctypes
import glob
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rlscope.tracer.counters import abi

_INSTALL = (
    "install nvidia-cuda-cupti-cu12 12.9 (CUDA 12) or nvidia-cuda-cupti (CUDA 13) "
    "beside the framework, or set RLSCOPE_LIBCUPTI to the library's path"
)
_OTHER_GPU = "use a whole GPU of the Turing generation or later"
# By CUptiResult.
_REFUSALS = {
    26: "another tool is reading the counters; stop it (`dcgmi profile --pause` for DCGM)",
    27: f"this GPU does not support the range profiler; {_OTHER_GPU}",
    33: f"this virtual GPU has no counters; {_OTHER_GPU}",
    35: "this user may not read the counters; "
    "run as root, or load the driver with NVreg_RestrictProfilingToAdminUsers=0",
    39: "another profiler is using CUPTI; run without nsys, ncu and the framework's own profiler",
    40: "the hypervisor forbids reading the counters; enable profiling for this virtual GPU",
    41: "confidential computing hides the counters; use a GPU without it",
    43: f"a MIG instance does not offer these counters; {_OTHER_GPU}",
    46: f"this libcupti does not know the GPU; {_INSTALL}",
}
_OTHER_REFUSAL = "CUPTI refused; check that the driver is as new as this libcupti"


class NotMeasured(Exception):
    """Its text is the cause and the cure."""


class Context:
    """One device's CUDA context."""

    def __init__(self, driver: ctypes.CDLL, handle: ctypes.c_void_p) -> None:
        self._driver = driver
        self.handle = handle
        device = ctypes.c_int()
        with self.current():
            self._call("cuCtxGetDevice", ctypes.byref(device))
        self.device = device.value

    @contextmanager
    def current(self) -> Iterator[None]:
        self._call("cuCtxPushCurrent_v2", self.handle)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent_v2(ctypes.byref(ctypes.c_void_p()))

    def other_devices(self) -> list[int]:
        return [device for device in _devices_in_use(self._driver) if device != self.device]

    def _call(self, function: str, argument: Any) -> None:
        if result := getattr(self._driver, function)(argument):
            raise NotMeasured(
                f"the CUDA context is unusable ({function} returned {result}); look for a CUDA error or reset"
            )


def find_context() -> Context | None:
    """None until the program has made one. We never start CUDA for it."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return None
    handle = ctypes.c_void_p()
    if driver.cuCtxGetCurrent(ctypes.byref(handle)):
        return None
    # TensorFlow and JAX launch from threads of their own, so ours may have no current context.
    for device in [] if handle else _devices_in_use(driver)[:1]:
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(handle), device)
    return Context(driver, handle) if handle else None


def _devices_in_use(driver: ctypes.CDLL) -> list[int]:
    def is_in_use(device: int) -> bool:
        flags, is_active = ctypes.c_uint(), ctypes.c_int()
        driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active))
        return bool(is_active)

    count = ctypes.c_int()
    driver.cuDeviceGetCount(ctypes.byref(count))
    return list(filter(is_in_use, range(count.value)))


class Cupti:
    def __init__(self, path: str) -> None:
        self.path = path
        self._library = ctypes.CDLL(path)
        if not all(hasattr(self._library, f"cupti{function}") for function in abi.STRUCTURES):
            raise NotMeasured(f"{path} has no range profiler; {_INSTALL}")

    def call(self, function: str, **values: Any) -> Any:
        """Returns the parameters, which hold the results too."""
        parameters = abi.parameters(function, **values)
        if result := getattr(self._library, f"cupti{function}")(ctypes.byref(parameters)):
            refusal = _REFUSALS.get(result, _OTHER_REFUSAL)
            raise NotMeasured(f"{refusal} (cupti{function} returned {result} in {self.path})")
        return parameters


def find_cupti() -> Cupti:
    """Two copies in one process may clash, so one that the framework has loaded comes first."""
    with open("/proc/self/maps", errors="surrogateescape") as file:
        loaded = file.read()
    framework = re.search(r" (/.*/libcupti[.-][^/\n]*)$", loaded, re.MULTILINE)
    if chosen := os.environ.get("RLSCOPE_LIBCUPTI") or (framework and framework[1]):
        try:
            return Cupti(chosen)
        except OSError as error:
            raise NotMeasured(f"libcupti could not be loaded ({error}); {_INSTALL}") from error
    refusal = NotMeasured(f"no libcupti was found; {_INSTALL}")
    for path in _usual_places((12, 13) if re.search(r"/libcudart\S*\.so\.12", loaded) else (13, 12)):
        try:
            with suppress(OSError):
                return Cupti(path)
        except NotMeasured as too_old:
            refusal = too_old
    raise refusal


def _usual_places(majors: tuple[int, int]) -> Iterator[str]:
    toolkit = os.environ.get("CUDA_HOME") or "/usr/local/cuda"
    for name in (f"libcupti.so.{major}" for major in majors):
        for packages in sys.path:
            yield from sorted(glob.glob(os.path.join(glob.escape(str(packages)), "nvidia/*/lib", name)))
        yield from (name, f"{toolkit}/extras/CUPTI/lib64/{name}", f"{toolkit}/lib64/{name}")
