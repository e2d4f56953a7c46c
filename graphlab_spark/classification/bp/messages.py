"""Belief propagation that sends a message along each arc, from one block to another."""

from dataclasses import dataclass

import numpy as np

from graphlab_spark.classification.bp.sum_product import (
    NEVER,
    RUN,
    divided,
    exponentiate,
    floored,
    multiply_run,
    scale_of,
    start_logs,
    tables_of,
    through_potential,
)
from graphlab_spark.graph.matrix import NO_WEIGHTS, Csr
from graphlab_spark.kernels import (
    Array,
    aligned_zeros,
    kernel,
    over_rows,
    over_spans,
    prefetch,
    uint64,
)
from graphlab_spark.kernels.arrays import grouped, inverse, joined, starts
from graphlab_spark.kernels.lanes import load, load_first, store, store_first

_TILE = 64
_FEW_CLASSES = 16  # For more, BLAS is faster.
_VALUES_PER_CALL = 1 << 20
_NO_SLOTS = np.empty(0, np.int64)


@dataclass(frozen=True)
class ArcLayout:
    """Where the two messages of each arc are kept, for a block of a symmetric matrix.

    A block's outbox is ordered by receiver, then sender. Its inbox is the outboxes' slices for it.
    """

    indptr: Array
    outward: Array  # the weight from the row's node to the other; empty when all are 1
    inward: Array  # and back; empty in an undirected graph
    sent_at: Array
    read_at: Array  # empty with one block, whose inbox is in the order of the arcs
    cuts: Array

    @staticmethod
    def of(csr: Csr, inward: Array = NO_WEIGHTS) -> "ArcLayout":
        ends = starts(np.bincount(csr.indices, minlength=csr.sources[-1]))
        cuts, read_at = ends[csr.sources[1:-1]], _NO_SLOTS
        if len(cuts):
            owners = np.searchsorted(csr.sources, csr.indices, side="right") - 1
            by_owner = grouped(
                owners.astype(np.uint16), len(cuts) + 1, np.arange(len(owners), dtype=np.uint32)
            )
            read_at = inverse(joined(by_owner)).astype(np.int64)
        return ArcLayout(csr.indptr, csr.weights, inward, _places(csr.indices, ends), read_at, cuts)


def flat_messages(layout: ArcLayout, classes: int) -> Array:
    return np.full((len(layout.sent_at), classes), 1 / classes, np.float32)


def log_beliefs(
    layout: ArcLayout, inbox: Array, log_priors: Array, degrees: Array, absent: Array
) -> Array:
    """log prior + Σ log of the incoming messages − degrees · absent, for degrees out and in."""
    logs = np.empty(log_priors.shape)
    over_rows(_multiply_in, layout.indptr, layout.read_at, inbox, log_priors, degrees, absent, logs)
    return logs


def send(layout: ArcLayout, inbox: Array, logs: Array, potential: Array) -> list[Array]:
    """m(a→b)(j) = Σᵢ ψ(i,j) · belief of a (i) / m(b→a)(i), scaled to sum to 1."""
    tables, wide = tables_of(potential, len(layout.outward) > 0)
    outbox = aligned_zeros(*inbox.shape)
    arcs = (layout.outward, layout.inward, layout.read_at, layout.sent_at)
    over_rows(_send, layout.indptr, *arcs, inbox, logs, tables, outbox, wide)
    return np.split(outbox, layout.cuts)


def receive(slices: list[Array], before: Array | None = None, damping: float = 0.0) -> Array:
    inbox = joined(slices)
    if before is not None:
        new, old = inbox.reshape(-1), before.reshape(-1)
        over_spans(lambda s: _damp(new[s], old[s], np.float32(damping)), len(new), _VALUES_PER_CALL)
    return inbox


def largest_change(before: Array, after: Array) -> float:
    return _largest_change(before.reshape(-1), after.reshape(-1))


@kernel
def _places(indices: Array, ends: Array) -> Array:
    places = np.empty(len(indices), np.uint32)
    for e in range(len(indices)):
        places[e] = ends[indices[e]]
        ends[indices[e]] += 1
    return places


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
    """Arcs go through each of three steps a tile at a time."""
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
                    has_zeros |= log_beliefs[row, c] < NEVER / 2
                exponentiate(log_beliefs, row, belief, 0)
            at = read_at[uint64(e)] if len(read_at) else e
            # Dividing the other's message out cannot undo a zero, but logarithms can.
            undoes_zero = False
            for c in range(k if has_zeros else 0):
                undoes_zero |= inbox[at, c] == 0
            if undoes_zero:
                for c in range(k):
                    logs[0, c] = log_beliefs[row, c] - (
                        np.log(inbox[at, c]) if inbox[at, c] else NEVER
                    )
                exponentiate(logs, 0, cavities, t)
            else:
                for c in range(0, width, 8):
                    theirs = load_first(inbox, at * k + c, k - c)
                    store(cavities, t * width + c, divided(load(belief, c), theirs))
        if width > _FEW_CLASSES and not len(outward):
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


@kernel
def _largest_change(before: Array, after: Array) -> float:
    largest = np.float32(0)
    for i in range(len(after)):
        largest = max(largest, abs(after[i] - before[i]))
    return float(largest)
