"""What compiled code is written with: compiling, SIMD, threads, and array and random helpers."""

from graphlab_spark.kernels.compiling import (
    Array,
    Scalar,
    aligned_zeros,
    inline,
    kernel,
    prefetch,
    uint64,
)
from graphlab_spark.kernels.threads import in_parallel, over_rows, over_spans, spans

__all__ = [
    "Array",
    "Scalar",
    "aligned_zeros",
    "in_parallel",
    "inline",
    "kernel",
    "over_rows",
    "over_spans",
    "prefetch",
    "spans",
    "uint64",
]
