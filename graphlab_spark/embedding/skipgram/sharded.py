"""Skip-gram over several blocks, each of which owns the vectors of its nodes.

Training goes in rounds. In a round, each block takes a part of its walks, pulls copies of the
vectors of the nodes in it, trains those as a lone block would, and sends the changes to the owners,
who merge them. A round is two exchanges, since a block asks for its next nodes with its changes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from graphlab_spark.embedding.skipgram import model_rows, tiles
from graphlab_spark.embedding.skipgram import training as skipgram
from graphlab_spark.embedding.skipgram.gradients import padded
from graphlab_spark.embedding.skipgram.training import Training
from graphlab_spark.engine import Blocks, Footprint, Size, spare_memory
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array, kernel, over_spans
from graphlab_spark.kernels.arrays import ranked, starts
from graphlab_spark.kernels.compact import Compact
from graphlab_spark.kernels.random_draws import stream
from graphlab_spark.walks.batches import corpus_parts, token_count, walking_footprint
from graphlab_spark.walks.copying import size_of
from graphlab_spark.walks.corpus import TOKENS_PER_PART, Sentences, StoredCorpus
from graphlab_spark.walks.walking import Walking

# With so many steps a round for each node of the graph, moving a row costs little beside training.
_STEPS_PER_NODE = 18
_FEWEST_ROUNDS = 3
# Where the model does not fit a worker, a block pulls at most twice the rows that it owns.
_PULLED_PER_OWN, _FEWEST_PULLED = 2, 2048
_MEMORY_SHARE = 0.7
_BATCH_ROWS = 6000  # the steps that the tile kernel holds before it applies them


class Part(NamedTuple):
    """A block's walks for one round."""

    sentences: Sentences  # whose tokens are places among the pulled rows
    counts: Array  # how often each of those occurs
    ends: Array  # where each owner's rows start, and the end


class Shard(NamedTuple):
    """The rows that a block owns."""

    rows: Compact
    seen: Array  # whether a node has been on a walk of two or more


def footprint(walking: Walking, size: Size, dim: int) -> Footprint:
    tokens = size.nodes * walking.walks * walking.length
    steps = tokens / size.blocks / _rounds(tokens, size, dim)
    return walking_footprint(walking, size, 0) + Footprint(
        fixed=_round_bytes(steps, size, dim) + _BATCH_ROWS * 4 * padded(dim),
        shuffled_per_node=_sent_bytes(dim) * min(steps / max(size.nodes, 1), 1) * size.blocks,
    )


def train(
    graph: BlockGraph, walking: Walking, training: Training, start: Blocks[Array], dim: int
) -> Blocks[Array]:
    """The vectors, with zeros for nodes that are in no pair."""
    engine, key = graph.engine, stream(walking.seed, "negatives")
    rounds = _rounds(token_count(graph, walking), size_of(graph), dim)
    count = rounds * training.epochs
    sums = engine.share(engine.map(np.sum, start, 0, np.float64))
    shard = engine.map(_first_shard, start, sums, graph.node_count)
    engine.forget(start)
    del start
    parts = corpus_parts(graph, walking, np.linspace(0, 1, rounds + 1), training.epochs)

    def next_part() -> list[Any]:
        return engine.split(engine.map(_renumbered, next(parts), graph.links.bounds), 2)

    part, wanted = next_part()
    asked: Blocks[list[Array]] = engine.exchange(list, wanted)
    losses = engine.map(np.zeros, (training.epochs, 2))
    for done in range(1, count + 1):
        pulled = engine.exchange(_answer, shard, asked)
        this_round = training, key, done - 1, rounds, engine.numbers()
        changes, losses = engine.split(engine.map(_train, part, pulled, losses, *this_round), 2)
        del pulled
        part, wanted = next_part() if done < count else (None, [None] * engine.blocks)
        inbox = engine.exchange(zip, changes, wanted)
        del changes, wanted
        shard, asked = engine.split(engine.map(_merge, shard, asked, inbox), 2)
        del inbox
        engine.progress(done, count, "rounds")
    skipgram.record_losses(engine, losses)
    return engine.map(_vectors, shard)


