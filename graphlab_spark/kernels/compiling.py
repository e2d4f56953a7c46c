"""Compiles kernels: serial functions of plain arrays, which Numba turns into machine code."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

Array = NDArray[Any]
Scalar = Any  # A machine number inside a kernel, whose width Numba infers.
uint64: Any = numba.uint64  # As an index, it spares Numba the check for a negative one.
intrinsic: Any = numba.extending.intrinsic


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function of plain arrays, and keep it on disk where that is possible."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # If no directory is writable, each worker compiles for itself.
        compiled.enable_caching()
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper that only kernels call."""
    return numba.njit(nogil=True, error_model="numpy", forceinline=True)(function)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """In a kernel, start loading element `index` of a contiguous array. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        load = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(load, [address, int32(0), int32(3), int32(1)])

    return numba.void(array, numba.int64), generate


def aligned_zeros(*shape: int, dtype: type = np.float32) -> Array:
    """An array that starts on a cache line, so that a row takes as few lines as it can."""
    size = math.prod(shape)
    memory: Array = np.zeros(size + 64, dtype)
    skip = -memory.ctypes.data % 64 // memory.itemsize
    return memory[skip : skip + size].reshape(shape)
