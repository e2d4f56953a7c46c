"""Belief propagation on a graph whose hubs are split among the blocks.

A mirror row is treated as a node whose prior is all that the rest of its hub knows. It then has
the hub's belief, and sends the hub's messages.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from graphlab_spark.classification.bp.beliefs import Model, Network, State
from graphlab_spark.classification.bp.log_messages import LogModel
from graphlab_spark.classification.bp.messages import ArcLayout
from graphlab_spark.classification.bp.sum_product import NEVER
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.assembly import both_ways, entries_of, holders
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.hubs import SplitMatrix, SplitRows, sums_before
from graphlab_spark.graph.matrix import NO_WEIGHTS
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import inverse, starts


def network_of(graph: BlockGraph) -> Network:
    return _SplitNetwork(graph) if len(graph.links.hubs) else Network(graph)


def over_hubs(model: Model) -> Model:
    """The same model, able to run on its network if that is split."""
    if not isinstance(model.network, _SplitNetwork):
        return model
    return _SplitModel(model.network, model.log_priors, model.potential, model.has_field, model)


class _SplitNetwork(Network):
    def __init__(self, graph: BlockGraph) -> None:
        engine = self.engine = graph.engine
        self.links = graph.links
        self.inward = NO_WEIGHTS
        incoming: Any = 0
        if graph.directed:
            back = both_ways(graph.links, 0, 1)
            self.inward, incoming = engine.map(getattr, back.parts, "weights"), back.sums()
            del back
            self.links = both_ways(graph.links, 1, 0)
        self.degrees = engine.map(_degrees, self.links.rows, incoming)

    @cached_property
    def layout(self) -> Blocks[ArcLayout]:
        place = self.links.columns, self.links.bounds, self.engine.numbers()
        return self.engine.map(_wiring, self.links.rows, self.inward, *place)


@dataclass(frozen=True)
class _SplitModel(Model):
    plain: Model

    def start(self) -> State:
        return self.plain.start()

    def change(self, before: State, after: State) -> Blocks[float]:
        return self.plain.change(before, after)

    def log_beliefs(self, state: State) -> Blocks[Array]:
        network = self.network
        return network.engine.map(
            _own, network.links.rows, self._on_parts(state).log_beliefs(state)
        )

    def advance(self, state: State, damping: float) -> State:
        return self._on_parts(state).advance(state, damping)

    def _on_parts(self, state: State) -> Model:
        engine, links = self.network.engine, self.network.links
        assert isinstance(links, SplitMatrix)
        priors = engine.map(_padded, links.rows, self.log_priors)
        logs = replace(self.plain, log_priors=priors).log_beliefs(state)
        given = links.rows, priors, logs, links.of_mirrors(logs), isinstance(self.plain, LogModel)
        priors, replies = engine.split(engine.map(_from_the_rest, *given), 2)
        priors = engine.map(_with_mirrors, priors, engine.exchange(list, replies))
        return replace(self.plain, log_priors=priors)


def _wiring(rows: Any, inward: Array, columns: Array, bounds: Array, block: int) -> ArcLayout:
    """An arc trades messages with the block that holds its reverse. Both order them by receiver."""
    entries = entries_of(rows, columns, bounds, block)
    ours, theirs = entries.rows, entries.columns
    partners = holders(theirs, ours, bounds, rows.hubs)
    sent_at = inverse(np.lexsort((ours, theirs, partners)))
    read_at = inverse(np.lexsort((entries.pairs, partners))).astype(np.int64)
    cuts = starts(np.bincount(partners, minlength=len(bounds) - 1))[1:-1]
    return ArcLayout(rows.part.indptr, rows.part.weights, inward, sent_at, read_at, cuts)


def _degrees(rows: SplitRows, incoming: Array | float) -> Array:
    """Mirror rows have none, so that a hub counts once."""
    degrees = np.zeros((len(rows.part), 2), np.float32)
    degrees[: len(rows), 0], degrees[: len(rows), 1] = rows.sums(), incoming
    return degrees


def _own(rows: SplitRows, logs: Array) -> Array:
    return logs[: len(rows)]


def _padded(rows: SplitRows, priors: Array) -> Array:
    return np.concatenate([priors, np.zeros((len(rows.hubs), priors.shape[1]))])


def _from_the_rest(
    rows: SplitRows, priors: Array, logs: Array, mirrors: list[Array], marks_zeros: bool
) -> tuple[Array, list[Array]]:
    """The priors of the block's own rows, and for each block those of its mirrors of our hubs.

    With `marks_zeros`, exactly NEVER means impossible, and anything else is a true logarithm.
    """

    def opened(values: Array) -> Array:
        return np.where(marks_zeros & (values == NEVER), -np.inf, values)

    def closed(values: Array) -> Array:
        return np.where(values == -np.inf, NEVER, values)

    terms = [opened(term) for term in (logs[rows.own_hubs], *mirrors)]
    # Taking a term out of the total again would lose the digits of the others.
    others = sums_before(terms) + sums_before(terms[::-1])[::-1]
    own = priors[: len(rows)].copy()
    own[rows.own_hubs] = closed(opened(own[rows.own_hubs]) + others[0])
    return own, list(closed(others[1:]))


def _with_mirrors(priors: Array, inbox: list[Array]) -> Array:
    return np.concatenate([priors, *inbox])
