"""Blends the new vectors with the previous ones.

The new vectors are first rotated onto the old, which keeps all their lengths and angles. A node
that has stayed where it was then keeps most of its old vector. One that has moved keeps none of it.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphlab_spark.embedding.method import CARRIED, ISOLATED, PLACED, TRAINED
from graphlab_spark.embedding.refresh import change
from graphlab_spark.embedding.refresh.change import ramp
from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.graph.matrix import power
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import dense_rows, one_row_each
from graphlab_spark.linalg.tall import scale_rows, times, total_inner

# The share of the old vector in the blend. It evens out chance.
_OLD_SHARE = 0.9
# The old vectors count for nothing at the first of each pair, and in full at the second.
_SHARE_STAYED = 0.3, 0.6  # of the graph's nodes
_MEDIAN_FIT = 0.85, 0.96  # of the old vectors to the new edges
_SPECTRUM_GAP = 0.8, 0.5  # another method gives vectors of another shape
_TIMES_THE_MEDIAN = 6, 3  # a node's distance from its old vector, where there are features
_DISTANCE = 0.7, 0.5  # the same, for when all features have changed
_DRIFT_BINS = np.linspace(0, 1, 21)
_FIT_BINS = np.r_[-np.inf, np.linspace(0.5, 1, 101), np.inf]
_DISTANCE_BINS = np.append(0, np.geomspace(0.005, 2.01, 64))


@dataclass(frozen=True)
class PreviousVectors:
    """The previous result, matched to the nodes of the graph."""

    vectors: Blocks[Array]  # zeros where a node had none
    gone: Blocks[pa.Table]  # the rows of nodes that are no longer in the graph


@dataclass(frozen=True)
class _Comparison:
    """How the newly trained vectors compare with the old."""

    rotated: Blocks[Array]  # the new vectors
    shared: Blocks[Array]  # whether a node has both vectors
    stayed: Blocks[Array]  # from 0 to 1, and 0 if it is not shared
    fits: Blocks[Array]
    # Over the shared nodes:
    old_gram: Array
    new_gram: Array

    @property
    def scale(self) -> float:
        """How much longer the old vectors are."""
        return float(np.sqrt(np.trace(self.old_gram) / np.trace(self.new_gram)))

    @property
    def spectrum_gap(self) -> float:
        """The mean |log| of the ratio between the two runs' variances, axis by axis."""
        had, has = np.linalg.eigvalsh(self.old_gram), np.linalg.eigvalsh(self.new_gram)
        real, floor = has > 1e-4 * has[-1], 1e-6 * has[-1]
        return float(np.abs(np.log(np.maximum(had[real], floor) / has[real])).mean())


def load(graph: BlockGraph, previous: Chunks, dim: int) -> PreviousVectors:
    engine = graph.engine
    if previous.width != dim:
        raise InputError(
            f"The previous vectors have {previous.width} dimensions, not {dim}. Give --dim "
            f"{previous.width}, or start afresh with one run without the previous vectors."
        )
    table, gone = graph.align(previous, "previous")
    table = one_row_each(graph, table, "previous vectors")
    return PreviousVectors(engine.map(dense_rows, table, engine.map(len, graph.keys), dim), gone)


def refresh(
    graph: BlockGraph, previous: PreviousVectors, trained: Blocks[Array], freeze: bool
) -> tuple[Blocks[Array], Blocks[Array]]:
    """The vectors, and each node's status."""
    graph, engine, old = graph.undirected(), graph.engine, previous.vectors
    # A corpus keeps only some of its edges, so all of its nodes count as having one.
    has_edge = engine.map(np.greater_equal, graph.links.counts(), 0 if graph.walks else 1)
    statuses = engine.map(_statuses, old, trained, has_edge)
    found = _compare(graph, old, engine.map(_without_carried, trained, statuses))
    new, kept = found.rotated, found.stayed
    if graph.features:
        kept = _unless_far(engine, kept, change.distances(engine, old, new), found.shared)
    trust = _trust(engine, kept, new)
    old_share = _OLD_SHARE * trust * float(ramp(found.spectrum_gap, *_SPECTRUM_GAP))
    if old_share:
        old_share *= float(ramp(_median_fit(engine, found.fits, found.shared), *_MEDIAN_FIT))
        gram = total_inner(engine, new, new) + old_share * (found.old_gram - found.new_gram)
        new = _with_gram(
            engine, engine.map(_add, new, _gaps(graph, old, new, kept), old_share), gram
        )
    elif not freeze:
        engine.journal.warn(
            "The previous vectors are of a very different graph, or from another method, so "
            "these are as from a first run. Fit again any model that uses them."
        )
    # A few old nodes say nothing about a graph that is nearly all new, so then new ones count.
    counted = found.shared if trust else engine.map(_have_both, new, new)
    drift = engine.map(_drift, change.distances(engine, old, new), found.stayed, counted)
    *counts, total = engine.total(drift).tolist()
    engine.journal.extend(
        "previous", drift=round(total / sum(counts), 5), drift_histogram=list(map(int, counts))
    )
    if freeze:
        new = engine.map(np.multiply, found.rotated, np.float32(found.scale))
        new = engine.map(np.add, new, _gaps(graph, old, new, kept))
    return engine.map(_final_vectors, new, old, statuses, freeze), statuses


