"""A graph's walks, in as many batches as memory asks for."""

from collections.abc import Iterator

from graphlab_spark.engine import Array, Blocks, Footprint, Size
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.walks import travelling
from graphlab_spark.walks.corpus import Corpus, Sentences, StoredCorpus, WalkCorpus, stored
from graphlab_spark.walks.steps import roads_of
from graphlab_spark.walks.walking import Walking

_LARGEST_BATCH = 2 << 30
_MEMORY_SHARE = 0.25


def walking_footprint(walking: Walking, size: Size, token_bytes: float) -> Footprint:
    """One task makes walks as they are used. Blocks hold at least a walk for each node."""
    own = Footprint(per_arc=8 * size.weighted, per_node=8)
    if size.blocks == 1:
        return own
    walker = _walker_bytes(walking, token_bytes)
    walkers = _rounds_per_batch(walking, size.nodes, size.blocks, size.budget, walker)
    sent = 4 * (travelling.STEPS_PER_LEG + 3)
    return own + Footprint(per_arc=5, per_node=walker * walkers, shuffled_per_node=sent * walkers)


def batch_rounds(graph: BlockGraph, walking: Walking, token_bytes: float) -> list[range]:
    engine = graph.engine
    if engine.blocks == 1 or graph.walks:
        return [range(walking.walks)]
    size = _rounds_per_batch(
        walking, graph.node_count, engine.blocks, engine.memory, _walker_bytes(walking, token_bytes)
    )
    return [
        range(first, min(first + size, walking.walks)) for first in range(0, walking.walks, size)
    ]


def corpus_batches(
    graph: BlockGraph, walking: Walking, token_bytes: float
) -> Iterator[Blocks[Corpus]]:
    """`token_bytes` is what the reader will spend on each step of a batch."""
    engine, links, bias = graph.engine, graph.links, walking.bias(graph.directed)
    if graph.walks:
        yield engine.map(stored, graph.walks, graph.node_count)
        return
    roads = engine.map(roads_of, links.rows, links.columns)
    if engine.blocks == 1:
        yield engine.map(WalkCorpus, roads, bias, walking)
        return
    engine.save()
    for rounds in batch_rounds(graph, walking, token_bytes):
        trip = travelling.Trip(bias, walking.walk_seed, graph.node_count, rounds)
        yield engine.map(
            _as_corpus,
            travelling.paths(engine, roads, links.bounds, trip, walking.length),
            graph.node_count,
        )


def token_count(graph: BlockGraph, walking: Walking) -> int:
    """Dead ends may make it fewer."""
    return graph.facts.get("tokens") or graph.node_count * walking.walks * walking.length


def _walker_bytes(walking: Walking, token_bytes: float) -> float:
    away = walking.bias(False).away
    return max(walking.length * (8 + token_bytes), 300 + 24 * min(max(away, 1 / away), 200))


def _rounds_per_batch(
    walking: Walking, nodes: int, blocks: int, budget: int, walker_bytes: float
) -> int:
    room = min(_MEMORY_SHARE * budget, _LARGEST_BATCH) * blocks / walker_bytes
    # A walker's number within its batch has 32 bits.
    return max(min(int(min(room, 2**32 - 1) / max(nodes, 1)), walking.walks), 1)


def _as_corpus(paths: Array, nodes: int) -> StoredCorpus:
    return StoredCorpus(Sentences.of(paths), nodes)
