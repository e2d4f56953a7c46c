"""Keeps today's vectors usable by models that were fitted on yesterday's.

Today's vectors are rotated onto yesterday's, which loses nothing of them. A node that has stayed
where it was then keeps most of its old vector, and one that has moved keeps none of it.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphlab_spark.embedding import change
from graphlab_spark.embedding.change import ramp
from graphlab_spark.embedding.method import Trainer
from graphlab_spark.embedding.spectral import without_direction
from graphlab_spark.embedding.statuses import CARRIED, ISOLATED, PLACED, TRAINED
from graphlab_spark.engine import Array, Blocks, Engine
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.graph.matrix import Csr, power
from graphlab_spark.linalg.features import dense_rows, one_row_each
from graphlab_spark.linalg.tall import scale_rows, times, total_inner

# The share of yesterday's vector in today's, and in a trainer's start. It evens out chance.
_MEMORY, _START_MEMORY = 0.85, 0.5
# Yesterday counts for nothing at the first of each pair, and in full at the second.
_SHARE_STAYED = 0.3, 0.6  # of today's nodes
_GRAM_GAP = 0.75, 0.6  # relative; another method gives vectors of another shape
_TIMES_THE_MEDIAN = 6, 3  # a node's distance from its old vector, where there are features
_DISTANCE = 0.7, 0.5  # the same, for when all features have changed
_LEAST_VARIANCE = 0.25  # of a cold start's, in every direction
_DRIFT_BINS = np.linspace(0, 1, 21)
_MEDIAN_BINS = np.append(0, np.geomspace(0.005, 2.01, 64))


@dataclass(frozen=True)
class Yesterday:
    vectors: Blocks[Array]  # zeros where a node had none
    gone: Blocks[pa.Table]  # the rows of nodes that are not in today's graph


@dataclass(frozen=True)
class _Comparison:
    rotated: Blocks[Array]  # today's vectors
    shared: Blocks[Array]  # whether a node has both vectors
    stayed: Blocks[Array]  # from 0 to 1, and 0 if it is not shared
    # Over the shared nodes:
    old_gram: Array
    new_gram: Array

    @property
    def scale(self) -> float:
        """How much longer yesterday's vectors are."""
        return float(np.sqrt(np.trace(self.old_gram) / np.trace(self.new_gram)))


def load(graph: BlockGraph, previous: Chunks, dim: int) -> Yesterday:
    engine = graph.engine
    if previous.width != dim:
        raise InputError(
            f"The previous vectors have {previous.width} dimensions, not {dim}. Give --dim "
            f"{previous.width}, or start afresh with one run without the previous vectors."
        )
    table, gone = graph.sort_out(previous, "previous")
    table = one_row_each(graph, table, "previous vectors")
    return Yesterday(engine.map(dense_rows, table, engine.map(len, graph.keys), dim), gone)


def warm_start(
    graph: BlockGraph, yesterday: Yesterday, cold: Blocks[Array], train: Trainer
) -> Blocks[Array] | None:
    """Train from `cold` with yesterday's vectors mixed in. None if they would not help."""
    graph, engine, old = without_direction(graph), graph.engine, yesterday.vectors
    cold = engine.map(scale_rows, cold, _linked(graph))
    found = _compare(graph, old, cold)
    # Training lengthens vectors. Those that are short, or flat, came from no full training.
    had, needed = np.linalg.eigvalsh(found.old_gram), np.linalg.eigvalsh(found.new_gram)
    is_flat = (had < _LEAST_VARIANCE * needed - 1e-6 * needed[-1]).any()
    if found.scale < 1 or is_flat or _trust(engine, found.stayed, cold) < 1:
        return None
    start = engine.map(np.multiply, found.rotated, np.float32(found.scale))
    gram = found.old_gram * np.trace(total_inner(engine, cold, cold)) / np.trace(found.new_gram)
    start = engine.map(_add, start, _gaps(graph, old, start, found.stayed), _START_MEMORY)
    del cold, found
    start = _with_gram(engine, start, gram, old)
    # A short training leaves vectors of another shape than a full one.
    return _with_gram(engine, train(start), gram, old)


def refresh(
    graph: BlockGraph, yesterday: Yesterday, today: Blocks[Array], freeze: bool
) -> tuple[Blocks[Array], Blocks[Array]]:
    """The vectors, and each node's status."""
    graph, engine, old = without_direction(graph), graph.engine, yesterday.vectors
    statuses = engine.map(_statuses, old, today, _linked(graph))
    found = _compare(graph, old, engine.map(_without_carried, today, statuses))
    new, kept = found.rotated, change.ignoring_stray_edges(graph, found.stayed, found.shared)
    if graph.features:
        kept = _unless_far(engine, kept, change.distances(engine, old, new), found.shared)
    gram_gap = found.old_gram - found.new_gram
    unlike = float(np.linalg.norm(gram_gap) / np.linalg.norm(found.old_gram))
    trust = _trust(engine, kept, new)
    memory = _MEMORY * trust * float(ramp(unlike, *_GRAM_GAP))
    if memory:
        gram = total_inner(engine, new, new) + memory * gram_gap
        new = _with_gram(engine, engine.map(_add, new, _gaps(graph, old, new, kept), memory), gram)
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
    return engine.map(_settle, new, old, statuses, freeze), statuses


