"""A graph as belief propagation sees it: every edge carries a message in both directions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from graphlab_spark.engine import Blocks
from graphlab_spark.graph.assembly import both_ways, entries_of, holders
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import NO_WEIGHTS, Csr
from graphlab_spark.kernels import Array, kernel
from graphlab_spark.kernels.arrays import inverse, starts


@dataclass(frozen=True)
class ArcLayout:
    """Where a block finds the message that came in along each arc, and puts the one to send.

    A block's outbox is ordered by receiver, then sender. Its inbox is the outboxes' slices for it.
    """

    indptr: Array
    outward: Array  # the weight from the row's node to the other; empty when all are 1
    inward: Array  # and back; empty in an undirected graph
    sent_at: Array  # each arc's place in the outbox
    read_at: Array  # and in the inbox; empty with one block, whose inbox is in the arcs' order
    cuts: Array  # where the outbox is cut into a slice for each block

    def filled(self, classes: int, value: Any) -> Array:
        """An inbox in which all messages are the same. It has the type of `value`."""
        return np.full((len(self.sent_at), classes), value)


class Network:
    """A matrix with an arc each way for every edge, and the weights and degrees of both ways."""

    def __init__(self, graph: BlockGraph) -> None:
        engine = self.engine = graph.engine
        self.links = graph.links
        self.inward: Any = NO_WEIGHTS  # of each arc, the weight of its reverse
        in_degrees: Any = 0
        if graph.directed:
            back = both_ways(graph.links, 0, 1)
            self.inward, in_degrees = engine.map(getattr, back.parts, "weights"), back.sums()
            del back
            self.links = both_ways(graph.links, 1, 0)
        self.degrees = engine.map(_degrees, self.links.parts, self.links.sums(), in_degrees)

    @cached_property
    def layout(self) -> Blocks[ArcLayout]:
        engine, links = self.engine, self.links
        if not len(links.hubs):
            return engine.map(_layout, links.rows, self.inward)
        place = links.columns, links.bounds, engine.numbers()
        return engine.map(_split_layout, links.rows, self.inward, *place)


def _degrees(part: Csr, out_degrees: Array, in_degrees: Array | float) -> Array:
    """The rows that mirror split hubs have none, so that a hub counts once."""
    degrees = np.zeros((len(part), 2), np.float32)
    degrees[: len(out_degrees), 0], degrees[: len(out_degrees), 1] = out_degrees, in_degrees
    return degrees


def _layout(csr: Csr, inward: Array) -> ArcLayout:
    ends = starts(np.bincount(csr.indices, minlength=csr.sources[-1]))
    cuts, read_at = ends[csr.sources[1:-1]], np.empty(0, np.int64)
    if len(cuts):
        blocks = np.searchsorted(csr.sources, csr.indices, "right").astype(np.int32) - 1
        read_at = _places(blocks, starts(np.bincount(blocks))).astype(np.int64)
    return ArcLayout(csr.indptr, csr.weights, inward, _places(csr.indices, ends), read_at, cuts)


def _split_layout(rows: Any, inward: Array, columns: Array, bounds: Array, block: int) -> ArcLayout:
    """An arc trades messages with the block that holds its reverse. Both order them by receiver."""
    entries = entries_of(rows, columns, bounds, block)
    ours, theirs = entries.rows, entries.columns
    partners = holders(theirs, ours, bounds, rows.hubs)
    sent_at = inverse(np.lexsort((ours, theirs, partners)))
    read_at = inverse(np.lexsort((entries.pairs, partners))).astype(np.int64)
    cuts = starts(np.bincount(partners, minlength=len(bounds) - 1))[1:-1]
    return ArcLayout(rows.part.indptr, rows.part.weights, inward, sent_at, read_at, cuts)


@kernel
def _places(indices: Array, ends: Array) -> Array:
    """A counting sort: each element's place, where `ends` says where each value starts."""
    places = np.empty(len(indices), np.uint32)
    for e in range(len(indices)):
        places[e] = ends[indices[e]]
        ends[indices[e]] += 1
    return places