def _rounds(tokens: int, size: Size, dim: int) -> int:
    """For one pass over the walks. Memory decides only whether large rounds are possible."""
    own, nodes = tokens / size.blocks, max(size.nodes, 1)
    rounds = max(math.ceil(own / nodes / _STEPS_PER_NODE), _FEWEST_ROUNDS)
    pulled = max(_PULLED_PER_OWN * nodes / size.blocks, _FEWEST_PULLED)
    room = _MEMORY_SHARE * spare_memory(size.budget) - 12 * size.arcs / size.blocks
    if pulled >= nodes or _round_bytes(own / rounds, size, dim) <= room:
        return rounds
    return max(math.ceil(own / pulled), rounds)


def _sent_bytes(dim: int) -> int:
    return 2 * dim + 12


def _round_bytes(steps: float, size: Size, dim: int) -> float:
    """The shard, and for each pulled row its copy, the vectors that are trained, and the change."""
    pulled = min(steps, size.nodes) * (8 * padded(dim) + 2 * _sent_bytes(dim) + 40)
    return size.nodes / size.blocks * (4 * dim + 16) + pulled + 12 * steps


def _first_shard(start: Array, sums: Array, nodes: int) -> Shard:
    return Shard(model_rows.first_rows(start, sums / nodes), np.zeros(len(start), bool))


def _renumbered(sentences: Sentences, bounds: Array) -> tuple[Part, list[Array]]:
    """The part, and the rows that it needs from each block. Walks of one node are left out."""
    tokens, lengths = sentences.paired_tokens(), np.diff(sentences.offsets)
    if bounds[-1] > 4 * len(tokens):
        nodes, places = ranked(tokens)
        counts = np.bincount(places, minlength=len(nodes))
    else:  # A table of all nodes is quicker than hashing.
        counts, places = np.zeros(bounds[-1], np.int64), np.empty_like(tokens)
        _count(tokens, counts)
        nodes, table = np.flatnonzero(counts), np.cumsum(counts > 0, dtype=np.uint32) - np.uint32(1)
        over_spans(lambda s: table.take(tokens[s], 0, places[s], "clip"), len(tokens), 1 << 16)
        counts = counts[nodes]
    ends = np.searchsorted(nodes, bounds)
    rows = (nodes - np.repeat(bounds[:-1], np.diff(ends))).astype(np.uint32)
    part = Part(Sentences(places, starts(lengths[lengths > 1])), counts, ends)
    return part, np.split(rows, ends[1:-1])


@kernel
def _count(tokens: Array, counts: Array) -> None:
    for token in tokens:
        counts[token] += 1


def _answer(shard: Shard, asked: list[Array]) -> list[Compact]:
    copies = model_rows.copies(shard.rows, np.concatenate(asked))
    return model_rows.cut(copies, starts([len(rows) for rows in asked]))


def _train(
    part: Part,
    inbox: list[Compact],
    losses: Array,
    training: Training,
    key: np.uint64,
    number: int,
    rounds: int,
    block: int,
) -> tuple[list[Compact], Array]:
    pulled, blocks = Compact.concatenate(inbox), len(inbox)
    inbox.clear()
    if not len(pulled):
        return [pulled] * blocks, losses
    model = tiles.new_model(*model_rows.expanded(pulled), skipgram.noise_table(part.counts))
    trainer = skipgram.Trainer(model, training, key, (number * blocks + block) << 28)
    corpus, count = StoredCorpus(part.sentences, len(pulled)), rounds * training.epochs
    for walks in corpus.spans(TOKENS_PER_PART):
        before, after = ((number + at / len(corpus)) / count for at in (walks.start, walks.stop))
        trainer.train(corpus.part(walks), before, after)
    losses = losses.copy()
    losses[number // rounds] += trainer.take_loss()
    changes = model_rows.changes(pulled, model.inputs, model.contexts)
    return model_rows.cut(changes, part.ends), losses


def _merge(
    shard: Shard, asked: list[Array], inbox: list[tuple[Compact, Array]]
) -> tuple[Shard, list[Array]]:
    """The shard with the changes applied, and the rows that are wanted next."""
    rows, wanted = np.concatenate(asked), [rows for _, rows in inbox]
    model_rows.merge(shard.rows, rows, Compact.concatenate([changes for changes, _ in inbox]))
    shard.seen[rows] = True
    return shard, wanted


def _vectors(shard: Shard) -> Array:
    return shard.rows.values[:, 0] * (shard.rows.scales[:, 0] * shard.seen)[:, None]
