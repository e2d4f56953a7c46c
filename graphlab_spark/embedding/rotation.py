"""Skip-gram when no task can hold the model.

Each block keeps the input vectors of its nodes, and the pairs that start at them, in one bucket
for each block of contexts. The context vectors go round the blocks, so no two tasks ever touch one
row (as in PyTorch-BigGraph).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.embedding import tiles
from graphlab_spark.embedding.gradients import padded
from graphlab_spark.embedding.pairs import sample_pairs
from graphlab_spark.embedding.skipgram import Training, learning_rates, noise_table, with_padding
from graphlab_spark.engine import Array, Blocks, Footprint, Size
from graphlab_spark.graph.arrays import mix_all
from graphlab_spark.graph.assembly import Entries, owners, to_owners
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.sampling import stream
from graphlab_spark.walks.batches import batch_rounds, corpus_batches, walking_footprint
from graphlab_spark.walks.walking import Walking

PAIRS_PER_TOKEN = 4
_TOKEN_BYTES = 40 * PAIRS_PER_TOKEN
_NEGATIVES = 16


@dataclass(frozen=True)
class _Turn:
    number: int
    shares: tuple[float, float]  # of the whole training, before and after
    training: Training
    key: np.uint64


def footprint(walking: Walking, size: Size, dim: int) -> Footprint:
    walks = walking_footprint(walking, size, _TOKEN_BYTES) + Footprint(per_node=8 * padded(dim))
    return walks.or_later(Footprint(per_node=20 * padded(dim)))


def train(
    graph: BlockGraph, walking: Walking, training: Training, start: Blocks[Array], dim: int
) -> tuple[Blocks[Array], list[float]]:
    engine, bounds, blocks, seed = (
        graph.engine,
        graph.links.bounds,
        graph.engine.blocks,
        walking.seed,
    )
    engine.save()
    band = tiles.window_weights(training.reach)[training.reach + 1 :].astype(np.float64)
    chances = np.minimum(band * PAIRS_PER_TOKEN / band.sum(), 1)
    batches = len(batch_rounds(graph, walking, _TOKEN_BYTES))
    turns, done, losses = training.epochs * batches * blocks, 0, []
    inputs = contexts = start
    seen = engine.map(_nothing_seen, start)
    del start
    for epoch in range(training.epochs):
        loss = engine.map(np.zeros, 2)
        for corpus in corpus_batches(graph, walking, _TOKEN_BYTES):
            pairs: Blocks[Any] = engine.map(
                sample_pairs, corpus, chances, stream(seed, f"pairs {epoch}"), False
            )
            del corpus
            pairs = engine.exchange(to_owners, pairs, bounds)
            *buckets, counts = engine.split(
                engine.map(_bucket, pairs, bounds, engine.numbers()), blocks + 1
            )
            del pairs
            seen, noise = engine.map(np.add, seen, counts), engine.map(noise_table, counts)
            engine.save()
            while buckets:
                turn = _Turn(
                    done, (done / turns, (done + 1) / turns), training, stream(seed, "negatives")
                )
                trained = engine.map(
                    _train, inputs, contexts, noise, buckets.pop(0), loss, engine.numbers(), turn
                )
                inputs, contexts, loss = engine.split(trained, 3)
                del trained
                moved = engine.exchange(_pass_on, contexts, noise, engine.numbers(), blocks)
                contexts, noise = engine.split(engine.map(_receive, moved), 2)
                del moved
                engine.progress(done := done + 1, turns, "turns")
        total, count = engine.total(loss)
        losses.append(float(total / max(count, 1)))
    return engine.map(_finish, inputs, seen, dim), losses


def _nothing_seen(start: Array) -> Array:
    return np.zeros(len(start))


def _bucket(inbox: list[Entries], bounds: Array, block: int) -> list[Array]:
    """The pairs of each turn, as rows of the two blocks, and how often each node starts one."""
    entries, blocks = Entries.concatenate(inbox), len(bounds) - 1
    # The pairs came in any order. Sorting and then shuffling them gives one fixed order.
    buckets = []
    for other, bucket in enumerate(entries.grouped(owners(entries.columns, bounds), blocks)):
        ordered = np.sort(bucket.pairs)
        pairs = Entries(ordered[np.argsort(mix_all(np.arange(len(ordered))))])
        buckets.append(
            np.stack(
                [pairs.rows - np.uint32(bounds[block]), pairs.columns - np.uint32(bounds[other])]
            )
        )
    counts = np.bincount(
        entries.rows - np.uint32(bounds[block]), minlength=bounds[block + 1] - bounds[block]
    )
    return [*buckets[block:], *buckets[:block], counts]


def _train(
    inputs: Array, contexts: Array, noise: Array, pairs: Array, loss: Array, block: int, turn: _Turn
) -> tuple[Array, Array, Array]:
    inputs, contexts = with_padding(inputs), with_padding(contexts)
    model = tiles.Model(
        inputs, contexts, np.zeros((2, max(len(inputs), len(contexts))), np.float32), noise
    )
    firsts = np.arange(0, pairs.shape[1], tiles.CENTRES)
    lasts = np.minimum(firsts + tiles.CENTRES, pairs.shape[1])
    rates = learning_rates(turn.training, *turn.shares, len(firsts))
    work = tiles.Tiles(
        pairs[0],
        pairs[1],
        np.stack([firsts, lasts] * 2, axis=1),
        rates,
        (turn.number * 4096 + block) << 28,
    )
    # With a window of 0, each centre meets only the context at its own place: its pair.
    batch = tiles.new_batch(len(contexts), np.ones(1, np.float32), _NEGATIVES, inputs.shape[1])
    tiles.train(model, work, batch, turn.training.negatives, turn.key)
    return inputs, contexts, loss + batch.losses.sum(axis=0)


def _pass_on(
    contexts: Array, noise: Array, block: int, blocks: int
) -> list[tuple[Array, Array] | None]:
    return [(contexts, noise) if to == (block - 1) % blocks else None for to in range(blocks)]


def _receive(inbox: list[tuple[Array, Array] | None]) -> tuple[Array, Array]:
    return next(filter(None, inbox))


def _finish(inputs: Array, seen: Array, dim: int) -> Array:
    return inputs[:, :dim] * (seen > 0)[:, None]