def _compare(graph: BlockGraph, old: Blocks[Array], trained: Blocks[Array]) -> _Comparison:
    engine = graph.engine
    shared = engine.map(_have_both, old, trained)
    old_gram, new_gram = (
        total_inner(engine, engine.map(scale_rows, vectors, shared), vectors)
        for vectors in (old, trained)
    )
    if not old_gram.any():
        raise InputError("No node of the previous result has an edge today. Check --previous.")
    fits = change.fits(graph, old, trained)
    stayed = change.stayed(graph, fits, shared)
    # Nodes that have moved count a little, in case no other is left.
    weighted = engine.map(scale_rows, old, engine.map(np.add, stayed, np.float32(0.01)))
    u, _, vt = np.linalg.svd(total_inner(engine, trained, weighted))
    turn = u @ vt
    rotated = engine.map(times, trained, turn)
    return _Comparison(rotated, shared, stayed, fits, old_gram, turn.T @ new_gram @ turn)


def _trust(engine: Engine, stayed: Blocks[Array], trained: Blocks[Array]) -> float:
    """From 0, if most nodes are new or have moved, to 1."""
    total, count = engine.total(engine.map(_count_stayed, stayed, trained))
    return float(ramp(total / count, *_SHARE_STAYED))


def _median_fit(engine: Engine, fits: Blocks[Array], shared: Blocks[Array]) -> float:
    """The median of `fits`. It falls when small changes, too small at any one node, add up."""
    return _median(engine.total(engine.map(_histogram, fits, shared, _FIT_BINS)), _FIT_BINS)


def _unless_far(
    engine: Engine, stayed: Blocks[Array], distances: Blocks[Array], shared: Blocks[Array]
) -> Blocks[Array]:
    """`stayed`, but 0 where the new vector is far from the old, as when only features changed."""
    counts = engine.share(engine.map(_histogram, distances, shared, _DISTANCE_BINS))
    return engine.map(_near, stayed, distances, counts)


def _gaps(
    graph: BlockGraph, old: Blocks[Array], new: Blocks[Array], kept: Blocks[Array]
) -> Blocks[Array]:
    """old − new for each node. One that is new or has moved takes the mean of its neighbours'.

    The gap is mostly chance, which differs little between neighbours.
    """
    own = graph.engine.map(_own_gap, old, new, kept)
    return graph.engine.map(_fill_gap, own, change.nonzero_neighbour_mean(graph, own), kept)


def _with_gram(engine: Engine, vectors: Blocks[Array], gram: Array) -> Blocks[Array]:
    """The least linear change that gives the vectors this Gram matrix.

    An average is shorter in the directions that vary by chance, and would flatten night by night.
    """

    def roots(gram: Array) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(gram)
        values[values < 1e-7 * values[-1]] = 0
        return vectors * power(values, -0.5), vectors * np.sqrt(values)

    own = total_inner(engine, vectors, vectors)
    (whiten, _), (_, colour) = roots(own), roots(gram)
    u, _, vt = np.linalg.svd(whiten.T @ own @ colour)
    return engine.map(times, vectors, whiten @ u @ vt @ colour.T)


def _statuses(old: Array, trained: Array, has_edge: Array) -> Array:
    had, has = old.any(axis=1), trained.any(axis=1)
    statuses = np.select([had & has & has_edge, had, has], [TRAINED, CARRIED, PLACED], ISOLATED)
    return statuses.astype(np.int8)


def _without_carried(trained: Array, statuses: Array) -> Array:
    carried = statuses == CARRIED
    return scale_rows(trained, ~carried) if carried.any() else trained


def _have_both(old: Array, trained: Array) -> Array:
    return np.logical_and(old.any(axis=1), trained.any(axis=1))


def _count_stayed(stayed: Array, trained: Array) -> Array:
    return np.array([stayed.sum(dtype=np.float64), trained.any(axis=1).sum()])


def _histogram(values: Array, shared: Array, bins: Array) -> Array:
    return np.histogram(values[shared], bins)[0]


def _median(counts: Array, bins: Array) -> float:
    """The upper end of the bin that holds a histogram's median."""
    return float(bins[1 + np.searchsorted(np.cumsum(counts), counts.sum() / 2)])


def _near(stayed: Array, distances: Array, counts: Array) -> Array:
    median = _median(counts, _DISTANCE_BINS)
    return stayed * ramp(distances / median, *_TIMES_THE_MEDIAN) * ramp(distances, *_DISTANCE)


def _own_gap(old: Array, new: Array, kept: Array) -> Array:
    gap = old - new
    gap *= kept[:, None]
    return gap


def _fill_gap(own: Array, borrowed: Array, kept: Array) -> Array:
    borrowed *= (1 - kept)[:, None]
    borrowed += own
    return borrowed


def _add(vectors: Array, gaps: Array, share: float) -> Array:
    gaps *= np.float32(share)
    gaps += vectors
    return gaps


def _drift(distances: Array, stayed: Array, counted: Array) -> Array:
    """A histogram, and then the sum. A node whose old vector no longer fits its edges counts 1."""
    moved = np.clip(distances, ramp(stayed, 0.4, 0), 1)
    return np.append(_histogram(moved, counted, _DRIFT_BINS), moved[counted].sum(dtype=np.float64))


def _final_vectors(vectors: Array, old: Array, statuses: Array, freeze: bool) -> Array:
    keeps_old = statuses != PLACED if freeze else np.isin(statuses, (ISOLATED, CARRIED))
    return np.where(np.expand_dims(keeps_old, 1), old, vectors)
