"""Skip-gram over several blocks, each of which owns the vectors of its nodes.

Training goes in rounds. In a round, each block takes some of its walks and pulls copies of their
nodes' vectors. It trains those as a lone block would, and sends the changes to the owners, who
merge them. A round is two exchanges, since a block asks for its next nodes with its changes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from graphlab_spark.embedding.skipgram import model_rows
from graphlab_spark.embedding.skipgram.gradients import padded
from graphlab_spark.embedding.skipgram.training import TileTrainer, Training, record_losses
from graphlab_spark.engine import Blocks, Footprint, Size, spare_memory
from graphlab_spark.graph.assembly import rows_by_owner
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array, kernel, over_spans
from graphlab_spark.kernels.arrays import ranked, starts
from graphlab_spark.kernels.compact import Compact
from graphlab_spark.walks.batches import token_count, walking_footprint, walks_by_round
from graphlab_spark.walks.corpus import FlatWalks, StoredCorpus

# A block's steps in a round, per node of the graph. Moving rows then costs little beside training.
_STEPS_PER_NODE = 18
_FEWEST_ROUNDS = 3
# Where the model does not fit a worker, a block pulls at most twice the rows that it owns.
_PULLED_PER_OWN, _FEWEST_PULLED = 2, 2048
_MEMORY_SHARE = 0.7
_MINIBATCH_ROWS = 6000  # the steps that the tile kernel holds before it applies them


class _RoundWalks(NamedTuple):
    """A block's walks for one round."""

    flat: FlatWalks  # whose tokens are places among the pulled rows
    counts: Array  # how often each of those occurs
    ends: Array  # where each owner's rows start, and the end


class _Shard(NamedTuple):
    """The rows that a block owns."""

    rows: Compact
    seen: Array  # whether a node has been on a walk of two or more


def footprint(method: Training, size: Size) -> Footprint:
    tokens, dim = size.nodes * method.walks * method.length, method.dim
    steps = tokens / size.blocks / _rounds(tokens, size, dim)
    return walking_footprint(method, size) + Footprint(
        fixed=_round_bytes(steps, size, dim) + _MINIBATCH_ROWS * 4 * padded(dim),
        shuffled_per_node=_sent_bytes(dim) * min(steps / max(size.nodes, 1), 1) * size.blocks,
    )


def train(graph: BlockGraph, method: Training, start: Blocks[Array]) -> Blocks[Array]:
    """The vectors, with zeros for nodes that are in no pair."""
    engine = graph.engine
    rounds = _rounds(token_count(graph, method), graph.size, method.dim)
    count = rounds * method.epochs
    sums = engine.share(engine.map(np.sum, start, 0, np.float64))
    shard = engine.map(_first_shard, start, sums, graph.node_count)
    engine.forget(start)
    del start
    by_round = walks_by_round(graph, method, rounds, method.epochs)

    def next_walks() -> list[Any]:
        return engine.split(engine.map(_renumbered, next(by_round), graph.links.bounds), 2)

    walks, wanted = next_walks()
    asked: Blocks[list[Array]] = engine.exchange(list, wanted)
    losses = engine.map(np.zeros, (method.epochs, 2))
    for done in range(1, count + 1):
        pulled = engine.exchange(_answer, shard, asked)
        this_round = method, done - 1, rounds, engine.numbers()
        changes, losses = engine.split(engine.map(_train, walks, pulled, losses, *this_round), 2)
        del pulled
        walks, wanted = next_walks() if done < count else (None, [None] * engine.blocks)
        inbox = engine.exchange(zip, changes, wanted)
        del changes, wanted
        shard, asked = engine.split(engine.map(_merge, shard, asked, inbox), 2)
        del inbox
        engine.progress(done, count, "rounds")
    record_losses(engine, losses)
    return engine.map(_vectors, shard)


def _rounds(tokens: int, size: Size, dim: int) -> int:
    """The rounds in one pass. Memory decides only between few large rounds and many small ones."""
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


def _first_shard(start: Array, sums: Array, nodes: int) -> _Shard:
    return _Shard(model_rows.first_rows(start, sums / nodes), np.zeros(len(start), bool))


def _renumbered(flat: FlatWalks, bounds: Array) -> tuple[_RoundWalks, list[Array]]:
    """The walks, and the rows that they need from each block. Walks of one node are left out."""
    tokens, lengths = flat.paired_tokens(), np.diff(flat.offsets)
    if bounds[-1] > 4 * len(tokens):
        nodes, places = ranked(tokens)
        counts = np.bincount(places, minlength=len(nodes))
    else:  # A table of all nodes is quicker than hashing.
        counts, places = np.zeros(bounds[-1], np.int64), np.empty_like(tokens)
        _count(tokens, counts)
        nodes, table = np.flatnonzero(counts), np.cumsum(counts > 0, dtype=np.uint32) - np.uint32(1)
        over_spans(lambda s: table.take(tokens[s], 0, places[s], "clip"), len(tokens), 1 << 16)
        counts = counts[nodes]
    flat = FlatWalks(places, starts(lengths[lengths > 1]))
    return _RoundWalks(flat, counts, np.searchsorted(nodes, bounds)), rows_by_owner(nodes, bounds)


@kernel
def _count(tokens: Array, counts: Array) -> None:
    for token in tokens:
        counts[token] += 1


def _answer(shard: _Shard, asked: list[Array]) -> list[Compact]:
    copies = model_rows.copies(shard.rows, np.concatenate(asked))
    return model_rows.cut(copies, starts([len(rows) for rows in asked]))


def _train(
    walks: _RoundWalks,
    inbox: list[Compact],
    losses: Array,
    method: Training,
    number: int,
    rounds: int,
    block: int,
) -> tuple[list[Compact], Array]:
    pulled, blocks = Compact.concatenate(inbox), len(inbox)
    inbox.clear()
    if not len(pulled):
        return [pulled] * blocks, losses
    inputs, contexts = model_rows.expanded(pulled)
    trainer = TileTrainer(method, inputs, contexts, walks.counts, (number * blocks + block) << 28)
    corpus, count = StoredCorpus(walks.flat, len(pulled)), rounds * method.epochs
    for span in corpus.spans():
        before, after = ((number + at / len(corpus)) / count for at in (span.start, span.stop))
        trainer.train(corpus.read(span), before, after)
    losses = losses.copy()
    losses[number // rounds] += trainer.take_loss()
    changes = model_rows.changes(pulled, inputs, contexts)
    return model_rows.cut(changes, walks.ends), losses


def _merge(
    shard: _Shard, asked: list[Array], inbox: list[tuple[Compact, Array]]
) -> tuple[_Shard, list[Array]]:
    """The shard with the changes applied, and the rows that are wanted next."""
    rows, wanted = np.concatenate(asked), [rows for _, rows in inbox]
    model_rows.merge(shard.rows, rows, Compact.concatenate([changes for changes, _ in inbox]))
    shard.seen[rows] = True
    return shard, wanted


def _vectors(shard: _Shard) -> Array:
    return shard.rows.values[:, 0] * (shard.rows.scales[:, 0] * shard.seen)[:, None]
