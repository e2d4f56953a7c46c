"""Walks on a graph that is copied to every block, so that no walker has to travel."""

import numpy as np

from graphlab_spark.engine import Blocks, Engine, Size, spare_memory
from graphlab_spark.engine.protocol import T
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import starts
from graphlab_spark.walks import local
from graphlab_spark.walks.corpus import Sentences, WalkCorpus
from graphlab_spark.walks.steps import Adjacency, Bias, adjacency_of
from graphlab_spark.walks.walking import Walking

MEMORY_SHARE = 0.25  # of a worker's, for the copy or else for travelling walkers
_STEP_BYTES = 100  # One step of a travelling walker costs as much as copying so many bytes.
_SMALL_GRAPH = 16 << 20


class OwnWalks(WalkCorpus):
    """The walks that start in one block, in the order of their numbers."""

    def __init__(
        self, adjacency: Adjacency, bias: Bias, walking: Walking, bounds: Array, block: int
    ) -> None:
        super().__init__(adjacency, bias, walking)
        self.own = range(bounds[block], bounds[block + 1])

    def __len__(self) -> int:
        return len(self.own) * self.walking.walks

    def part(self, walks: range) -> Sentences:
        rounds, rows = np.divmod(np.arange(walks.start, walks.stop), max(len(self.own), 1))
        numbers = rounds * self.nodes + self.own.start + rows
        seed, length = self.walking.walk_seed, self.walking.length
        return Sentences.of(local.paths(self.adjacency, self.bias, seed, numbers, length))


def size_of(graph: BlockGraph) -> Size:
    """As the planner would give it, so that a run and its plan make the same choices."""
    return Size(
        graph.node_count,
        graph.arc_count,
        graph.facts["weighted"],
        graph.directed,
        blocks=graph.engine.blocks,
        budget=graph.engine.memory,
        largest_degree=graph.arc_count if len(graph.links.hubs) else 0,
    )


def graph_bytes(size: Size, node_bytes: float) -> float:
    """`node_bytes` is for what else is copied with each node."""
    return size.arcs * (4 + 12 * size.weighted) + size.nodes * (8 + 8 * size.weighted + node_bytes)


def copies_graph(walking: Walking, size: Size, node_bytes: float) -> bool:
    """Whether the whole graph fits a worker, and copying it costs less than travelling would."""
    steps = size.nodes * walking.walks * walking.length / size.blocks
    room = min(MEMORY_SHARE * spare_memory(size.budget), max(_STEP_BYTES * steps, _SMALL_GRAPH))
    return size.blocks == 1 or graph_bytes(size, node_bytes) <= room


def to_all(engine: Engine, values: Blocks[T]) -> Blocks[list[T]]:
    """Give each block the values of all blocks."""
    return engine.exchange(_repeated, values, engine.blocks)


def whole_graph(parts: list[Adjacency], hubs: Array) -> Adjacency:
    if len(parts) == 1:
        return parts[0]
    if len(hubs):
        return _with_hubs_joined(parts, hubs)
    indptrs, *others = zip(*parts, strict=True)
    indptr = starts(np.concatenate([np.diff(part) for part in indptrs]))
    return Adjacency(indptr, *map(np.concatenate, others))


def _with_hubs_joined(parts: list[Adjacency], hubs: Array) -> Adjacency:
    """A hub's mirror rows, in the order of the blocks, are its whole row."""
    counts = np.concatenate([np.diff(part.indptr[: -len(hubs)]) for part in parts])
    mirrors = [part.indptr[-len(hubs) - 1 :] for part in parts]
    counts[hubs] = np.diff(mirrors).sum(axis=0)
    indptr, spans, first = starts(counts), [], 0
    for part in parts:
        nodes, done = len(part.indptr) - 1 - len(hubs), 0
        for hub in range(*np.searchsorted(hubs, [first, first + nodes])):
            stop = part.indptr[hubs[hub] - first]
            spans.append((part, done, stop))
            spans += [(p, at[hub], at[hub + 1]) for p, at in zip(parts, mirrors, strict=True)]
            done = stop
        spans.append((part, done, part.indptr[nodes]))
        first += nodes
    targets = np.concatenate([part.targets[start:stop] for part, start, stop in spans])
    weights = np.concatenate([part.weights[start:stop] for part, start, stop in spans])
    whole = Csr(indptr, targets.view(np.int32), weights, [slice(None)], np.array([0, first]))
    return adjacency_of(whole, np.empty(0))


def _repeated(value: T, blocks: int) -> list[T]:
    return [value] * blocks
