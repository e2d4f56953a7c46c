"""Trains skip-gram in one task, on walks that are made as they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from graphlab_spark.embedding import tiles
from graphlab_spark.embedding.gradients import padded
from graphlab_spark.embedding.spectral import Spectral
from graphlab_spark.engine import Array, Blocks, Footprint, Size, aligned_zeros
from graphlab_spark.graph.assembly import both_ways
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.sampling import alias_tables, stream
from graphlab_spark.linalg.tall import random_rows
from graphlab_spark.options import Options, option
from graphlab_spark.walks.corpus import Corpus, Sentences

_FIRST_RATE, _LAST_RATE = 0.015, 0.004  # The last is a share of the first.
_SHARED_NEGATIVES = 24
_START_DIM, _START_LENGTH = 128, 1.5


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    window: int | None = option(
        None,
        "How many steps apart two nodes may be. By default 10, or 2 to factorize.",
        at_least=1,
        at_most=100,
    )
    loss: Literal["negative", "hierarchical"] = option(
        "negative", "Negative sampling, or hierarchical softmax."
    )
    negative: int | None = option(
        None,
        "Negative samples for each pair. By default 5, or 1 to factorize.",
        at_least=1,
        at_most=100,
    )
    epochs: int = option(1, "Passes over the walks.", at_least=1, at_most=1000)
    learning_rate: float | None = option(
        None, "The first step size. By default, the trainer's own.", above=0, at_most=1
    )

    @property
    def reach(self) -> int:
        return self.window or 10

    @property
    def negatives(self) -> int:
        return self.negative or 5


def train(
    corpus: Corpus,
    training: Training,
    start: Array,
    seed: int,
    progress: Callable[[float, float, str], None],
) -> tuple[Array, list[float]]:
    """The vectors, with zeros for nodes that are in no pair, and the mean loss of each pass."""
    (nodes, dim), inputs = start.shape, with_padding(start)
    noise = noise_table(corpus.frequencies())
    model = tiles.new_model(inputs, with_padding(start), noise)
    batch = tiles.new_batch(
        nodes, tiles.window_weights(training.reach), _SHARED_NEGATIVES, padded(dim)
    )
    seen, losses, tile_count = np.zeros(nodes, bool), [], 0
    for epoch in range(training.epochs):
        batch.losses[:] = 0
        for sentences, span in _with_shares(corpus):
            spans = _tile_spans(sentences, training.reach)
            before, after = ((epoch + share) / training.epochs for share in span)
            rates = learning_rates(training, before, after, len(spans))
            work = tiles.Tiles(sentences.tokens, sentences.tokens, spans, rates, tile_count)
            tiles.train(model, work, batch, training.negatives, stream(seed, "negatives"))
            seen[sentences.paired_tokens()] = True
            tile_count += len(spans)
            progress(after * training.epochs * len(corpus), training.epochs * len(corpus), "walks")
        loss, pairs = batch.losses.sum(axis=0)
        losses.append(float(loss / max(pairs, 1)))
    del model
    inputs[~seen] = 0
    return np.ascontiguousarray(inputs[:, :dim]), losses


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


def learning_rates(training: Training, before: float, after: float, count: int) -> Array:
    """For tiles between two shares of the whole training. The rate falls in a straight line."""
    left = np.maximum(1 - np.linspace(before, after, count), _LAST_RATE)
    return ((training.learning_rate or _FIRST_RATE) * left).astype(np.float32)


def noise_table(counts: Array) -> Array:
    """Negatives are drawn by frequency to the power ¾, as in word2vec."""
    return alias_tables(np.array([0, len(counts)]), (counts**0.75 + 1e-9).astype(np.float32))


def with_padding(vectors: Array) -> Array:
    """A copy that the kernels can train."""
    copy = aligned_zeros(len(vectors), padded(vectors.shape[1]))
    copy[:, : vectors.shape[1]] = vectors
    return copy


def _with_shares(corpus: Corpus) -> Iterator[tuple[Sentences, tuple[float, float]]]:
    """Each part of the corpus, and the share of the whole at which it starts and ends."""
    done = 0
    for sentences in corpus.parts():
        yield sentences, (done / len(corpus), (done + len(sentences)) / len(corpus))
        done += len(sentences)


def _tile_spans(sentences: Sentences, window: int) -> Array:
    starts, lengths = sentences.offsets[:-1], np.diff(sentences.offsets)
    counts = np.where(lengths > 1, -(-lengths // tiles.CENTRES), 0)
    part = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    start, length, parts = (np.repeat(values, counts) for values in (starts, lengths, counts))
    first, last = start + length * part // parts, start + length * (part + 1) // parts
    contexts = np.maximum(first - window, start), np.minimum(last + window, start + length)
    return np.stack([first, last, *contexts], axis=1)
