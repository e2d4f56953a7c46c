"""Compiling kernels, and running them on the threads that Spark grants a task."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeVar

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

Array = NDArray[Any]
Scalar = Any  # A machine number inside a kernel, whose width Numba infers.
T = TypeVar("T")
uint64: Any = numba.uint64  # As an index, it spares Numba the check for a negative one.
intrinsic: Any = numba.extending.intrinsic

_ENTRIES_PER_CALL = 1 << 17
_ROWS_PER_CALL = 1 << 13
_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function of plain arrays, and keep it on disk where that is possible."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        return compiled  # No cache directory is writable: each worker compiles for itself.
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


@contextmanager
def use_threads(count: int) -> Iterator[None]:
    """Let `in_parallel` use this many threads."""
    with ThreadPoolExecutor(count) as pool:
        token = _pool.set((pool, count) if count > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def thread_count() -> int:
    return granted[1] if (granted := _pool.get()) else 1


def in_parallel(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    granted = _pool.get()
    return list(granted[0].map(function, items) if granted else map(function, items))


def spans(rows: int, size: int = _ROWS_PER_CALL) -> list[slice]:
    """Of a fixed size, so that sums are the same on any number of threads."""
    return [slice(start, start + size) for start in range(0, rows, size)]


def over_spans(function: Callable[[slice], T], rows: int, size: int = _ROWS_PER_CALL) -> list[T]:
    return in_parallel(function, spans(rows, size))


def over_rows(function: Callable[..., T], indptr: Array, *args: Any) -> list[T]:
    """Call `function(start, stop, indptr, *args)` on ranges of rows with about equal entries.

    The ranges depend on the data alone, so results are the same on any number of threads.
    """
    cuts = np.searchsorted(indptr, np.arange(_ENTRIES_PER_CALL, indptr[-1], _ENTRIES_PER_CALL))
    edges = [0, *np.unique(cuts).tolist(), len(indptr) - 1]
    return in_parallel(lambda span: function(*span, indptr, *args), pairwise(edges))
