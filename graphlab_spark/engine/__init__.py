"""What algorithms are written against. Nothing named here needs Spark."""

from graphlab_spark.engine.footprint import MESSAGE_COPIES, Footprint, Size, spare_memory
from graphlab_spark.engine.in_process import MemoryEngine
from graphlab_spark.engine.journal import Journal
from graphlab_spark.engine.output import LazyPieces, Output, in_pieces, lists
from graphlab_spark.engine.protocol import Blocks, Engine
from graphlab_spark.engine.selections import Selections

__all__ = [
    "MESSAGE_COPIES",
    "Blocks",
    "Engine",
    "Footprint",
    "Journal",
    "LazyPieces",
    "MemoryEngine",
    "Output",
    "Selections",
    "Size",
    "in_pieces",
    "lists",
    "spare_memory",
]
