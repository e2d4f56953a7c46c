"""A graph's walks, shared out among the blocks, in as many batches as memory asks for."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import grouped, joined, starts
from graphlab_spark.walks import copying, split_rows, travelling
from graphlab_spark.walks.corpus import Corpus, Sentences, StoredCorpus, stored, walk_hashes
from graphlab_spark.walks.steps import adjacency_of
from graphlab_spark.walks.walking import Walking

_LARGEST_BATCH = 2 << 30


def walking_footprint(
    walking: Walking, size: Size, token_bytes: float, node_bytes: float = 0
) -> Footprint:
    """With the whole graph, walks are made as they are used. Otherwise a block holds at least a
    walk for each of its nodes."""
    seconds = 4e-8 * size.nodes * walking.walks * walking.length
    own = Footprint(per_arc=8 * size.weighted * (1 + size.has_hubs), per_node=8, seconds=seconds)
    if size.blocks == 1:
        return own
    if copying.copies_graph(walking, size, node_bytes):
        whole = copying.graph_bytes(size, node_bytes)
        arriving = own + Footprint(per_arc=4, sent=whole)
        return arriving.or_later(Footprint(fixed=whole))
    walker = _walker_bytes(walking, size, token_bytes)
    walkers = _rounds_per_batch(walking, size, walker)
    sent = 4 * (travelling.STEPS_PER_LEG + 3)
    return own + Footprint(per_arc=4, per_node=walker * walkers, shuffled_per_node=sent * walkers)


def corpus_batches(
    graph: BlockGraph, walking: Walking, token_bytes: float, node_bytes: float = 0
) -> Iterator[Blocks[Corpus]]:
    """A block gets the walks that start at its nodes, or its share of a user's corpus.

    `token_bytes` is what the reader will spend on each step of a batch of travelling walkers, and
    `node_bytes` what it will spend on each node of a copied graph.
    """
    engine, links, bias = graph.engine, graph.links, walking.bias(graph.directed)
    if graph.walks:
        yield engine.map(stored, _dealt(graph, graph.walks), graph.node_count)
        return
    adjacency = engine.map(adjacency_of, links.parts, links.columns)
    if copying.copies_graph(walking, copying.size_of(graph), node_bytes):
        adjacency = engine.map(copying.whole_graph, copying.to_all(engine, adjacency), links.hubs)
        yield engine.map(copying.OwnWalks, adjacency, bias, walking, links.bounds, engine.numbers())
        return
    take_step = travelling.stepper(engine, adjacency, links.bounds)
    if len(links.hubs):
        take_step = split_rows.stepper(links, adjacency, graph.facts["weighted"])
    engine.save()
    for rounds in _batch_rounds(graph, walking, token_bytes):
        batch = travelling.WalkBatch(bias, walking.walk_seed, graph.node_count, rounds)
        yield engine.map(
            _as_corpus,
            travelling.paths(engine, take_step, links.bounds, batch, walking.length),
            graph.node_count,
        )


def corpus_parts(
    graph: BlockGraph, walking: Walking, cuts: Array, passes: int
) -> Iterator[Blocks[Sentences]]:
    """Each block's walks, cut at the shares `cuts`, which go from 0 to 1, and so many times over.

    The parts are the same whether the graph is copied or the walkers travel.
    """
    engine, spans = graph.engine, list(pairwise(cuts.tolist()))
    if graph.walks or copying.copies_graph(walking, copying.size_of(graph), 0):
        (corpus,) = corpus_batches(graph, walking, 0)
        for span in spans * passes:
            yield engine.map(_part, corpus, span)
        return
    nodes = engine.map(len, graph.keys)
    for _ in range(passes):
        batches = corpus_batches(graph, walking, 0)
        rounds, walked = iter(_batch_rounds(graph, walking, 0)), 0
        waiting = engine.map(Sentences, np.empty(0, np.uint32), np.zeros(1, np.int64))
        for span in spans:
            while walked < walking.walks * span[1]:
                waiting, walked = engine.map(_append, waiting, next(batches)), next(rounds).stop
            cut = engine.map(_take_part, waiting, nodes, walking.walks, span)
            part, waiting = engine.split(cut, 2)
            del cut
            yield part


def token_count(graph: BlockGraph, walking: Walking) -> int:
    """Dead ends may make it fewer."""
    return graph.facts.get("tokens") or graph.node_count * walking.walks * walking.length


def _batch_rounds(graph: BlockGraph, walking: Walking, token_bytes: float) -> list[range]:
    whole = copying.size_of(graph)
    size = _rounds_per_batch(walking, whole, _walker_bytes(walking, whole, token_bytes))
    return [
        range(first, min(first + size, walking.walks)) for first in range(0, walking.walks, size)
    ]


def _walker_bytes(walking: Walking, size: Size, token_bytes: float) -> float:
    away = walking.bias(False).away
    trials = max(away, 1 / away)
    # At a split hub, each trial is a question to another block.
    stepping = 400 + 100 * trials if size.has_hubs else 300 + 24 * min(trials, 200)
    return max(walking.length * (8 + token_bytes), stepping)


def _rounds_per_batch(walking: Walking, size: Size, walker_bytes: float) -> int:
    room = min(copying.MEMORY_SHARE * size.budget, _LARGEST_BATCH) * size.blocks / walker_bytes
    # A walker's number within its batch has 32 bits.
    return max(min(int(min(room, 2**32 - 1) / max(size.nodes, 1)), walking.walks), 1)


def _as_corpus(paths: Array, nodes: int) -> StoredCorpus:
    return StoredCorpus(Sentences.of(paths), nodes)


def _dealt(graph: BlockGraph, walks: Blocks[tuple[Array, Array]]) -> Blocks[tuple[Array, Array]]:
    """A user's walks, spread evenly, and in blocks that the table's partitions do not change."""
    engine = graph.engine
    if engine.blocks == 1:
        return walks
    return engine.map(_received, engine.exchange(_by_hash, walks, engine.blocks))


def _by_hash(walks: tuple[Array, Array], blocks: int) -> list[tuple[Array, Array]]:
    tokens, lengths = walks[0], np.diff(walks[1])
    to = (walk_hashes(Sentences(*walks)) % np.uint64(blocks)).astype(np.uint16)
    steps = grouped(np.repeat(to, lengths), blocks, tokens)
    return list(zip(steps, grouped(to, blocks, lengths), strict=True))


def _received(inbox: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    tokens, lengths = map(np.concatenate, zip(*inbox, strict=True))
    return tokens, starts(lengths)


def _share_of(count: int, span: tuple[float, float]) -> range:
    return range(int(count * span[0]), int(count * span[1]))


def _part(corpus: Corpus, span: tuple[float, float]) -> Sentences:
    if isinstance(corpus, StoredCorpus):  # A user's walks may be of any lengths.
        offsets = corpus.sentences.offsets
        tokens = _share_of(offsets[-1], span)
        return corpus.part(range(*np.searchsorted(offsets, [tokens.start, tokens.stop])))
    return corpus.part(_share_of(len(corpus), span))


def _append(waiting: Sentences, batch: StoredCorpus) -> Sentences:
    more = batch.sentences
    offsets = np.append(waiting.offsets, waiting.offsets[-1] + more.offsets[1:])
    return Sentences(joined([waiting.tokens, more.tokens]), offsets)


def _take_part(
    waiting: Sentences, nodes: int, walks: int, span: tuple[float, float]
) -> tuple[Sentences, Sentences]:
    corpus, size = StoredCorpus(waiting, nodes), len(_share_of(nodes * walks, span))
    return corpus.part(range(size)), corpus.part(range(size, len(waiting)))
