"""The matrix that skip-gram implicitly factorizes (Levy and Goldberg, 2014), and its SVD."""

from dataclasses import dataclass, replace

import numpy as np

from graphlab_spark.embedding.skipgram.pairs import sample_pairs
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.graph.assembly import Entries, assemble
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr, Matrix, power
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import starts
from graphlab_spark.kernels.random_draws import stream
from graphlab_spark.linalg.products import product, product_footprint
from graphlab_spark.linalg.svd import OVERSAMPLE, axes, dominant_basis
from graphlab_spark.linalg.tall import times, total_inner
from graphlab_spark.walks.batches import corpus_batches, token_count, walking_footprint
from graphlab_spark.walks.walking import Walking

_BYTES_PER_PAIR = 64
_LEAST_PAIRS, _PAIRS_PER_NODE = 0.4 * 2**26, 64
_PASSES = 3


@dataclass(frozen=True)
class LogMatrix:
    matrix: Matrix
    transposed: Matrix


def footprint(walking: Walking, size: Size, window: int, width: int) -> Footprint:
    pairs = min(size.nodes * walking.walks * walking.length * window, _pair_budget(size.nodes))
    # A block's pairs touch more nodes than its edges do.
    products = product_footprint(replace(size, arcs=int(pairs)), width + OVERSAMPLE, 3)
    counting = Footprint(fixed=pairs / size.blocks * _BYTES_PER_PAIR)
    return counting + walking_footprint(walking, size, 0) + products


def count_pairs(graph: BlockGraph, walking: Walking, window: int) -> Matrix:
    """d(w, c): how often c is within `window` steps of w, on either side. Sampled if many."""
    engine = graph.engine
    room = _pair_budget(graph.node_count)
    share = min(room / (token_count(graph, walking) * window), 1)
    chances, key = np.full(window, share), stream(walking.seed, "pairs")
    found = [
        engine.map(sample_pairs, corpus, chances, key, True)
        for corpus in corpus_batches(graph, walking, 0)
    ]
    engine.journal.record(pairs_sampled=round(share, 4))
    return assemble(
        engine,
        engine.map(_joined, *(found.pop() for _ in list(found))),
        graph.links.bounds,
        graph.links.hubs,
        count=True,
    )


def shifted_pmi(counts: Matrix, negatives: int) -> LogMatrix:
    """max(log(|D| d(w,c) / (d(w) d(c))) − log k, 0)"""
    engine, sums = counts.engine, counts.sums()
    total = engine.total(engine.map(np.sum, sums, None, np.float64))
    matrix = _logarithm(counts, sums, counts.at_columns(sums), total / negatives)
    return LogMatrix(matrix, matrix)


def log_probabilities(counts: Matrix, nodes: int) -> LogMatrix:
    """log(d(w,c) / d(w)) − log(1/n). Unseen pairs, and all as rare as 1/n or rarer, get 0."""
    sums = counts.sums()
    return LogMatrix(
        _logarithm(counts, sums, None, nodes),
        _logarithm(counts, None, counts.at_columns(sums), nodes),
    )


def factorize(
    graph: BlockGraph, log: LogMatrix, dim: int, penalty: float, seed: int
) -> Blocks[Array]:
    """The W that minimises ‖M − W Cᵀ‖² + λ/2 (‖W‖² + ‖C‖²): U (Σ − λ/2)^½."""
    engine, width = graph.engine, dim + OVERSAMPLE
    back, forth = (product(graph, matrix, width) for matrix in (log.transposed, log.matrix))
    basis = dominant_basis(graph, [back, forth] * _PASSES, width, seed)
    projected = back(basis)
    values, vectors = axes(total_inner(engine, projected, projected), dim)
    shrunk = np.maximum(values - penalty / 2, 0)
    engine.journal.record(
        objective=[
            engine.total(engine.map(squared_weights, log.matrix.parts)) - float(shrunk @ shrunk)
        ]
    )
    return engine.map(times, basis, vectors * power(shrunk, 0.5))


def squared_weights(csr: Csr) -> float:
    return float(np.einsum("i,i->", csr.weights, csr.weights, dtype=np.float64))


def _pair_budget(nodes: int) -> float:
    """From the graph alone, so that every machine draws the same sample."""
    return max(_LEAST_PAIRS, _PAIRS_PER_NODE * nodes)


def _joined(*parts: Entries) -> Entries:
    return Entries.concatenate(list(parts))


def _logarithm(
    counts: Matrix, own: Blocks[Array] | None, pulled: Blocks[Array] | None, scale: float
) -> Matrix:
    own = own and counts.at_rows(own)
    return counts.with_parts(counts.engine.map(_positive_logs, counts.parts, own, pulled, scale))


def _positive_logs(csr: Csr, own: Array | None, pulled: Array | None, scale: float) -> Csr:
    ratios = csr.weights * np.float32(scale)
    if own is not None:
        ratios /= np.repeat(own, csr.counts())
    if pulled is not None:
        ratios /= pulled[csr.indices]
    keep = ratios > 1
    return Csr(
        starts(keep)[csr.indptr], csr.indices[keep], np.log(ratios[keep]), csr.routes, csr.sources
    )
