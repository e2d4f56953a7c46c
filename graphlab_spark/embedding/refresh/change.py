"""Finds the nodes that have moved since the previous run.

Two runs on one graph differ by chance, so the distance between a node's two vectors says little.
But in every run, a node's vector is like those of its neighbours. So take the node's neighbours in
the new graph. If it is much less like them in the old vectors than in the new, it has moved.
"""

import numpy as np

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr, power
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.tall import row_norms

# A node has moved if its fit is below the first of these, and stayed if it is above the second.
_MOVED, _STAYED = 0.6, 0.85
_LEAST_LIKENESS = 0.08
_FEW_EDGES = 3
# The share of movers among nodes with many edges, divided by that among nodes with few. Moves of
# the latter are believed in full at the first ratio, and not at all at the second.
_RATE_OF_MOVERS = 0.3, 0.15
_CENTRING = 0.9  # Not all of the mean, or equal vectors would leave only rounding errors.


def fits(graph: BlockGraph, old: Blocks[Array], new: Blocks[Array]) -> Blocks[Array]:
    """How like its neighbours each node's old vector is, as a share of how like them the new is."""
    before, now = _likeness(graph, old), _likeness(graph, new)
    return graph.engine.map(_ratio, before, now, _sums(graph.engine, now))


def stayed(graph: BlockGraph, fits: Blocks[Array], shared: Blocks[Array]) -> Blocks[Array]:
    """From 1 where the old vector still fits, to 0 where it does not.

    One stray edge makes a node with few edges seem to have moved. That is believed only on a night
    when nodes with many edges move too, at a comparable rate.
    """
    engine = graph.engine
    few = engine.map(np.less_equal, graph.links.counts(), _FEW_EDGES)
    found = engine.map(np.multiply, engine.map(ramp, fits, _MOVED, _STAYED), shared)
    counts = engine.share(engine.map(_count_movers, few, found, shared))
    return engine.map(_with_doubt, few, found, shared, counts)


def distances(engine: Engine, old: Blocks[Array], new: Blocks[Array]) -> Blocks[Array]:
    """Cosine distances after centring, since what all vectors share would hide any change."""
    return engine.map(_distances, old, new, _sums(engine, old), _sums(engine, new))


def nonzero_neighbour_mean(graph: BlockGraph, vectors: Blocks[Array]) -> Blocks[Array]:
    """The weighted mean of each node's neighbours, without those whose vectors are zeros."""
    engine, links = graph.engine, graph.links
    weights = links.times(engine.map(_is_nonzero, vectors))
    return engine.map(_mean_of_nonzero, links.rows, links.pull(vectors), weights)


def ramp(value: Array | float, zero: float, one: float) -> Array:
    """0 at `zero`, 1 at `one`, a straight line between them, and flat beyond."""
    return np.clip((value - zero) / (one - zero), 0, 1).astype(np.float32)


def _likeness(graph: BlockGraph, vectors: Blocks[Array]) -> Blocks[Array]:
    """The mean cosine between a node and its neighbours."""
    engine = graph.engine
    directions = engine.map(_directions, vectors, _sums(engine, vectors))
    return engine.map(_dots, directions, nonzero_neighbour_mean(graph, directions))


def _sums(engine: Engine, vectors: Blocks[Array]) -> Blocks[Array]:
    return engine.share(engine.map(_sum_and_count, vectors))


def _sum_and_count(values: Array) -> Array:
    """The sum of the rows, and then how many are not zeros."""
    rows = values if values.ndim == 2 else values[:, None]
    return np.append(rows.sum(axis=0, dtype=np.float64), rows.any(axis=1).sum())


def _directions(vectors: Array, sums: Array) -> Array:
    centred = vectors - (_CENTRING * sums[:-1] / max(sums[-1], 1)).astype(np.float32)
    centred[~vectors.any(axis=1)] = 0
    centred *= power(row_norms(centred), -1)[:, None]
    return centred


def _dots(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->i", first, second)


def _distances(old: Array, new: Array, old_sums: Array, new_sums: Array) -> Array:
    return np.maximum(1 - _dots(_directions(old, old_sums), _directions(new, new_sums)), 0)


def _ratio(before: Array, now: Array, sums: Array) -> Array:
    # Where a node is hardly like its neighbours, a ratio would be all noise.
    least = max(sums[0] / max(sums[1], 1) / 2, _LEAST_LIKENESS)
    return 1 - (now - before) / np.maximum(now, least)


def _count_movers(few: Array, stayed: Array, shared: Array) -> Array:
    """Movers and nodes, among those with few edges and among the others."""
    groups = shared & few, shared & ~few
    return np.array([[np.count_nonzero(stayed[rows] == 0), rows.sum()] for rows in groups])


def _with_doubt(few: Array, stayed: Array, shared: Array, counts: Array) -> Array:
    if not (counts[0, 0] and counts[1, 1]):
        return stayed
    with_few, with_many = counts[:, 0] / counts[:, 1]
    doubt = ramp(with_many / with_few, *_RATE_OF_MOVERS)
    return np.maximum(stayed, doubt * (shared & few))


def _is_nonzero(vectors: Array) -> Array:
    return np.expand_dims(vectors.any(axis=1), 1)


def _mean_of_nonzero(csr: Csr, pulled: Array, weights: Array) -> Array:
    return csr.times(pulled, power(weights[:, 0], -1))
