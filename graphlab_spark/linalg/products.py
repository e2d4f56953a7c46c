"""Multiplies a sparse `Matrix` by a tall matrix with many columns, within a worker's memory."""

import math
from collections.abc import Callable

import numpy as np

from graphlab_spark.engine import MESSAGE_COPIES, Blocks, Footprint, Size, spare_memory
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr, Matrix
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.compact import Compact, compact
from graphlab_spark.linalg.tall import side_by_side

Operator = Callable[[Blocks[Array]], Blocks[Array]]
_NARROWEST = 16
_MEMORY_SHARE = 0.6


def product(
    graph: BlockGraph,
    matrix: Matrix,
    width: int,
    multiply: Callable[[Csr, Compact], Array] = Csr.times,
) -> Operator:
    """A function that multiplies by `matrix`. It takes up to `width` columns, rounded to 16 bits.

    A block pulls many more rows than it owns. Where they would not fit, it pulls a strip of their
    columns at a time: more blocks would pull each row more often.
    """
    engine, strips = graph.engine, 1
    if engine.blocks > 1 and _strips(graph.node_count, width, engine.memory) > 1:
        pulled = engine.total(engine.map(len, matrix.columns), max)
        strips = _strips(pulled, width, engine.memory)

    def apply(x: Blocks[Array]) -> Blocks[Array]:
        if strips == 1:
            return engine.map(multiply, matrix.rows, matrix.pull(engine.map(compact, x)))
        waiting = engine.split(engine.map(_cut, x, strips), strips)
        done = []
        while waiting:
            engine.flush()
            done.append(engine.map(multiply, matrix.rows, matrix.pull(waiting.pop(0))))
        return engine.map(side_by_side, *done)

    return apply


def product_footprint(size: Size, width: int, copies: float) -> Footprint:
    """For a method that holds so many `copies` of its own rows."""
    own = Footprint(per_node=4 * width * copies, seconds=4e-9 * size.arcs * width)
    sent = _row_bytes(width)
    if size.blocks == 1 or _strips(size.pulled, width, size.budget) == 1:
        return own + Footprint(sent=sent * size.pulled)
    strip = max(_room(size.budget) / size.pulled, _row_bytes(min(width, _NARROWEST)))
    others = (sent - strip) * size.pulled * size.blocks / size.nodes
    return own.or_later(
        Footprint(per_node=2 * strip, sent=strip * size.pulled, shuffled_per_node=others)
    )


def _row_bytes(width: int) -> int:
    return 2 * width + 4


def _room(memory: int) -> float:
    return _MEMORY_SHARE * spare_memory(memory) / MESSAGE_COPIES


def _strips(pulled: float, width: int, memory: int) -> int:
    return max(min(math.ceil(pulled * _row_bytes(width) / _room(memory)), width // _NARROWEST), 1)


def _cut(x: Array, strips: int) -> list[Compact]:
    """The strips share their rows' scales, so that their number changes no bit."""
    whole = compact(x)
    cut = np.array_split(whole.values, strips, axis=1)
    return [Compact(np.ascontiguousarray(strip), whole.scales) for strip in cut]
