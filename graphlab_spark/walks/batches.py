"""Picks the way to walk, and gives each block the walks that start at its nodes.

Travelling walkers take memory, so they go in *batches*. Each batch has some of the `--walks`
*repeats*, and each repeat has one walk from every node. The other ways need only one batch.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import spans
from graphlab_spark.kernels.arrays import joined
from graphlab_spark.walks import copying, split_rows, travelling
from graphlab_spark.walks.corpus import Corpus, FlatWalks, LazyCorpus, StoredCorpus, given_corpus
from graphlab_spark.walks.steps import adjacency_of
from graphlab_spark.walks.walking import Walking

_LARGEST_BATCH = 2 << 30


def walking_footprint(
    walking: Walking, size: Size, token_bytes: float = 0, node_bytes: float = 0
) -> Footprint:
    """The memory and time that `corpus_batches` needs with these arguments."""
    seconds = 4e-8 * size.nodes * walking.walks * walking.length
    own = Footprint(per_arc=8 * size.weighted * (1 + size.has_hubs), per_node=8, seconds=seconds)
    if size.blocks == 1:
        return own
    if copying.copies_graph(walking, size, node_bytes):
        whole = copying.graph_bytes(size, node_bytes)
        arriving = own + Footprint(per_arc=4, sent=whole)
        return arriving.or_later(Footprint(fixed=whole))
    walker = _walker_bytes(walking, size, token_bytes)
    walkers = _repeats_per_batch(walking, size, walker)
    sent = 4 * (travelling.STEPS_PER_LEG + 3)
    return own + Footprint(per_arc=4, per_node=walker * walkers, shuffled_per_node=sent * walkers)


def corpus_batches(
    graph: BlockGraph, walking: Walking, token_bytes: float = 0, node_bytes: float = 0
) -> Iterator[Blocks[Corpus]]:
    """Each block's walks, or its share of a user's corpus, a batch at a time.

    `token_bytes` is what the reader will spend on each step of a batch of travelling walkers, and
    `node_bytes` what it will spend on each node of a copied graph.
    """
    engine, links, bias = graph.engine, graph.links, walking.bias(graph.directed)
    if graph.walks:
        yield given_corpus(engine, graph.walks, graph.node_count)
        return
    adjacency = engine.map(adjacency_of, links.parts, links.columns)
    if copying.copies_graph(walking, graph.size, node_bytes):
        adjacency = engine.map(copying.whole_graph, copying.to_all(engine, adjacency), links.hubs)
        yield engine.map(LazyCorpus, adjacency, bias, walking, links.bounds, engine.numbers())
        return
    take_step = travelling.stepper(engine, adjacency, links.bounds)
    if len(links.hubs):
        take_step = split_rows.stepper(links, adjacency, graph.facts["weighted"])
    engine.flush()
    for repeats in _batches(graph.size, walking, token_bytes):
        yield travelling.walk_batch(graph, walking, repeats, take_step)


def walks_by_round(
    graph: BlockGraph, walking: Walking, rounds: int, passes: int
) -> Iterator[Blocks[FlatWalks]]:
    """Each block's walks, cut into an equal share for each of the `rounds` of every pass.

    The shares are the same whether the graph is copied or the walkers travel.
    """
    engine, shares = graph.engine, list(pairwise(np.linspace(0, 1, rounds + 1).tolist()))
    if graph.walks or copying.copies_graph(walking, graph.size):
        (corpus,) = corpus_batches(graph, walking)
        for span in shares * passes:
            yield engine.map(_read_share, corpus, span)
        return
    nodes = engine.map(len, graph.keys)
    for _ in range(passes):
        batches = corpus_batches(graph, walking)
        repeats, walked = iter(_batches(graph.size, walking)), 0
        waiting = engine.map(FlatWalks, np.empty(0, np.uint32), np.zeros(1, np.int64))
        for span in shares:
            while walked < walking.walks * span[1]:
                waiting, walked = engine.map(_append, waiting, next(batches)), next(repeats).stop
            cut = engine.map(_take_share, waiting, nodes, walking.walks, span)
            share, waiting = engine.split(cut, 2)
            del cut
            yield share


def token_count(graph: BlockGraph, walking: Walking) -> int:
    """How many nodes all walks visit together, or more than that if there are dead ends."""
    return graph.facts.get("tokens") or graph.node_count * walking.walks * walking.length


def _batches(size: Size, walking: Walking, token_bytes: float = 0) -> list[range]:
    """The repeats in each batch."""
    count = _repeats_per_batch(walking, size, _walker_bytes(walking, size, token_bytes))
    return [range(walking.walks)[span] for span in spans(walking.walks, count)]


def _walker_bytes(walking: Walking, size: Size, token_bytes: float) -> float:
    away = walking.bias(False).away
    trials = max(away, 1 / away)
    # At a split hub, each trial is a question to another block.
    stepping = 400 + 100 * trials if size.has_hubs else 300 + 24 * min(trials, 200)
    return max(walking.length * (8 + token_bytes), stepping)


def _repeats_per_batch(walking: Walking, size: Size, walker_bytes: float) -> int:
    room = min(copying.MEMORY_SHARE * size.budget, _LARGEST_BATCH) * size.blocks / walker_bytes
    # A walker's number within its batch has 32 bits.
    return max(min(int(min(room, 2**32 - 1) / max(size.nodes, 1)), walking.walks), 1)


def _share_of(count: int, span: tuple[float, float]) -> range:
    return range(int(count * span[0]), int(count * span[1]))


def _read_share(corpus: Corpus, span: tuple[float, float]) -> FlatWalks:
    if isinstance(corpus, StoredCorpus):  # A user's walks may be of any lengths.
        offsets = corpus.walks.offsets
        tokens = _share_of(offsets[-1], span)
        return corpus.read(range(*np.searchsorted(offsets, [tokens.start, tokens.stop])))
    return corpus.read(_share_of(len(corpus), span))


def _append(waiting: FlatWalks, batch: StoredCorpus) -> FlatWalks:
    more = batch.walks
    offsets = np.append(waiting.offsets, waiting.offsets[-1] + more.offsets[1:])
    return FlatWalks(joined([waiting.tokens, more.tokens]), offsets)


def _take_share(
    waiting: FlatWalks, nodes: int, walks: int, span: tuple[float, float]
) -> tuple[FlatWalks, FlatWalks]:
    corpus, size = StoredCorpus(waiting, nodes), len(_share_of(nodes * walks, span))
    return corpus.read(range(size)), corpus.read(range(size, len(waiting)))
