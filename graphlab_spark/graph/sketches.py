"""Small summaries of a result, for its report."""

import numpy as np
import pyarrow as pa

from graphlab_spark.engine import Array, Blocks
from graphlab_spark.graph import ids
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr

MAP_NODES = 1500
MOST_CLASSES = 60
_SAMPLED_ARCS = 2_000_000


def sketch_vectors(graph: BlockGraph, vectors: Blocks[Array]) -> None:
    """Node order is random, so the first nodes are a fair sample."""
    engine = graph.engine

    def keep(found: list[tuple[list[str], Array, Array]]) -> None:
        names, degrees, rows = zip(*found, strict=True)
        named = [name for part in names for name in part]
        engine.journal.sketches["map"] = named, np.concatenate(degrees), np.concatenate(rows)

    first = engine.map(_first_vectors, graph.keys, graph.positions(), graph.links.rows, vectors)
    engine.collect_later(first, keep)


def sketch_labels(
    graph: BlockGraph, probabilities: Blocks[Array], statuses: Blocks[Array], shown: Array
) -> None:
    """The confidence of inferred nodes, and the edges between the classes `shown`."""
    engine, links = graph.engine, graph.links
    best, confidence = engine.split(engine.map(_best, probabilities, statuses, shown), 2)
    step = graph.arc_count // _SAMPLED_ARCS + 1
    mixing = engine.map(_mixing, links.rows, best, links.pull(best), len(shown), step)

    def keep(found: list[Array]) -> None:
        totals = np.sum(found, axis=0)
        engine.journal.sketches |= {
            "confidence": totals[:20],
            "mixing": (shown, totals[20:].reshape(len(shown), -1) * step),
        }

    engine.collect_later(engine.map(np.append, confidence, mixing), keep)


def _first_vectors(
    keys: pa.Array, positions: Array, csr: Csr, vectors: Array
) -> tuple[list[str], Array, Array]:
    rows = np.flatnonzero(vectors[: np.searchsorted(positions, MAP_NODES)].any(axis=1))
    return [name[:60] for name in ids.shown(keys.take(rows))], csr.counts()[rows], vectors[rows]


def _best(probabilities: Array, statuses: Array, shown: Array) -> tuple[Array, Array]:
    best, places = probabilities.argmax(axis=1), np.full(probabilities.shape[1], -1, np.int16)
    places[shown] = np.arange(len(shown))
    inferred = np.flatnonzero(statuses == 1)
    bins = np.minimum((probabilities[inferred, best[inferred]] * 20).astype(int), 19)
    return np.where(statuses == 2, np.int16(-1), places[best]), np.bincount(bins, minlength=20)


def _mixing(csr: Csr, own: Array, pulled: Array, classes: int, step: int) -> Array:
    arcs = np.arange(0, len(csr.indices), step)
    first = own[np.searchsorted(csr.indptr, arcs, "right") - 1].astype(int)
    second = pulled[csr.indices[arcs]]
    return np.bincount(
        (first * classes + second)[(first >= 0) & (second >= 0)], minlength=classes**2
    )