def _compare(graph: BlockGraph, old: Blocks[Array], today: Blocks[Array]) -> _Comparison:
    engine = graph.engine
    shared = engine.map(_have_both, old, today)
    old_gram, new_gram = (
        total_inner(engine, engine.map(scale_rows, vectors, shared), vectors)
        for vectors in (old, today)
    )
    if not old_gram.any():
        raise InputError("No node of the previous result has an edge today. Check --previous.")
    stayed = engine.map(np.multiply, change.stayed(graph, old, today), shared)
    # Nodes that have moved count a little, in case no other is left.
    weighted = engine.map(scale_rows, old, engine.map(np.add, stayed, np.float32(0.01)))
    u, _, vt = np.linalg.svd(total_inner(engine, today, weighted))
    turn = u @ vt
    rotated = engine.map(times, today, turn)
    return _Comparison(rotated, shared, stayed, old_gram, turn.T @ new_gram @ turn)


def _trust(engine: Engine, stayed: Blocks[Array], today: Blocks[Array]) -> float:
    """From 0, if most of today's nodes are new or have moved, to 1."""
    total, count = engine.total(engine.map(_count_stayed, stayed, today))
    return float(ramp(total / count, *_SHARE_STAYED))


def _unless_far(
    engine: Engine, stayed: Blocks[Array], distances: Blocks[Array], shared: Blocks[Array]
) -> Blocks[Array]:
    """A node's features may change while its edges stay. Then only its vector shows it."""
    counts = engine.share(engine.map(_histogram, distances, shared, _MEDIAN_BINS))
    return engine.map(_near, stayed, distances, counts)


def _gaps(
    graph: BlockGraph, old: Blocks[Array], new: Blocks[Array], kept: Blocks[Array]
) -> Blocks[Array]:
    """old − new. What a run got by chance differs little between neighbours, so a node that is
    new or has moved borrows theirs."""
    own = graph.engine.map(_own_gap, old, new, kept)
    return graph.engine.map(_fill_gap, own, change.neighbour_mean(graph, own), kept)


def _with_gram(
    engine: Engine, vectors: Blocks[Array], gram: Array, near: Blocks[Array] | None = None
) -> Blocks[Array]:
    """The linear map that gives this Gram matrix and comes closest to `near`, or moves least.

    An average is shorter in the directions that vary by chance, and would flatten night by night.
    """

    def roots(gram: Array) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(gram)
        values[values < 1e-7 * values[-1]] = 0
        return vectors * power(values, -0.5), vectors * np.sqrt(values)

    own = total_inner(engine, vectors, vectors)
    cross = own if near is None else total_inner(engine, vectors, near)
    (whiten, _), (_, colour) = roots(own), roots(gram)
    u, _, vt = np.linalg.svd(whiten.T @ cross @ colour)
    return engine.map(times, vectors, whiten @ u @ vt @ colour.T)


def _linked(graph: BlockGraph) -> Blocks[Array]:
    """Whether each node has an edge. A corpus keeps only some edges, so all its nodes count."""
    counts = graph.engine.map(Csr.counts, graph.links.rows)
    return graph.engine.map(np.greater_equal, counts, 0 if graph.walks else 1)


def _statuses(old: Array, today: Array, linked: Array) -> Array:
    had, has = old.any(axis=1), today.any(axis=1)
    return np.select([had & has & linked, had, has], [TRAINED, CARRIED, PLACED], ISOLATED).astype(
        np.int8
    )


def _without_carried(today: Array, statuses: Array) -> Array:
    carried = statuses == CARRIED
    return scale_rows(today, ~carried) if carried.any() else today


def _have_both(old: Array, today: Array) -> Array:
    return np.logical_and(old.any(axis=1), today.any(axis=1))


def _count_stayed(stayed: Array, today: Array) -> Array:
    return np.array([stayed.sum(dtype=np.float64), today.any(axis=1).sum()])


def _histogram(distances: Array, shared: Array, bins: Array) -> Array:
    return np.histogram(distances[shared], bins)[0]


def _near(stayed: Array, distances: Array, counts: Array) -> Array:
    median = _MEDIAN_BINS[1 + np.searchsorted(np.cumsum(counts), counts.sum() / 2)]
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
    moved = np.clip(distances, 1 - stayed, 1)
    return np.append(_histogram(moved, counted, _DRIFT_BINS), moved[counted].sum(dtype=np.float64))


def _settle(vectors: Array, old: Array, statuses: Array, freeze: bool) -> Array:
    keeps_old = statuses != PLACED if freeze else np.isin(statuses, (ISOLATED, CARRIED))
    return np.where(np.expand_dims(keeps_old, 1), old, vectors)
