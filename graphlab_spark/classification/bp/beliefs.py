"""The rounds of loopy belief propagation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from graphlab_spark.classification.bp import messages
from graphlab_spark.classification.bp.messages import ArcLayout
from graphlab_spark.classification.bp.sum_product import NEVER, beliefs_of
from graphlab_spark.classification.shared.problem import Known
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.assembly import both_ways
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import NO_WEIGHTS, Csr
from graphlab_spark.kernels import Array, kernel, over_rows
from graphlab_spark.linalg.tall import inner


@dataclass(frozen=True)
class State:
    inbox: Any  # the messages of the arcs
    field: Any = None  # 2 × classes: the mean belief at the far end of absent edges, out and in


class Network:
    """A graph as messages travel on it: both ways along every edge."""

    def __init__(self, graph: BlockGraph) -> None:
        engine = self.engine = graph.engine
        self.links = graph.links
        self.inward: Any = NO_WEIGHTS  # of each arc, the weight of its reverse
        if graph.directed:
            self.inward = engine.map(getattr, both_ways(graph.links, 0, 1).rows, "weights")
            self.links = both_ways(graph.links, 1, 0)
        self.degrees = engine.map(_degrees, self.links.rows, self.inward)

    @cached_property
    def layout(self) -> Blocks[ArcLayout]:
        return self.engine.map(ArcLayout.of, self.links.rows, self.inward)


@dataclass(frozen=True)
class Model:
    network: Network
    log_priors: Blocks[Array]
    potential: Array
    # Whether absent edges count, through their mean field (Decelle et al., 2011).
    has_field: bool

    def start(self) -> State:
        engine, network = self.network.engine, self.network
        inbox = engine.map(messages.flat_messages, network.layout, len(self.potential))
        return State(inbox, None)

    def log_beliefs(self, state: State) -> Blocks[Array]:
        network = self.network
        args = network.layout, state.inbox, self.log_priors, network.degrees
        return network.engine.map(messages.log_beliefs, *args, self._absent(state.field))

    def change(self, before: State, after: State) -> Blocks[float]:
        return self.network.engine.map(messages.largest_change, before.inbox, after.inbox)

    def after(self, rounds: int) -> Blocks[Array]:
        """The log beliefs after so many damped rounds."""
        state = self.start()
        for _ in range(rounds):
            state = self.advance(state, damping=0.25)
        return self.log_beliefs(state)

    def advance(self, state: State, damping: float) -> State:
        engine, network = self.network.engine, self.network
        logs = self.log_beliefs(state)
        arrived = engine.exchange(messages.send, network.layout, state.inbox, logs, self.potential)
        before = state.inbox if damping else None
        after = State(engine.map(messages.receive, arrived, before, damping))
        if not self.has_field:
            return after
        return replace(after, field=self._field(engine.map(beliefs_of, logs), state, damping))

    def _field(self, beliefs: Blocks[Array], state: State, damping: float) -> Blocks[Array]:
        """The field must lag as the messages do, or the two oscillate."""
        engine = self.network.engine
        masses = engine.share(engine.map(_mass_at_ends, beliefs, self.network.degrees))
        return engine.map(_next_field, masses, state.field, damping)

    def _absent(self, field: Blocks[Array] | None) -> Blocks[Array]:
        return self.network.engine.map(_absent, self.potential, field)


def log_priors(known: Known, priors: Array) -> Array:
    """`priors` has a row for every node, or one for all. A label overrules it."""
    table = np.array(np.broadcast_to(priors, (known.size, known.targets.shape[1])), np.float32)
    table[known.rows] = known.targets
    return np.log(table, out=np.full_like(table, NEVER), where=table > 0)


def softmax(logs: Array) -> Array:
    out = np.empty(logs.shape, np.float32)
    over_rows(_softmax, np.arange(len(logs) + 1) * logs.shape[1], logs, out)
    return out


@kernel
def _softmax(start: int, stop: int, _: Array, logs: Array, out: Array) -> None:
    for i in range(start, stop):
        top, total = logs[i, 0], np.float32(0)
        for c in range(logs.shape[1]):
            top = max(top, logs[i, c])
        for c in range(logs.shape[1]):
            out[i, c] = np.exp(np.float32(logs[i, c] - top))
            total += out[i, c]
        for c in range(logs.shape[1]):
            out[i, c] /= total


def _degrees(csr: Csr, inward: Array) -> Array:
    incoming = csr.with_weights(inward).sums() if len(inward) else np.zeros(len(csr), np.float32)
    return np.stack([csr.sums(), incoming], axis=1)


def _absent(potential: Array, field: Array | None) -> Array:
    absent = np.zeros((2, len(potential)))
    if field is not None:
        at_sources, at_targets = field if field[1].any() else (field[0], field[0])
        absent[:] = potential @ at_targets, at_sources @ potential
    return absent


def _mass_at_ends(beliefs: Array, degrees: Array) -> Array:
    return inner(degrees[: len(beliefs)], beliefs)


def _next_field(masses: Array, before: Array | None, damping: float) -> Array:
    field = masses / masses[0].sum()
    return field if before is None else field + damping * (before - field)
