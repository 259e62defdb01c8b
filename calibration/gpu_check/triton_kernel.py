"""Triton compiles a kernel from its source file, and looks its names up in that module."""

import triton
import triton.language as tl


@triton.jit
def rlscope_check_scale(source, target, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + places, 2 * tl.load(source + places))
