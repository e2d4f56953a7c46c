"""Makes random walks, and turns them into a table in the user's ids."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphlab_spark.engine import Blocks, Footprint, LazyPieces, Output, Size
from graphlab_spark.engine.output import PIECE_BYTES
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.matrix import concatenated
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import ranked
from graphlab_spark.walks.batches import corpus_batches, walking_footprint
from graphlab_spark.walks.copying import copies_graph, to_all
from graphlab_spark.walks.corpus import Corpus, FlatWalks, StoredCorpus
from graphlab_spark.walks.walking import BiasedWalking

_BYTES_PER_TOKEN = 32
_KEY_BYTES = 24  # for a plan, which is made before the ids are numbered


@dataclass(frozen=True, kw_only=True)
class Walks(BiasedWalking):
    """Random walks, as node2vec makes them."""

    name = "walks"

    def footprint(self, size: Size) -> Footprint:
        walking = walking_footprint(self, size, _BYTES_PER_TOKEN, _KEY_BYTES)
        return walking + Footprint(fixed=6 * PIECE_BYTES)


def walk(method: Walks, graph: BlockGraph) -> Output:
    engine, scheme = graph.engine, graph.scheme

    def named(corpus: Blocks[Corpus]) -> Blocks[LazyPieces]:
        if copies_graph(method, graph.size, key_bytes):
            keys = engine.map(concatenated, to_all(engine, graph.keys))
            return engine.map(_pieces, scheme, corpus, keys)
        corpus, visited = engine.split(engine.map(_renumbered, corpus), 2)
        return engine.map(_pieces, scheme, corpus, graph.keys_at(visited))

    with engine.journal.stage("walk"):
        method.require_onward_edges(graph)
        key_bytes = engine.total(engine.map(getattr, graph.keys, "nbytes")) / graph.node_count
        batches = map(named, corpus_batches(graph, method, _BYTES_PER_TOKEN, key_bytes))
        first = next(batches)
    engine.journal.record(walks=graph.node_count * method.walks)
    return Output(_schema(scheme), first, batches)


def _schema(scheme: IdScheme) -> pa.Schema:
    names = zip(("walk", "types"), scheme.fields, strict=False)
    return pa.schema([(name, pa.list_(field.type)) for name, field in names])


def _renumbered(corpus: StoredCorpus) -> tuple[StoredCorpus, Array]:
    visited, tokens = ranked(corpus.walks.tokens)
    return StoredCorpus(FlatWalks(tokens, corpus.walks.offsets), len(visited)), visited


def _pieces(scheme: IdScheme, corpus: Corpus, keys: pa.Array) -> LazyPieces:
    token_bytes = max(keys.nbytes / max(len(keys), 1), 8)
    spans = corpus.spans(int(PIECE_BYTES / token_bytes))
    return LazyPieces(_piece, (scheme, corpus, scheme.columns(keys)), spans)


def _piece(scheme: IdScheme, corpus: Corpus, names: list[pa.Array], walks: range) -> pa.Table:
    piece = corpus.read(walks)
    offsets = piece.offsets.astype(np.int32)
    columns = [pa.ListArray.from_arrays(offsets, column.take(piece.tokens)) for column in names]
    return pa.table(columns, schema=_schema(scheme))
