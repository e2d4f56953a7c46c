"""The embed job: from a method's vectors to the output table."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphlab_spark.engine import Array, Blocks, LazyPieces, Output, in_pieces, lists
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.method import Method
from graphlab_spark.options import option

STATUSES = ["trained", "isolated"]


@dataclass(frozen=True, kw_only=True)
class Embedder(Method):
    dim: int = option(128, "The length of a vector.", at_least=1, at_most=4096)

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        """float32, nodes × dim, with zeros for a node that there is nothing to learn from."""
        raise NotImplementedError


def embed(method: Embedder, graph: BlockGraph) -> Output:
    engine = graph.engine
    with engine.journal.stage(method.name):
        vectors = method.vectors(graph)
        statuses = engine.map(_statuses, vectors)
        counts = engine.total(engine.map(np.bincount, statuses, None, len(STATUSES)))
    engine.journal.record(status=dict(zip(STATUSES, counts.tolist(), strict=True)))
    return Output(
        _schema(graph.scheme), engine.map(_pieces, graph.scheme, graph.keys, vectors, statuses)
    )


def _schema(scheme: IdScheme) -> pa.Schema:
    return pa.schema([*scheme.fields, ("vector", pa.list_(pa.float32())), ("status", pa.string())])


def _statuses(vectors: Array) -> Array:
    return np.where(vectors.any(axis=1), np.int8(0), np.int8(1))


def _pieces(scheme: IdScheme, keys: pa.Array, vectors: Array, statuses: Array) -> LazyPieces:
    spans = in_pieces(len(keys), 4 * vectors.shape[1] + 16)
    return LazyPieces(_piece, (scheme, keys, vectors, statuses), spans)


def _piece(
    scheme: IdScheme, keys: pa.Array, vectors: Array, statuses: Array, span: slice
) -> pa.Table:
    columns = [
        *scheme.columns(keys[span]),
        lists(vectors[span]),
        pa.array(STATUSES).take(statuses[span]),
    ]
    return pa.table(columns, schema=_schema(scheme))
