"""Trains skip-gram in one block, on walks that are made as they are needed."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from graphlab_spark.embedding.skipgram import tiles
from graphlab_spark.embedding.skipgram.gradients import padded
from graphlab_spark.embedding.spectral import Spectral
from graphlab_spark.engine import Blocks, Engine, Footprint, Size
from graphlab_spark.graph.assembly import both_ways
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array, aligned_zeros
from graphlab_spark.kernels.random_draws import alias_tables, stream
from graphlab_spark.linalg.tall import random_rows
from graphlab_spark.options import Options, option
from graphlab_spark.walks.batches import corpus_batches, token_count
from graphlab_spark.walks.corpus import TOKENS_PER_PART, Corpus, Sentences
from graphlab_spark.walks.walking import Walking

_FIRST_RATE, _LAST_RATE = 0.015, 0.004  # The last is a share of the first.
_SHARED_NEGATIVES = 24
_TOKENS_PER_CALL = 4 * TOKENS_PER_PART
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


class Trainer:
    """Trains a model in place, on some walks at a time."""

    def __init__(
        self, model: tiles.Model, training: Training, key: np.uint64, first_tile: int = 0
    ) -> None:
        self.model, self.training, self.key, self.next_tile = model, training, key, first_tile
        nodes, dim = model.inputs.shape
        band = tiles.window_weights(training.reach)
        self.batch = tiles.new_batch(nodes, band, _SHARED_NEGATIVES, dim)

    def train(self, sentences: Sentences, before: float, after: float) -> None:
        """`before` and `after` are the shares of the whole training that are then done."""
        spans = _tile_spans(sentences, self.training.reach)
        rates = learning_rates(self.training, before, after, len(spans))
        work = tiles.Tiles(sentences.tokens, sentences.tokens, spans, rates, self.next_tile)
        tiles.train(self.model, work, self.batch, self.training.negatives, self.key)
        self.next_tile += len(spans)

    def take_loss(self) -> Array:
        """The summed loss since the last call, and the pairs that it was measured on."""
        loss = self.batch.losses.sum(axis=0)
        self.batch.losses[:] = 0
        return loss


class _State(NamedTuple):
    trainer: Trainer
    seen: Array  # whether a node has been on a walk of two or more
    losses: Array  # passes × (loss, pairs)


def train(
    graph: BlockGraph, walking: Walking, training: Training, start: Blocks[Array], dim: int
) -> Blocks[Array]:
    """In one block. The vectors, with zeros for nodes that are in no pair."""
    engine, (corpus,) = graph.engine, corpus_batches(graph, walking, 0)
    state = engine.map(_begin, corpus, training, start, stream(walking.seed, "negatives"))
    engine.forget(start)
    del start
    calls = -(-token_count(graph, walking) // _TOKENS_PER_CALL)
    walks = engine.total(engine.map(len, corpus))
    for done in range(training.epochs * calls):
        state = engine.map(_advance, state, corpus, *divmod(done, calls), calls)
        engine.progress((done + 1) * walks / calls, training.epochs * walks, "walks")
    vectors, losses = engine.split(engine.map(_finish, state, dim), 2)
    record_losses(engine, losses)
    return vectors


def record_losses(engine: Engine, losses: Blocks[Array]) -> None:
    engine.journal.record(
        loss=[float(loss / max(pairs, 1)) for loss, pairs in engine.total(losses)]
    )


def _begin(corpus: Corpus, training: Training, start: Array, key: np.uint64) -> _State:
    noise = noise_table(corpus.frequencies())
    model = tiles.new_model(with_padding(start), with_padding(start), noise)
    seen, losses = np.zeros(len(start), bool), np.zeros((training.epochs, 2))
    return _State(Trainer(model, training, key), seen, losses)


def _advance(state: _State, corpus: Corpus, epoch: int, call: int, calls: int) -> _State:
    """One of the `calls` that a pass is cut into, so that a checkpoint can fall between them."""
    trainer, parts, epochs = state.trainer, corpus.spans(TOKENS_PER_PART), len(state.losses)
    for walks in parts[len(parts) * call // calls : len(parts) * (call + 1) // calls]:
        sentences = corpus.part(walks)
        before, after = ((epoch + at / len(corpus)) / epochs for at in (walks.start, walks.stop))
        trainer.train(sentences, before, after)
        state.seen[sentences.paired_tokens()] = True
    state.losses[epoch] += trainer.take_loss()
    return state


def _finish(state: _State, dim: int) -> tuple[Array, Array]:
    inputs = state.trainer.model.inputs
    inputs[~state.seen] = 0
    return np.ascontiguousarray(inputs[:, :dim]), state.losses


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


def _tile_spans(sentences: Sentences, window: int) -> Array:
    starts, lengths = sentences.offsets[:-1], np.diff(sentences.offsets)
    counts = np.where(lengths > 1, -(-lengths // tiles.CENTRES), 0)
    part = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    start, length, parts = (np.repeat(values, counts) for values in (starts, lengths, counts))
    first, last = start + length * part // parts, start + length * (part + 1) // parts
    contexts = np.maximum(first - window, start), np.minimum(last + window, start + length)
    return np.stack([first, last, *contexts], axis=1)
