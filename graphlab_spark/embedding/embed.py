"""Runs an embedding method, refreshes its vectors if asked, and makes the output table."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.embedding.method import CARRIED, ISOLATED, STATUSES, TRAINED, Embedder
from graphlab_spark.embedding.refresh import blending
from graphlab_spark.embedding.report_data import record_vector_sample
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
            old = blending.load(graph, previous, method.dim)
            with engine.journal.stage(method.name):
                vectors = method.vectors(graph)
            vectors, statuses = blending.refresh(graph, old, vectors, freeze)
            gone = old.gone
        record_vector_sample(graph, vectors)
        counts = engine.total(engine.map(_count, statuses, gone))
    engine.journal.record(status=dict(zip(STATUSES, counts.tolist(), strict=True)))
    pieces = engine.map(_pieces, graph.scheme, graph.keys, vectors, statuses, gone)
    return Output(_schema(graph.scheme), pieces)


def _schema(scheme: IdScheme) -> pa.Schema:
    return pa.schema([*scheme.fields, ("vector", pa.list_(pa.float32())), ("status", pa.string())])


def _statuses(vectors: Array) -> Array:
    return np.where(vectors.any(axis=1), np.int8(TRAINED), np.int8(ISOLATED))


def _count(statuses: Array, gone: pa.Table | None) -> Array:
    counts = np.bincount(statuses, minlength=len(STATUSES))
    counts[CARRIED] += len(gone or [])
    return counts


def _pieces(
    scheme: IdScheme, keys: pa.Array, vectors: Array, statuses: Array, gone: pa.Table | None
) -> LazyPieces:
    """The graph's nodes, and then those that only the previous result had."""
    if gone:
        carried = pc.list_flatten(gone["values"]).to_numpy().reshape(len(gone), -1)
        keys, vectors = pa.concat_arrays([keys, *gone["key"].chunks]), np.vstack([vectors, carried])
        statuses = np.append(statuses, np.full(len(gone), CARRIED, np.int8))
    spans = in_pieces(len(keys), 4 * vectors.shape[1] + 16)
    return LazyPieces(_piece, (scheme, keys, vectors, statuses), spans)


def _piece(
    scheme: IdScheme, keys: pa.Array, vectors: Array, statuses: Array, span: slice
) -> pa.Table:
    ids, status = scheme.columns(keys[span]), pa.array(STATUSES).take(statuses[span])
    return pa.table([*ids, lists(vectors[span]), status], schema=_schema(scheme))
