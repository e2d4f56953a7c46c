"""Belief propagation with messages kept as logarithms.

An edge of weight 500 raises the potential to the power 500, which no float can hold. This is
several times slower than the usual messages, and is used only for such weights.
"""

from dataclasses import dataclass

import numpy as np

from graphlab_spark.classification.bp.model import Model, State
from graphlab_spark.classification.bp.network import ArcLayout
from graphlab_spark.classification.bp.sum_product import LOG_ZERO
from graphlab_spark.engine import Blocks
from graphlab_spark.kernels import Array, inline, kernel, over_rows
from graphlab_spark.kernels.arrays import joined

_WIDEST = 15  # The logarithm of the largest ratio within a potential that floats handle well.


def needs_logarithms(potential: Array, lightest: float, heaviest: float) -> bool:
    span = np.ptp(np.log(potential[potential > 0]))
    return bool(heaviest * span > _WIDEST or heaviest > 1e6 or lightest < 1e-6)


@dataclass(frozen=True)
class LogModel(Model):
    """Like `SentModel`, in logarithms. A message's largest entry is 0, and an impossible one −∞."""

    unit: float  # An edge weighs this many times what the network says.

    def start(self) -> State:
        network = self.network
        return State(network.engine.map(ArcLayout.filled, network.layout, len(self.potential), 0.0))

    def log_beliefs(self, state: State) -> Blocks[Array]:
        network = self.network
        return network.engine.map(_beliefs, network.layout, state.messages, self.log_priors)

    def advance(self, state: State, damping: float) -> State:
        engine, layout = self.network.engine, self.network.layout
        with np.errstate(divide="ignore"):
            table = np.log(self.potential / self.potential.max()) * self.unit
        arrived = engine.exchange(_send, layout, state.messages, self.log_priors, table)
        return State(engine.map(_receive, arrived, state.messages, damping))

    def change(self, before: State, after: State) -> Blocks[float]:
        return self.network.engine.map(_largest_change, before.messages, after.messages)


def _beliefs(layout: ArcLayout, inbox: Array, log_priors: Array) -> Array:
    logs = np.empty(log_priors.shape)
    over_rows(_fill_beliefs, layout.indptr, layout.read_at, inbox, log_priors, logs)
    return logs


def _send(layout: ArcLayout, inbox: Array, log_priors: Array, table: Array) -> list[Array]:
    outbox = np.empty_like(inbox)
    arcs = layout.outward, layout.inward, layout.read_at, layout.sent_at
    over_rows(_fill_outbox, layout.indptr, *arcs, inbox, log_priors, table, outbox)
    return np.split(outbox, layout.cuts)


def _receive(slices: list[Array], before: Array, damping: float) -> Array:
    return (1 - damping) * joined(slices) + damping * before if damping else joined(slices)


def _largest_change(before: Array, after: Array) -> float:
    """Relative for large logarithms, whose last digits are rounding."""
    before, after = np.maximum(before, -1e300), np.maximum(after, -1e300)
    return float((np.abs(after - before) / (1 - np.minimum(before, after))).max(initial=0))


@inline
def _add_up(
    first: int, last: int, read_at: Array, inbox: Array, prior: Array, sums: Array, zeros: Array
) -> None:
    """Add up a node's log prior and messages. Zeros are counted, so that one can be taken out."""
    for c in range(len(sums)):
        zeros[c] = prior[c] == LOG_ZERO
        sums[c] = 0.0 if zeros[c] else prior[c]
    for e in range(first, last):
        at = read_at[e] if len(read_at) else e
        for c in range(len(sums)):
            if inbox[at, c] == -np.inf:
                zeros[c] += 1
            else:
                sums[c] += inbox[at, c]


@kernel
def _fill_beliefs(
    start: int, stop: int, indptr: Array, read_at: Array, inbox: Array, priors: Array, logs: Array
) -> None:
    k = inbox.shape[1]
    sums, zeros = np.empty(k), np.empty(k, np.int64)
    for i in range(start, stop):
        _add_up(indptr[i], indptr[i + 1], read_at, inbox, priors[i], sums, zeros)
        top = -np.inf
        for c in range(k):
            top = top if zeros[c] else max(top, sums[c])
        for c in range(k):
            logs[i, c] = LOG_ZERO if zeros[c] else sums[c] - top


@kernel
def _fill_outbox(
    start: int,
    stop: int,
    indptr: Array,
    outward: Array,
    inward: Array,
    read_at: Array,
    sent_at: Array,
    inbox: Array,
    priors: Array,
    table: Array,
    outbox: Array,
) -> None:
    k = inbox.shape[1]
    sums, zeros, cavity, terms = np.empty(k), np.empty(k, np.int64), np.empty(k), np.empty(k)
    for i in range(start, stop):
        _add_up(indptr[i], indptr[i + 1], read_at, inbox, priors[i], sums, zeros)
        for e in range(indptr[i], indptr[i + 1]):
            at, to = read_at[e] if len(read_at) else e, sent_at[e]
            for c in range(k):
                is_zero = inbox[at, c] == -np.inf
                rest = sums[c] if is_zero else sums[c] - inbox[at, c]
                cavity[c] = -np.inf if zeros[c] > is_zero else rest
            forth, back, top = outward[e], inward[e] if len(inward) else 0.0, -np.inf
            for j in range(k):
                for c in range(k):
                    terms[c] = cavity[c] + (forth * table[c, j] if forth else 0.0)
                    terms[c] += back * table[j, c] if back else 0.0
                outbox[to, j] = _log_of_sum(terms)
                top = max(top, outbox[to, j])
            for j in range(k if top > -np.inf else 0):
                outbox[to, j] -= top


@inline
def _log_of_sum(logs: Array) -> float:
    top, total = -np.inf, 0.0
    for value in logs:
        top = max(top, value)
    for value in logs:
        if value > top - 37:  # Smaller terms change no digit.
            total += 1.0 if value == top else np.exp(value - top)
    return top + np.log(total) if total > 1 else top
