"""Builds the tracer's C core, on the stable ABI so that it loads in the profiled interpreter too."""

from glob import glob

from setuptools import Extension, setup

setup(
    ext_modules=[
        Extension(
            "rlscope.tracer._core",
            sources=sorted(glob("rlscope/tracer/core/*.c")),
            depends=sorted(glob("rlscope/tracer/core/*.h")),
            define_macros=[("Py_LIMITED_API", "0x030A0000")],
            py_limited_api=True,
            extra_compile_args=["-std=gnu11", "-O2", "-Wall", "-Wextra"],
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
