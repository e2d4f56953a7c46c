"""Copies the whole graph to every block, so that each can walk as in `local`."""

from itertools import repeat

import numpy as np

from graphlab_spark.engine import Blocks, Engine, Size, spare_memory
from graphlab_spark.engine.protocol import T
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import starts
from graphlab_spark.walks.steps import Adjacency, adjacency_of
from graphlab_spark.walks.walking import Walking

MEMORY_SHARE = 0.25  # of a worker's, for the copy or else for travelling walkers
_STEP_BYTES = 100  # One step of a travelling walker costs as much as copying so many bytes.
_SMALL_GRAPH = 16 << 20


def graph_bytes(size: Size, node_bytes: float) -> float:
    """The size of a copy. `node_bytes` is for what else is copied with each node."""
    return size.arcs * (4 + 12 * size.weighted) + size.nodes * (8 + 8 * size.weighted + node_bytes)


def copies_graph(walking: Walking, size: Size, node_bytes: float = 0) -> bool:
    """Whether the whole graph fits a worker, and copying it costs less than travelling would."""
    steps = size.nodes * walking.walks * walking.length / size.blocks
    room = min(MEMORY_SHARE * spare_memory(size.budget), max(_STEP_BYTES * steps, _SMALL_GRAPH))
    return size.blocks == 1 or graph_bytes(size, node_bytes) <= room


def to_all(engine: Engine, values: Blocks[T]) -> Blocks[list[T]]:
    """Give each block the values of all blocks."""
    return engine.exchange(repeat, values, engine.blocks)


def whole_graph(blocks: list[Adjacency], hubs: Array) -> Adjacency:
    if len(blocks) == 1:
        return blocks[0]
    if len(hubs):
        return _with_hubs_joined(blocks, hubs)
    indptrs, *others = zip(*blocks, strict=True)
    indptr = starts(np.concatenate([np.diff(one) for one in indptrs]))
    return Adjacency(indptr, *map(np.concatenate, others))


def _with_hubs_joined(blocks: list[Adjacency], hubs: Array) -> Adjacency:
    """A hub's mirror rows, in the order of the blocks, are its whole row."""
    counts = np.concatenate([np.diff(one.indptr[: -len(hubs)]) for one in blocks])
    mirrors = [one.indptr[-len(hubs) - 1 :] for one in blocks]
    counts[hubs] = np.diff(mirrors).sum(axis=0)
    indptr, spans, first = starts(counts), [], 0
    for one in blocks:
        nodes, done = len(one.indptr) - 1 - len(hubs), 0
        for hub in range(*np.searchsorted(hubs, [first, first + nodes])):
            stop = one.indptr[hubs[hub] - first]
            spans.append((one, done, stop))
            spans += [(p, at[hub], at[hub + 1]) for p, at in zip(blocks, mirrors, strict=True)]
            done = stop
        spans.append((one, done, one.indptr[nodes]))
        first += nodes
    targets = np.concatenate([one.targets[start:stop] for one, start, stop in spans])
    weights = np.concatenate([one.weights[start:stop] for one, start, stop in spans])
    whole = Csr(indptr, targets.view(np.int32), weights, [slice(None)], np.array([0, first]))
    return adjacency_of(whole, np.empty(0))
