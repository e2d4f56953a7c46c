"""The embed job: from a method's vectors to the output table."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.embedding import refresh
from graphlab_spark.embedding.method import Embedder
from graphlab_spark.embedding.report_data import record_vector_sample
from graphlab_spark.embedding.statuses import CARRIED, ISOLATED, STATUSES, TRAINED
from graphlab_spark.engine import LazyPieces, Output, in_pieces, lists
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.kernels import Array


def embed(
    method: Embedder, graph: BlockGraph, previous: Chunks | None = None, freeze: bool = False
) -> Output:
    graph = method.view(graph)
    engine, gone = graph.engine, None
    if not method.uses_features:
        graph = replace(graph, features=None)
    with engine.journal.stage("refresh" if previous else method.name):
        if previous is None:
            vectors = method.vectors(graph)
            statuses = engine.map(_statuses, vectors)
        else:
            yesterday = refresh.load(graph, previous, method.dim)
            with engine.journal.stage(method.name):
                vectors = method.vectors(graph)
            vectors, statuses = refresh.refresh(graph, yesterday, vectors, freeze)
            gone = yesterday.gone
        record_vector_sample(graph, vectors)
        counts = engine.total(engine.map(_count, statuses, gone))
    rows = engine.map(_rows, graph.keys, vectors, statuses, gone)
    engine.journal.record(status=dict(zip(STATUSES, counts.tolist(), strict=True)))
    return Output(_schema(graph.scheme), engine.map(_pieces, graph.scheme, rows))


def _schema(scheme: IdScheme) -> pa.Schema:
    return pa.schema([*scheme.fields, ("vector", pa.list_(pa.float32())), ("status", pa.string())])


def _statuses(vectors: Array) -> Array:
    return np.where(vectors.any(axis=1), np.int8(TRAINED), np.int8(ISOLATED))


def _count(statuses: Array, gone: pa.Table | None) -> Array:
    counts = np.bincount(statuses, minlength=len(STATUSES))
    counts[CARRIED] += len(gone or [])
    return counts


def _rows(
    keys: pa.Array, vectors: Array, statuses: Array, gone: pa.Table | None
) -> tuple[pa.Array, Array, Array]:
    """Today's nodes, then those that only yesterday had."""
    if not gone:
        return keys, vectors, statuses
    carried = pc.list_flatten(gone["values"]).to_numpy().reshape(len(gone), -1)
    return (
        pa.concat_arrays([keys, *gone["key"].chunks]),
        np.vstack([vectors, carried]),
        np.append(statuses, np.full(len(gone), CARRIED, np.int8)),
    )


def _pieces(scheme: IdScheme, rows: tuple[pa.Array, Array, Array]) -> LazyPieces:
    return LazyPieces(_piece, (scheme, *rows), in_pieces(len(rows[0]), 4 * rows[1].shape[1] + 16))


def _piece(
    scheme: IdScheme, keys: pa.Array, vectors: Array, statuses: Array, span: slice
) -> pa.Table:
    columns = [
        *scheme.columns(keys[span]),
        lists(vectors[span]),
        pa.array(STATUSES).take(statuses[span]),
    ]
    return pa.table(columns, schema=_schema(scheme))
