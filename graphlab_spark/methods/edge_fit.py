"""Measures, without labels, whether heavy edges say more about a graph than light ones.

Some edges are held out, and random vectors are smoothed along the others. A held-out edge fits if
one end's vector is like those of the other end's neighbours. That also holds in a bipartite graph,
and where opposites link.
"""

import math

import numpy as np

from graphlab_spark.engine import Blocks
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr, Matrix, power
from graphlab_spark.kernels import Array, kernel, over_rows
from graphlab_spark.kernels.arrays import mix, mix_all

_ONE_HELD_IN = 6
# The smoothing leans on heavy edges, or structure that only they have would not be found.
_PROBING = 9.0
_WITHOUT_EVIDENCE, _FLATTEST, _STEEPEST = 1.0, 0.5, 12.0
_FEW_ARCS = 200_000


def fitted_steepness(graph: BlockGraph, ranks: Blocks[Array]) -> float:
    """An s such that exp(s · the rank of its weight) is about what an edge is worth."""
    engine, links = graph.engine, graph.links
    weights = engine.map(
        _hold_out, links.parts, links.columns, links.at_rows(graph.positions()), ranks
    )
    kept = links.reweighted(weights)
    degrees = kept.sums()
    if graph.directed:
        degrees = engine.map(np.add, degrees, _inward(kept, engine.map(np.ones_like, degrees)))
    # Adding the mean degree keeps whiskers and small components from drowning the communities.
    mean = engine.total(engine.map(np.sum, degrees, None, np.float64)) / graph.node_count
    degrees = engine.map(np.add, degrees, np.float32(mean or 1))

    def step(x: Blocks[Array]) -> Blocks[Array]:
        sums = kept.times(x)
        if graph.directed:
            sums = engine.map(np.add, sums, _inward(kept, x))
        return engine.map(_divided, sums, degrees)

    # With few edges to average over, it takes longer vectors to see as much.
    x = engine.map(_start, graph.positions(), degrees, 32 if graph.arc_count < _FEW_ARCS else 8)
    for _ in range(round(2 * math.log(graph.node_count))):
        x = step(x)
    x = engine.map(_without_trend, x, engine.share(engine.map(_trend, x, degrees)))
    near, far = kept.at_rows(engine.map(_unit, step(x))), kept.at_columns(engine.map(_unit, x))
    return _steepness(*engine.total(engine.map(_moments, kept.parts, ranks, near, far)))


def _steepness(count: float, fit: float, square: float, rank: float, product: float) -> float:
    """Twice the slope of the fit over its mean, since a line understates a steep rise."""
    if not square:
        return _WITHOUT_EVIDENCE
    error = math.sqrt(2 * square)  # of the total fit, in which an edge may be twice
    # Ranks have a variance of 1/12. What chance could explain is taken off.
    slope = max(12 * (product - fit * rank / count) - math.sqrt(12) * error, 0)
    steepness = (2 * slope + 2 * error * _WITHOUT_EVIDENCE) / (max(fit, 0) + 2 * error)
    return float(np.clip(steepness, _FLATTEST, _STEEPEST))


def _hold_out(csr: Csr, columns: Array, positions: Array, ranks: Array) -> Array:
    weights = np.exp(np.float32(_PROBING) * ranks)
    over_rows(_zero_some, csr.indptr, csr.indices, columns, positions, weights)
    return weights


@kernel
def _zero_some(
    start: int, stop: int, indptr: Array, indices: Array, columns: Array, own: Array, out: Array
) -> None:
    for i in range(start, stop):
        for e in range(indptr[i], indptr[i + 1]):
            if mix(mix(own[i]) + mix(columns[indices[e]])) % np.uint64(_ONE_HELD_IN) == 0:
                out[e] = 0


def _start(positions: Array, degrees: Array, width: int) -> Array:
    """Random signs, after two columns that will become the trend."""
    bits = mix_all(positions)[:, None] >> np.arange(width, dtype=np.uint64) & np.uint64(1)
    x = 2 * bits.astype(np.float32) - 1
    x[:, 0], x[:, 1] = 1, np.log(degrees) - _PROBING
    return x


def _trend(x: Array, degrees: Array) -> Array:
    return (x[:, :2] * degrees[:, None].astype(np.float64)).T @ x


def _without_trend(x: Array, products: Array) -> Array:
    """What all nodes share, or all on one side of a bipartite graph, would make any pair fit."""
    slopes = np.linalg.lstsq(products[:, :2], products[:, 2:], rcond=1e-3)[0]
    return (x[:, 2:] - x[:, :2] @ slopes).astype(np.float32)


def _inward(links: Matrix, x: Blocks[Array]) -> Blocks[Array]:
    return links.push(links.engine.map(_transposed_times, links.parts, links.at_rows(x)))


def _transposed_times(csr: Csr, x: Array) -> Array:
    from scipy.sparse import csc_array

    return csc_array((csr.weights, csr.indices, csr.indptr), (csr.sources[-1], len(csr))) @ x


def _divided(sums: Array, degrees: Array) -> Array:
    return sums / degrees[:, None]


def _unit(x: Array) -> Array:
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x, dtype=np.float64))
    return (x * power(lengths, -1)[:, None]).astype(np.float32)


def _moments(csr: Csr, ranks: Array, near: Array, far: Array) -> Array:
    held = np.flatnonzero(csr.weights == 0)
    rows = np.searchsorted(csr.indptr, held, side="right") - 1
    fit = np.einsum("ij,ij->i", near[rows], far[csr.indices[held]]).astype(np.float64)
    terms = fit != 0, fit, fit**2, ranks[held] * (fit != 0), fit * ranks[held]
    return np.array([term.sum(dtype=np.float64) for term in terms])
