"""The options of training, and what skip-gram does with some walks in any block."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from graphlab_spark.embedding.method import Embedder
from graphlab_spark.embedding.skipgram import tiles
from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.random_draws import alias_tables, stream
from graphlab_spark.options import option
from graphlab_spark.walks.corpus import FlatWalks
from graphlab_spark.walks.walking import Walking

_FIRST_RATE, _LAST_RATE = 0.015, 0.004  # The last is a share of the first.
_SHARED_NEGATIVES = 24


@dataclass(frozen=True, kw_only=True)
class Training(Walking, Embedder):
    """The options of a method that learns vectors from walks."""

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
    trainer: Literal["skipgram", "factorize", "gensim"] = option(
        "skipgram", "What turns walks into vectors."
    )

    @property
    def window_size(self) -> int:
        # Far pairs are rare, and the logarithm of a count of 0 or 1 is mostly noise.
        return self.window or (2 if self.trainer == "factorize" else 10)

    @property
    def negatives(self) -> int:
        return self.negative or (1 if self.trainer == "factorize" else 5)


class TileTrainer:
    """Trains input and context vectors in place, on some walks at a time."""

    def __init__(
        self, method: Training, inputs: Array, contexts: Array, counts: Array, first_tile: int = 0
    ) -> None:
        self.method, self.key, self.next_tile = method, stream(method.seed, "negatives"), first_tile
        (nodes, dim), band = inputs.shape, tiles.window_weights(method.window_size)
        # Negatives are drawn by their counts to the power ¾, as in word2vec.
        noise = alias_tables(np.array([0, nodes]), (counts**0.75 + 1e-9).astype(np.float32))
        self.model = tiles.SkipGram(inputs, contexts, np.zeros((2, nodes), np.float32), noise)
        self.minibatch = tiles.new_minibatch(nodes, band, _SHARED_NEGATIVES, dim)

    def train(self, walks: FlatWalks, before: float, after: float) -> None:
        """The learning rate falls with the share of all training that is done before and after."""
        spans = _tile_spans(walks, self.method.window_size)
        left = np.maximum(1 - np.linspace(before, after, len(spans)), _LAST_RATE)
        rates = ((self.method.learning_rate or _FIRST_RATE) * left).astype(np.float32)
        work = tiles.Tiles(walks.tokens, spans, rates, self.next_tile)
        tiles.train(self.model, work, self.minibatch, self.method.negatives, self.key)
        self.next_tile += len(spans)

    def take_loss(self) -> Array:
        """The summed loss since the last call, and the pairs that it was measured on."""
        loss = self.minibatch.losses.sum(axis=0)
        self.minibatch.losses[:] = 0
        return loss


def record_losses(engine: Engine, losses: Blocks[Array]) -> None:
    means = [float(loss / max(pairs, 1)) for loss, pairs in engine.total(losses)]
    engine.journal.record(loss=means)


def _tile_spans(walks: FlatWalks, window: int) -> Array:
    starts, lengths = walks.offsets[:-1], np.diff(walks.offsets)
    counts = np.where(lengths > 1, -(-lengths // tiles.CENTRES), 0)
    tile = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    start, length, pieces = (np.repeat(values, counts) for values in (starts, lengths, counts))
    first, last = start + length * tile // pieces, start + length * (tile + 1) // pieces
    contexts = np.maximum(first - window, start), np.minimum(last + window, start + length)
    return np.stack([first, last, *contexts], axis=1)
