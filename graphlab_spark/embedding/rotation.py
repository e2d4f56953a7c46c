"""Skip-gram when no task can hold the model.

Each block keeps the input vectors of its nodes, and the pairs that start at them, in one bucket
for each block of contexts. The context vectors go round the blocks, so no two tasks ever touch one
row (as in PyTorch-BigGraph). A *turn* moves the whole model, so pairs are saved up, a *lot* at a
time, until a bucket is as large as a lot.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphlab_spark.embedding import tiles
from graphlab_spark.embedding.gradients import padded
from graphlab_spark.embedding.pairs import chances_by_gap, sample_pairs
from graphlab_spark.embedding.skipgram import Training, learning_rates, noise_table, with_padding
from graphlab_spark.engine import Array, Blocks, Footprint, Size
from graphlab_spark.graph.assembly import Entries, owners, to_owners
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.building import degrees_of
from graphlab_spark.graph.compact import Compact, compact
from graphlab_spark.graph.sampling import stream
from graphlab_spark.walks.batches import (
    batch_rounds,
    corpus_batches,
    token_count,
    walking_footprint,
)
from graphlab_spark.walks.walking import Walking

_PAIRS_PER_TOKEN = 4
_TOKEN_BYTES = 32 * _PAIRS_PER_TOKEN  # while its pairs are sent and sorted
_LOT_SHARE, _LARGEST_LOT = 0.15, 512 << 20
_NEGATIVES = 16


class Visitor(NamedTuple):
    contexts: Compact
    noise: Array  # the table that negatives are drawn from


@dataclass(frozen=True)
class _Turn:
    number: int
    of: int
    training: Training
    key: np.uint64


def footprint(walking: Walking, size: Size, dim: int) -> Footprint:
    tokens, row = size.nodes * walking.walks * walking.length / size.blocks, 4 * padded(dim)
    lot = min(tokens * _TOKEN_BYTES, _lot_bytes(size.budget))
    turn = Footprint(per_node=4 * row + 64, shuffled_per_node=row, fixed=lot / 2)
    return walking_footprint(walking, size, 0).or_later(turn).or_later(Footprint(fixed=1.3 * lot))


def train(
    graph: BlockGraph, walking: Walking, training: Training, start: Blocks[Array], dim: int
) -> Blocks[Array]:
    """The vectors, with zeros for nodes that have no edge and are in no pair."""
    engine, blocks, key = graph.engine, graph.engine.blocks, stream(walking.seed, "negatives")
    inputs = engine.map(compact, engine.map(with_padding, start))
    visitor = engine.map(Visitor, inputs, np.empty(0))
    # A node with an edge has its start, even if no sampled pair begins at it.
    seen = degrees_of(graph.links, graph.directed)
    engine.forget(start)
    batches = len(batch_rounds(graph, walking, 0))
    batch_bytes = token_count(graph, walking) * _TOKEN_BYTES / batches / blocks
    lots_per_batch = math.ceil(batch_bytes / _lot_bytes(engine.memory))
    rotations = math.ceil(batches * lots_per_batch / blocks)
    turns, done, losses = training.epochs * rotations * blocks, 0, []
    for epoch in range(training.epochs):
        lots, loss = _lots(graph, walking, training, epoch, lots_per_batch), engine.map(np.zeros, 2)
        for share in np.array_split(range(batches * lots_per_batch), rotations):
            *buckets, counts = zip(*(next(lots) for _ in share), strict=True)
            visits = engine.map(_added, *counts)
            seen, visitor = engine.map(np.add, seen, visits), engine.map(_set_out, visitor, visits)
            del counts, visits
            while buckets:
                turn, numbers = _Turn(done, turns, training, key), engine.numbers()
                inputs, visitor, loss = engine.split(
                    engine.map(_train, inputs, visitor, loss, numbers, turn, *buckets.pop(0)), 3
                )
                visitor = engine.map(_receive, engine.exchange(_pass_on, visitor, numbers, blocks))
                engine.progress(done := done + 1, turns, "turns")
        total, count = engine.total(loss)
        losses.append(float(total / max(count, 1)))
    engine.journal.record(loss=losses)
    return engine.map(_finish, inputs, seen, dim)


def _lot_bytes(memory: int) -> float:
    return min(_LOT_SHARE * memory, _LARGEST_LOT)


def _lots(
    graph: BlockGraph, walking: Walking, training: Training, epoch: int, per_batch: int
) -> Iterator[list[Blocks[Array]]]:
    """Some pairs for each turn, and then how many of them each node starts."""
    engine, bounds, key = graph.engine, graph.links.bounds, stream(walking.seed, f"pairs {epoch}")
    chances = chances_by_gap(training.reach, _PAIRS_PER_TOKEN)

    def lot(corpus: Any, number: int) -> list[Blocks[Array]]:
        pairs = engine.map(sample_pairs, corpus, chances, key, False, (number, per_batch))
        inbox = engine.exchange(to_owners, pairs, bounds)
        return engine.split(engine.map(_bucket, inbox, bounds, engine.numbers()), engine.blocks + 1)

    for corpus in corpus_batches(graph, walking, 0):
        for number in range(per_batch):
            found = lot(corpus, number)
            if number == per_batch - 1:
                engine.forget(corpus)
            engine.save()  # Or the lots would share a stage, and its memory.
            yield found
        del corpus


def _bucket(inbox: list[Entries], bounds: Array, block: int) -> list[Array]:
    """Each pair becomes rows of its two blocks."""
    entries = Entries.concatenate(inbox)
    inbox.clear()
    first, rows = bounds[block], bounds[block + 1] - bounds[block]
    buckets = [
        bucket.pairs - np.uint64(int(first) << 32 | int(bounds[other]))
        for other, bucket in enumerate(
            entries.grouped(owners(entries.columns, bounds), len(bounds) - 1)
        )
    ]
    counts = np.bincount(entries.rows - np.uint32(first), minlength=rows)
    return [*buckets[block:], *buckets[:block], counts]


def _added(*counts: Array) -> Array:
    return np.sum(counts, axis=0)


def _set_out(visitor: Visitor, counts: Array) -> Visitor:
    return Visitor(visitor.contexts, noise_table(counts))


def _train(
    inputs: Compact, visitor: Visitor, loss: Array, block: int, turn: _Turn, *buckets: Array
) -> tuple[Compact, Visitor, Array]:
    pairs, (contexts, noise) = Entries(np.concatenate(buckets)), visitor
    pairs.pairs.sort()  # They came in any order. Sorted and then shuffled, they have a fixed one.
    np.random.default_rng([int(turn.key), turn.number]).shuffle(pairs.pairs)
    firsts = np.arange(0, len(pairs.pairs), tiles.CENTRES)
    lasts = np.minimum(firsts + tiles.CENTRES, len(pairs.pairs))
    shares = turn.number / turn.of, (turn.number + 1) / turn.of
    work = tiles.Tiles(
        pairs.rows.copy(),
        pairs.columns.copy(),
        np.stack([firsts, lasts] * 2, axis=1),
        learning_rates(turn.training, *shares, len(firsts)),
        (turn.number * 4096 + block) << 28,
    )
    del pairs
    model = tiles.new_model(inputs.expanded(), contexts.expanded(), noise)
    # With a window of 0, each centre meets only the context at its own place: its pair.
    batch = tiles.new_batch(len(noise), np.ones(1, np.float32), _NEGATIVES, model.inputs.shape[1])
    tiles.train(model, work, batch, turn.training.negatives, turn.key)
    visitor = Visitor(compact(model.contexts), noise)
    return compact(model.inputs), visitor, loss + batch.losses.sum(axis=0)


def _pass_on(visitor: Visitor, block: int, blocks: int) -> list[Visitor | None]:
    return [visitor if to == (block - 1) % blocks else None for to in range(blocks)]


def _receive(inbox: list[Visitor | None]) -> Visitor:
    return next(filter(None, inbox))


def _finish(inputs: Compact, seen: Array, dim: int) -> Array:
    return inputs.expanded()[:, :dim] * (seen > 0)[:, None]
