"""Products and row operations on one block of a tall matrix, dense or sparse."""

from typing import Any

import numpy as np

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.graph.matrix import power
from graphlab_spark.kernels import Array, aligned_zeros, in_parallel, kernel, over_spans, spans
from graphlab_spark.kernels.random_draws import draw, fraction

Tall = Any  # a float32 array, or a SciPy CSR array


def times(tall: Tall, small: Array) -> Array:
    small, out = small.astype(np.float32), aligned_zeros(tall.shape[0], small.shape[1])

    def multiply(span: slice) -> None:
        out[span] = tall[span] @ small

    over_spans(multiply, tall.shape[0])
    return out


def inner(left: Tall, right: Array) -> Array:
    """leftᵀ · right, in float64."""
    pieces = spans(left.shape[0])

    def add_up(share: int) -> Array:
        products = (left[span].T @ right[span] for span in pieces[share::8])
        return sum(products, np.zeros((left.shape[1], right.shape[1])))

    return np.sum(in_parallel(add_up, range(min(max(len(pieces), 1), 8))), axis=0)


def total_inner(engine: Engine, left: Blocks[Tall], right: Blocks[Array]) -> Array:
    """leftᵀ · right over all blocks."""
    return summed(engine, engine.map(inner, left, right))


def summed(engine: Engine, arrays: Blocks[Array]) -> Array:
    """Like `engine.total`, but each block adds up a slice, so that only one copy is collected."""
    return engine.gather(engine.map(sum, engine.exchange(np.array_split, arrays, engine.blocks)))


def row_norms(tall: Tall) -> Array:
    if isinstance(tall, np.ndarray):
        return np.sqrt(np.einsum("ij,ij->i", tall, tall))
    return np.sqrt(tall.power(2).sum(axis=1))


def scale_rows(tall: Tall, scale: Array) -> Tall:
    if not isinstance(tall, np.ndarray):
        return tall.multiply(scale[:, None].astype(np.float32)).tocsr()
    out = aligned_zeros(*tall.shape)
    over_spans(lambda s: np.multiply(tall[s], scale[s, None], out=out[s]), len(tall))
    return out


def unit_rows(tall: Tall) -> Tall:
    """Scale each row to length 1. A row of zeros stays as it is."""
    return scale_rows(tall, power(row_norms(tall), -1))


def side_by_side(*talls: Array) -> Array:
    return np.hstack(talls)


def random_rows(positions: Array, width: int, key: np.uint64) -> Array:
    """Values from -1 to 1 that depend on a node's position, and not on its block."""
    out = aligned_zeros(len(positions), width)
    over_spans(lambda s: _fill_random(positions[s], key, out[s]), len(positions))
    return out


@kernel
def _fill_random(positions: Array, key: int, out: Array) -> None:
    for i in range(len(out)):
        row = draw(key, positions[i])
        for c in range(out.shape[1]):
            out[i, c] = 2 * fraction(draw(row, c)) - 1
