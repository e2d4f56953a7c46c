"""What algorithms are written against. Nothing named here needs Spark."""

from graphlab_spark.engine.footprint import MESSAGE_COPIES, Footprint, Size, spare_memory
from graphlab_spark.engine.journal import Journal
from graphlab_spark.engine.kernels import (
    Array,
    Scalar,
    aligned_zeros,
    in_parallel,
    inline,
    kernel,
    over_rows,
    over_spans,
    prefetch,
    spans,
    uint64,
)
from graphlab_spark.engine.memory import MemoryEngine
from graphlab_spark.engine.output import LazyPieces, Output, in_pieces, lists
from graphlab_spark.engine.protocol import Blocks, Engine
from graphlab_spark.engine.selections import Selections

__all__ = [
    "MESSAGE_COPIES",
    "Array",
    "Blocks",
    "Engine",
    "Footprint",
    "Journal",
    "LazyPieces",
    "MemoryEngine",
    "Output",
    "Scalar",
    "Selections",
    "Size",
    "aligned_zeros",
    "in_parallel",
    "in_pieces",
    "inline",
    "kernel",
    "lists",
    "over_rows",
    "over_spans",
    "prefetch",
    "spans",
    "spare_memory",
    "uint64",
]
