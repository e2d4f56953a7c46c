"""A barrier for kernels that run side by side and must keep in step many times a second."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np

from graphlab_spark.kernels.compiling import Array, inline, intrinsic
from graphlab_spark.kernels.threads import in_parallel

_yield_core = numba.types.ExternalFunction("sched_yield", numba.int32())


@intrinsic
def _add(typing_context: Any, counter: Any, amount: Any) -> Any:
    """Atomically add to the first element, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.atomic_rmw("add", data, args[1], "seq_cst")

    return numba.int64(counter, numba.int64), generate


def in_step(function: Callable[[int, Array], None], threads: int) -> None:
    """Call `function(thread, barrier)` on so many threads at once. If one fails, all stop."""
    barrier = np.zeros(2, np.int64)  # The arrivals so far, and whether a thread has failed.

    def run(thread: int) -> None:
        with _broken_on_error(barrier):
            function(thread, barrier)

    with _broken_on_error(barrier):  # A thread may also fail to start.
        in_parallel(run, range(threads))


@contextmanager
def _broken_on_error(barrier: Array) -> Iterator[None]:
    try:
        yield
    except BaseException:
        barrier[1] = 1
        raise


@inline
def wait_for_all(barrier: Array, threads: int) -> bool:
    """False if another thread has failed. The caller must then return."""
    everyone, failed = (_add(barrier, 1) // threads + 1) * threads, barrier[1:]
    while _add(barrier, 0) < everyone:
        if _add(failed, 0):
            return False
        _yield_core()
    return True
