"""A barrier for kernels that run side by side and must keep in step many times a second."""

from typing import Any

import numba

from graphlab_spark.engine.kernels import Array, inline, intrinsic

_yield_core = numba.types.ExternalFunction("sched_yield", numba.int32())


@intrinsic
def _add(typing_context: Any, counter: Any, amount: Any) -> Any:
    """Atomically add to the first element, and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.atomic_rmw("add", data, args[1], "seq_cst")

    return numba.int64(counter, numba.int64), generate


@inline
def wait_for_all(arrivals: Array, threads: int) -> None:
    """`arrivals` is one int64, shared by all the threads, that starts at 0."""
    everyone = (_add(arrivals, 1) // threads + 1) * threads
    while _add(arrivals, 0) < everyone:
        _yield_core()
