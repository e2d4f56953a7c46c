"""Keeps today's vectors usable by models that were fitted on yesterday's."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphlab_spark.embedding.statuses import CARRIED, ISOLATED, PLACED, TRAINED
from graphlab_spark.engine import Array, Blocks
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.graph.building import degrees_of
from graphlab_spark.graph.matrix import Csr, power
from graphlab_spark.linalg.features import dense_rows, one_row_each
from graphlab_spark.linalg.tall import row_norms, scale_rows, times, total_inner

# Of yesterday's vector. It evens out what is mere chance in a run, and halves each night.
_MEMORY = 0.5
_DRIFT_BINS = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Yesterday:
    vectors: Blocks[Array]  # zeros where a node had none
    gone: Blocks[pa.Table]  # the rows of nodes that are not in today's graph


def load(graph: BlockGraph, previous: Chunks, dim: int) -> Yesterday:
    engine = graph.engine
    if previous.width != dim:
        raise InputError(
            f"The previous vectors have {previous.width} dimensions, not {dim}. Give --dim "
            f"{previous.width}."
        )
    table, gone = graph.sort_out(previous, "previous")
    table = one_row_each(graph, table, "previous vectors")
    return Yesterday(engine.map(dense_rows, table, engine.map(len, graph.keys), dim), gone)


def warm_start(graph: BlockGraph, yesterday: Yesterday) -> Blocks[Array]:
    """Yesterday's vectors, with the mean of its neighbours' for a node that had none."""
    vectors = yesterday.vectors
    for _ in range(2):
        vectors = graph.engine.map(_or_else, vectors, _neighbour_mean(graph, vectors))
    return vectors


def refresh(
    graph: BlockGraph, yesterday: Yesterday, today: Blocks[Array], freeze: bool
) -> tuple[Blocks[Array], Blocks[Array]]:
    """The vectors, and each node's status."""
    engine, old = graph.engine, yesterday.vectors
    statuses = engine.map(_statuses, old, today, degrees_of(graph.links, graph.directed))
    shared = engine.map(np.equal, statuses, TRAINED)
    target = engine.map(scale_rows, old, shared)
    target_gram = total_inner(engine, target, target)

    def in_old_space(vectors: Blocks[Array]) -> Blocks[Array]:
        own = engine.map(scale_rows, vectors, shared)
        grams = total_inner(engine, own, own), total_inner(engine, own, target), target_gram
        return engine.map(times, vectors, _alignment(*grams))

    if not target_gram.any():
        raise InputError("No node of the previous result has an edge today. Check --previous.")
    aligned = in_old_space(today)
    # What a run got by chance differs little between neighbours, so a new node borrows theirs.
    gap = engine.map(_gap, target, aligned, shared)
    gap = engine.map(_or_else, gap, _neighbour_mean(graph, gap))
    vectors = engine.map(_add, aligned, gap, 1.0 if freeze else _MEMORY)
    del aligned, gap
    vectors = engine.map(
        _settle, vectors if freeze else in_old_space(vectors), old, statuses, freeze
    )
    counts, total = engine.total(engine.map(_drift, old, vectors, shared), _add_pairs)
    engine.journal.extend(
        "previous", drift=round(total / counts.sum(), 5), drift_histogram=counts.tolist()
    )
    return vectors, statuses


def _alignment(own: Array, cross: Array, target: Array) -> Array:
    """The linear map that comes closest to the target while giving exactly its Gram matrix.

    Least squares would shrink what it cannot predict, a little more each night.
    """

    def roots(gram: Array) -> tuple[Array, Array]:
        values, vectors = np.linalg.eigh(gram)
        values[values < 1e-7 * values[-1]] = 0
        return vectors * power(values, -0.5), vectors * np.sqrt(values)

    (whiten, _), (_, colour) = roots(own), roots(target)
    u, _, vt = np.linalg.svd(whiten.T @ cross @ colour)
    return whiten @ u @ vt @ colour.T


def _neighbour_mean(graph: BlockGraph, vectors: Blocks[Array]) -> Blocks[Array]:
    return graph.engine.map(_mean_of_nonzero, graph.links.rows, graph.links.pull(vectors))


def _mean_of_nonzero(csr: Csr, pulled: Array) -> Array:
    return csr.times(pulled, power(csr.times(np.expand_dims(pulled.any(axis=1), 1))[:, 0], -1))


def _or_else(vectors: Array, otherwise: Array) -> Array:
    return np.where(vectors.any(axis=1, keepdims=True), vectors, otherwise)


def _statuses(old: Array, today: Array, degrees: Array) -> Array:
    had, has = old.any(axis=1), today.any(axis=1)
    return np.select(
        [had & has & (degrees > 0), had, has], [TRAINED, CARRIED, PLACED], ISOLATED
    ).astype(np.int8)


def _gap(target: Array, aligned: Array, shared: Array) -> Array:
    return (target - aligned) * shared[:, None]


def _add(aligned: Array, gap: Array, share: float) -> Array:
    return aligned + np.float32(share) * gap


def _settle(vectors: Array, old: Array, statuses: Array, freeze: bool) -> Array:
    keeps_old = statuses != PLACED if freeze else np.isin(statuses, (ISOLATED, CARRIED))
    return np.where(np.expand_dims(keeps_old, 1), old, vectors)


def _drift(old: Array, new: Array, shared: Array) -> tuple[Array, float]:
    cosines = np.einsum("ij,ij->i", old, new) * power(row_norms(old) * row_norms(new), -1)
    distances = np.maximum(1 - cosines[shared], 0)
    counts, _ = np.histogram(np.minimum(distances, 1), _DRIFT_BINS)
    return counts, float(distances.sum(dtype=np.float64))


def _add_pairs(first: tuple[Array, float], second: tuple[Array, float]) -> tuple[Array, float]:
    return first[0] + second[0], first[1] + second[1]
