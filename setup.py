"""Builds the tracer's two native libraries. Neither needs CUDA."""

from glob import glob

from setuptools import Extension, setup

COMPILE = ["-std=gnu11", "-O2", "-Wall", "-Wextra"]

setup(
    ext_modules=[
        # On the stable ABI, so that it loads in the profiled interpreter too.
        Extension(
            "rlscope.tracer._core",
            sources=sorted(glob("rlscope/tracer/core/*.c")),
            depends=sorted(glob("rlscope/tracer/core/*.h")),
            define_macros=[("Py_LIMITED_API", "0x030A0000")],
            py_limited_api=True,
            extra_compile_args=COMPILE,
        ),
        # No Python module: the CUDA driver loads it, and must never unload it from under its thread.
        Extension(
            "rlscope.tracer.cupti.libinjection",
            sources=sorted(glob("rlscope/tracer/cupti/*.c")),
            depends=sorted(glob("rlscope/tracer/cupti/*.h")),
            py_limited_api=True,
            libraries=["dl", "pthread"],
            extra_compile_args=[*COMPILE, "-fvisibility=hidden", "-fno-strict-aliasing"],
            extra_link_args=["-Wl,-z,nodelete"],
        ),
    ],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
