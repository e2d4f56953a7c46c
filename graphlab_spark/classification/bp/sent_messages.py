"""Belief propagation that sends a message along each arc, from one block to another."""

import numpy as np

from graphlab_spark.classification.bp.model import Model, State
from graphlab_spark.classification.bp.network import ArcLayout
from graphlab_spark.classification.bp.sum_product import (
    LOG_ZERO,
    RUN,
    beliefs_of,
    divided,
    exponentiate,
    floored,
    multiply_run,
    scale_of,
    start_logs,
    tables_of,
    through_potential,
)
from graphlab_spark.engine import Blocks
from graphlab_spark.kernels import (
    Array,
    aligned_zeros,
    kernel,
    over_rows,
    over_spans,
    prefetch,
    uint64,
)
from graphlab_spark.kernels.arrays import joined
from graphlab_spark.kernels.lanes import load, load_first, store, store_first
from graphlab_spark.methods.propagation import largest_change

_TILE = 64
_WIDEST_WITHOUT_BLAS = 16  # classes
_VALUES_PER_CALL = 1 << 20


class SentModel(Model):
    """Each block keeps the messages that came in, and sends one out along each arc."""

    def start(self) -> State:
        classes, layout = len(self.potential), self.network.layout
        return State(
            self.network.engine.map(ArcLayout.filled, layout, classes, np.float32(1 / classes))
        )

    def advance(self, state: State, damping: float) -> State:
        engine, layout, logs = self.network.engine, self.network.layout, self.log_beliefs(state)
        arrived = engine.exchange(_outbox, layout, state.messages, logs, self.potential)
        inbox = engine.map(_inbox, arrived, state.messages if damping else None, damping)
        if not self.has_field:
            return State(inbox)
        return State(inbox, self._field(engine.map(beliefs_of, logs), state, damping))

    def log_beliefs(self, state: State) -> Blocks[Array]:
        network = self.network
        args = network.layout, state.messages, self.log_priors, network.degrees
        return network.engine.map(_log_beliefs, *args, self._absent(state.field))

    def change(self, before: State, after: State) -> Blocks[float]:
        return self.network.engine.map(largest_change, before.messages, after.messages)


def _log_beliefs(
    layout: ArcLayout, inbox: Array, log_priors: Array, degrees: Array, absent: Array
) -> Array:
    """log prior + Σ log of the incoming messages − degrees · absent, for degrees out and in."""
    logs = np.empty(log_priors.shape)
    over_rows(_multiply_in, layout.indptr, layout.read_at, inbox, log_priors, degrees, absent, logs)
    return logs


def _outbox(layout: ArcLayout, inbox: Array, logs: Array, potential: Array) -> list[Array]:
    """m(a→b)(j) = Σᵢ ψ(i,j) · belief of a (i) / m(b→a)(i), scaled to sum to 1."""
    tables, wide = tables_of(potential, len(layout.outward) > 0)
    outbox = aligned_zeros(*inbox.shape)
    arcs = (layout.outward, layout.inward, layout.read_at, layout.sent_at)
    over_rows(_send, layout.indptr, *arcs, inbox, logs, tables, outbox, wide)
    return np.split(outbox, layout.cuts)


def _inbox(slices: list[Array], before: Array | None, damping: float) -> Array:
    inbox = joined(slices)
    if before is not None:
        new, old = inbox.reshape(-1), before.reshape(-1)
        over_spans(lambda s: _damp(new[s], old[s], np.float32(damping)), len(new), _VALUES_PER_CALL)
    return inbox


@kernel
def _multiply_in(
    start: int,
    stop: int,
    indptr: Array,
    read_at: Array,
    inbox: Array,
    log_priors: Array,
    degrees: Array,
    absent: Array,
    logs: Array,
) -> None:
    parts = np.empty((3, 8), np.float32)
    start_logs(start, stop, log_priors, degrees, absent, logs)
    for i in range(start, stop):
        for first in range(indptr[i], indptr[i + 1], RUN):
            multiply_run(inbox, read_at, first, min(first + RUN, indptr[i + 1]), parts, logs, i)


@kernel
def _send(
    start: int,
    stop: int,
    indptr: Array,
    outward: Array,
    inward: Array,
    read_at: Array,
    sent_at: Array,
    inbox: Array,
    log_beliefs: Array,
    tables: Array,
    outbox: Array,
    wide: int | None,
) -> None:
    """For a tile of arcs at a time: find the cavities, multiply by the potential, and normalise."""
    k, width = inbox.shape[1], 8 if wide is None else wide
    cavities, messages = np.zeros((_TILE, width), np.float32), np.zeros((_TILE, width), np.float32)
    belief, logs = np.zeros((1, width), np.float32), np.zeros((1, k))
    row, has_zeros = start - 1, False
    for first in range(indptr[start], indptr[stop], _TILE):
        count = min(_TILE, indptr[stop] - first)
        for t in range(count):
            e = first + t
            prefetch(outbox, np.int64(sent_at[uint64(e)]) * k + k - 1)
            if e == indptr[row + 1]:
                while e == indptr[row + 1]:
                    row += 1
                has_zeros = False
                for c in range(k):
                    has_zeros |= log_beliefs[row, c] < LOG_ZERO / 2
                exponentiate(log_beliefs, row, belief, 0)
            at = read_at[uint64(e)] if len(read_at) else e
            # Dividing the other's message out cannot undo a zero, but logarithms can.
            undoes_zero = False
            for c in range(k if has_zeros else 0):
                undoes_zero |= inbox[at, c] == 0
            if undoes_zero:
                for c in range(k):
                    logs[0, c] = log_beliefs[row, c] - (
                        np.log(inbox[at, c]) if inbox[at, c] else LOG_ZERO
                    )
                exponentiate(logs, 0, cavities, t)
            else:
                for c in range(0, width, 8):
                    theirs = load_first(inbox, at * k + c, k - c)
                    store(cavities, t * width + c, divided(load(belief, c), theirs))
        if width > _WIDEST_WITHOUT_BLAS and not len(outward):
            np.dot(cavities, tables[0], messages)
        else:
            through_potential(cavities, tables, k, width, outward, inward, first, count, messages)
        for t in range(count):
            in_next_tile = min(first + t + _TILE, len(sent_at) - 1)
            prefetch(outbox, np.int64(sent_at[uint64(in_next_tile)]) * k)
            scale, to = scale_of(messages, t, width), np.int64(sent_at[uint64(first + t)]) * k
            for j in range(0, width, 8):
                store_first(outbox, to + j, k - j, floored(load(messages, t * width + j) * scale))


@kernel
def _damp(after: Array, before: Array, damping: float) -> None:
    for i in range(len(after)):
        after[i] += damping * (before[i] - after[i]) * np.float32((after[i] > 0) & (before[i] > 0))
