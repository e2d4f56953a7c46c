"""Trains skip-gram in one task, on walks that are made as they are needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from graphlab_spark.embedding import tiles
from graphlab_spark.embedding.gradients import padded
from graphlab_spark.engine import Array, aligned_zeros
from graphlab_spark.graph.sampling import alias_tables, stream
from graphlab_spark.options import Options, option
from graphlab_spark.walks.corpus import Corpus, Sentences

_LAST_RATE = 0.004  # of the first


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    window: int = option(10, "How many steps apart two nodes may be.", at_least=1, at_most=100)
    negative: int = option(5, "Negative samples for each pair.", at_least=1, at_most=100)
    epochs: int = option(1, "Passes over the walks.", at_least=1, at_most=1000)
    learning_rate: float = option(0.04, "The first step size.", above=0, at_most=1)


def train(
    corpus: Corpus,
    training: Training,
    dim: int,
    seed: int,
    progress: Callable[[float, float, str], None],
) -> tuple[Array, list[float]]:
    """The vectors, with zeros for nodes that are in no pair, and the mean loss of each pass."""
    nodes = corpus.nodes
    inputs = aligned_zeros(nodes, padded(dim))
    np.random.default_rng(seed).random(dtype=np.float32, out=inputs)
    inputs -= 0.5
    inputs *= 2 / dim
    inputs[:, dim:] = 0
    noise = alias_tables(np.array([0, nodes]), (corpus.frequencies() ** 0.75).astype(np.float32))
    model = tiles.Model(
        inputs, aligned_zeros(*inputs.shape), np.zeros((2, nodes), np.float32), noise
    )
    # A batch should meet a small part of the nodes; a larger one keeps more threads busy.
    size = 8 if nodes < 5_000 else 32 if nodes < 500_000 else 128
    batch, band = (
        tiles.new_batch(size, training.window, padded(dim)),
        tiles.window_weights(training.window),
    )
    key = stream(seed, "negatives")
    seen, losses, tile_count = np.zeros(nodes, bool), [], 0
    for epoch in range(training.epochs):
        batch.losses[:] = 0
        for sentences, span in _with_shares(corpus):
            spans = _tile_spans(sentences, training.window)
            shares = (epoch + np.linspace(*span, len(spans))) / training.epochs
            rates = training.learning_rate * np.maximum(1 - shares, _LAST_RATE)
            work = tiles.Tiles(sentences.tokens, spans, rates.astype(np.float32), tile_count)
            tiles.train(model, work, batch, band, training.negative, key)
            seen[sentences.paired_tokens()] = True
            tile_count += len(spans)
            progress((epoch + span[1]) * len(corpus), training.epochs * len(corpus), "walks")
        loss, pairs = batch.losses.sum(axis=0)
        losses.append(float(loss / pairs) if pairs else 0.0)
    inputs[~seen] = 0
    return np.ascontiguousarray(inputs[:, :dim]), losses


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
