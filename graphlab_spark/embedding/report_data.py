"""A small sample of an embedding, for its report."""

import numpy as np
import pyarrow as pa

from graphlab_spark.engine import Blocks
from graphlab_spark.graph import ids
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array

_MAP_NODES = 1500


def record_vector_sample(graph: BlockGraph, vectors: Blocks[Array]) -> None:
    """Keep the first nodes' vectors. Node order is random, so they are a fair sample."""
    engine = graph.engine

    def keep(found: list[tuple[list[str], Array, Array]]) -> None:
        names, degrees, rows = zip(*found, strict=True)
        named = [name for some in names for name in some]
        engine.journal.report_data["map"] = named, np.concatenate(degrees), np.concatenate(rows)

    first = engine.map(_first_vectors, graph.keys, graph.positions(), graph.links.rows, vectors)
    engine.collect_later(first, keep)


def _first_vectors(
    keys: pa.Array, positions: Array, csr: Csr, vectors: Array
) -> tuple[list[str], Array, Array]:
    rows = np.flatnonzero(vectors[: np.searchsorted(positions, _MAP_NODES)].any(axis=1))
    return [name[:60] for name in ids.shown(keys.take(rows))], csr.counts()[rows], vectors[rows]
