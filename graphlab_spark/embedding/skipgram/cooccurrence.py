"""The matrix that skip-gram implicitly factorizes (Levy and Goldberg, 2014), and its SVD."""

from dataclasses import replace

import numpy as np

from graphlab_spark.embedding.skipgram.pairs import sample_pairs
from graphlab_spark.embedding.skipgram.training import Training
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


def footprint(walking: Walking, size: Size, window: int, width: int) -> Footprint:
    pairs = min(size.nodes * walking.walks * walking.length * window, _pair_budget(size.nodes))
    # A block's pairs touch more nodes than its edges do.
    products = product_footprint(replace(size, arcs=int(pairs)), width + OVERSAMPLE, 3)
    counting = Footprint(fixed=pairs / size.blocks * _BYTES_PER_PAIR)
    return counting + walking_footprint(walking, size) + products


def count_pairs(graph: BlockGraph, walking: Walking, window: int) -> Matrix:
    """d(w, c): how often c is within `window` steps of w, on either side. Sampled if many."""
    engine = graph.engine
    room = _pair_budget(graph.node_count)
    share = min(room / (token_count(graph, walking) * window), 1)
    chances, key = np.full(window, share), stream(walking.seed, "pairs")
    found = [engine.map(sample_pairs, c, chances, key) for c in corpus_batches(graph, walking)]
    engine.journal.record(pairs_sampled=round(share, 4))
    bounds, hubs = graph.links.bounds, graph.links.hubs
    # The pairs are popped, and get no name here, so that `assemble` can free them.
    return assemble(
        engine, engine.map(_joined, *(found.pop() for _ in list(found))), bounds, hubs, count=True
    )


def _shifted_pmi(counts: Matrix, negatives: int) -> Matrix:
    """max(log(|D| d(w,c) / (d(w) d(c))) − log k, 0)"""
    engine, sums = counts.engine, counts.sums()
    total = engine.total(engine.map(np.sum, sums, None, np.float64))
    return _logarithm(counts, sums, counts.at_columns(sums), total / negatives)


def log_probabilities(counts: Matrix, nodes: int) -> Matrix:
    """log(d(w,c) / d(w)) − log(1/n). Unseen pairs, and all as rare as 1/n or rarer, get 0."""
    return _logarithm(counts, counts.sums(), None, nodes)


def factorize(graph: BlockGraph, method: Training, penalty: float) -> Blocks[Array]:
    """The W that minimises ‖M − W Cᵀ‖² + λ/2 (‖W‖² + ‖C‖²): U (Σ − λ/2)^½."""
    engine, width = graph.engine, method.dim + OVERSAMPLE
    counts = count_pairs(graph, method, method.window_size)
    if method.loss == "hierarchical":
        matrix = log_probabilities(counts, graph.node_count)
        transposed = _logarithm(counts, None, counts.at_columns(counts.sums()), graph.node_count)
    else:
        matrix = transposed = _shifted_pmi(counts, method.negatives)
    del counts
    back, forth = product(graph, transposed, width), product(graph, matrix, width)
    basis = dominant_basis(graph, [back, forth] * _PASSES, width, method.seed)
    projected = back(basis)
    values, vectors = axes(total_inner(engine, projected, projected), method.dim)
    shrunk = np.maximum(values - penalty / 2, 0)
    squares = engine.total(engine.map(_squared_weights, matrix.parts))
    engine.journal.record(objective=[squares - float(shrunk @ shrunk)])
    return engine.map(times, basis, vectors * power(shrunk, 0.5))


def _squared_weights(csr: Csr) -> float:
    return float(np.einsum("i,i->", csr.weights, csr.weights, dtype=np.float64))


def _pair_budget(nodes: int) -> float:
    """The most pairs to sample. Memory has no say, so that every machine draws the same ones."""
    return max(_LEAST_PAIRS, _PAIRS_PER_NODE * nodes)


def _joined(*batches: Entries) -> Entries:
    return Entries.concatenate(list(batches))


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
    indptr = starts(keep)[csr.indptr]
    return replace(csr, indptr=indptr, indices=csr.indices[keep], weights=np.log(ratios[keep]))
