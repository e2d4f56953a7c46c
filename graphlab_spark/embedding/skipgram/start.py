"""The vectors that skip-gram starts from: the spectral embedding, with a little noise."""

from dataclasses import replace

import numpy as np

from graphlab_spark.embedding.spectral import Spectral
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.graph.assembly import both_ways
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.random_draws import stream
from graphlab_spark.linalg.tall import random_rows

_START_DIM, _START_LENGTH = 128, 1.5


def spectral_start(graph: BlockGraph, dim: int, seed: int) -> Blocks[Array]:
    """From a random start, skip-gram needs several times the walks to get as far."""
    undirected = replace(graph, links=both_ways(graph.links, 1, 1)) if graph.directed else graph
    vectors = Spectral(dim=min(dim, _START_DIM), seed=seed).structure(undirected)
    return graph.engine.map(_widen, vectors, graph.positions(), dim, stream(seed, "start"))


def start_footprint(size: Size, dim: int) -> Footprint:
    both = Footprint(per_arc=60 * size.directed)
    return Spectral(dim=min(dim, _START_DIM)).footprint(replace(size, feature_columns=0)) + both


def _widen(vectors: Array, positions: Array, dim: int, key: np.uint64) -> Array:
    """A little noise opens the directions that the spectral vectors lack."""
    start = random_rows(positions, dim, key)
    start *= np.float32(0.1 / np.sqrt(dim))
    start[:, : vectors.shape[1]] += _START_LENGTH * vectors
    return start
