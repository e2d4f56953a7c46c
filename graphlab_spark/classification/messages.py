"""Sum-product messages, one on each arc: the kernels of belief propagation."""

import math
from dataclasses import dataclass

import numpy as np

from graphlab_spark.engine import (
    Array,
    aligned_zeros,
    inline,
    kernel,
    over_rows,
    over_spans,
    prefetch,
    uint64,
)
from graphlab_spark.engine.lanes import (
    exp2,
    exponent,
    fma,
    larger,
    load,
    load_first,
    mantissa,
    repeat,
    smaller,
    store,
    store_first,
    total,
)
from graphlab_spark.graph.arrays import grouped, inverse, joined, starts
from graphlab_spark.graph.matrix import NO_WEIGHTS, Csr

# Stands for log 0. Unlike infinity, it can be taken out of a sum again.
NEVER = -1e9
# What is merely very unlikely stays above zero, so that only a true zero means impossible.
_FLOOR = 1e-18
_TILE = 64
_RUN = 100  # So many mantissas have a product within float32.
_LOG_2 = math.log(2)
_FEW_CLASSES = 16  # For more, BLAS is faster.
_VALUES_PER_CALL = 1 << 20
_NO_SLOTS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Wiring:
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
    def of(csr: Csr, inward: Array = NO_WEIGHTS) -> "Wiring":
        ends = starts(np.bincount(csr.indices, minlength=csr.sources[-1]))
        cuts, read_at = ends[csr.sources[1:-1]], _NO_SLOTS
        if len(cuts):
            owners = np.searchsorted(csr.sources, csr.indices, side="right") - 1
            by_owner = grouped(
                owners.astype(np.uint16), len(cuts) + 1, np.arange(len(owners), dtype=np.uint32)
            )
            read_at = inverse(joined(by_owner)).astype(np.int64)
        return Wiring(csr.indptr, csr.weights, inward, _places(csr.indices, ends), read_at, cuts)


def flat_messages(wiring: Wiring, classes: int) -> Array:
    return np.full((len(wiring.sent_at), classes), 1 / classes, np.float32)


def log_beliefs(
    wiring: Wiring, inbox: Array, log_priors: Array, degrees: Array, absent: Array
) -> Array:
    """log prior + Σ log of the incoming messages − degrees · absent, for degrees out and in."""
    logs = np.empty(log_priors.shape)
    over_rows(_multiply_in, wiring.indptr, wiring.read_at, inbox, log_priors, degrees, absent, logs)
    return logs


def send(wiring: Wiring, inbox: Array, logs: Array, potential: Array) -> list[Array]:
    """m(a→b)(j) = Σᵢ ψ(i,j) · belief of a (i) / m(b→a)(i), scaled to sum to 1."""
    classes = len(potential)
    tables = np.stack([potential, potential.T]) / potential.max()
    is_weighted = len(wiring.outward) > 0
    if is_weighted:
        tables = np.log2(tables, out=np.full_like(tables, -1e30), where=tables > 0)
    padding = ((0, 0), (0, -classes % 8), (0, -classes % 8))
    tables = np.pad(tables, padding, constant_values=-1e30 * is_weighted).astype(np.float32)
    outbox = aligned_zeros(*inbox.shape)
    arcs = (wiring.outward, wiring.inward, wiring.read_at, wiring.sent_at)
    wide = tables.shape[2] if classes > 8 else None
    over_rows(_send, wiring.indptr, *arcs, inbox, logs, tables, outbox, wide)
    return np.split(outbox, wiring.cuts)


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
    k, parts = inbox.shape[1], np.empty((3, 8), np.float32)
    for i in range(start, stop):
        for c in range(k):
            logs[i, c] = (
                log_priors[i, c] - degrees[i, 0] * absent[0, c] - degrees[i, 1] * absent[1, c]
            )
        for first in range(indptr[i], indptr[i + 1], _RUN):
            for c in range(0, k, 8):
                # A product would underflow, so its powers of two are counted apart.
                product, twos, nonzero = repeat(1), repeat(0), repeat(0)
                last = min(first + _RUN, indptr[i + 1])
                for e in range(first, last):
                    at = np.int64(read_at[uint64(e)]) if len(read_at) else e
                    message = load_first(inbox, at * k + c, k - c)
                    is_set = smaller(message * repeat(1e37), repeat(1))
                    message = message + (repeat(1) - is_set)
                    product, twos = product * mantissa(message), twos + exponent(message)
                    nonzero = nonzero + is_set
                store(parts, 0, mantissa(product))
                store(parts, 8, twos + exponent(product))
                store(parts, 16, repeat(last - first) - nonzero)
                for j in range(min(k - c, 8)):
                    logs[i, c + j] += (
                        np.log(parts[0, j]) + parts[1, j] * _LOG_2 + parts[2, j] * NEVER
                    )


@inline
def _exponentiate(logs: Array, out: Array) -> None:
    top = logs[0]
    for c in range(len(logs)):
        top = max(top, logs[c])
    for c in range(len(logs)):
        out[c] = max(np.exp(np.float32(logs[c] - top)), 1e-36) if logs[c] - top > NEVER / 2 else 0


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
    """Arcs go through each of three steps a tile at a time.

    `wide` is the padded number of classes, or None for 8, which compiles without loops over them.
    """
    k, width = inbox.shape[1], 8 if wide is None else wide
    cavities, messages = np.zeros((_TILE, width), np.float32), np.zeros((_TILE, width), np.float32)
    belief, logs, row, has_zeros = np.zeros(width, np.float32), np.zeros(k), start - 1, False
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
                    logs[c] = log_beliefs[row, c]
                    has_zeros |= logs[c] < NEVER / 2
                _exponentiate(logs, belief)
            at = read_at[uint64(e)] if len(read_at) else e
            # Dividing the other's message out cannot undo a zero, but logarithms can.
            undoes_zero = False
            for c in range(k if has_zeros else 0):
                undoes_zero |= inbox[at, c] == 0
            if undoes_zero:
                for c in range(k):
                    logs[c] = log_beliefs[row, c] - (
                        np.log(inbox[at, c]) if inbox[at, c] else NEVER
                    )
                _exponentiate(logs, cavities[t])
            else:
                for c in range(0, width, 8):
                    theirs = larger(load_first(inbox, at * k + c, k - c), repeat(1e-37))
                    store(cavities, t * width + c, load(belief, c) / theirs)
        if width > _FEW_CLASSES and not len(outward):
            np.dot(cavities, tables[0], messages)
        else:
            _through_potential(cavities, tables, k, width, outward, inward, first, count, messages)
        for t in range(count):
            in_next_tile = min(first + t + _TILE, len(sent_at) - 1)
            prefetch(outbox, np.int64(sent_at[uint64(in_next_tile)]) * k)
            sums, to = repeat(0), np.int64(sent_at[uint64(first + t)]) * k
            for j in range(0, width, 8):
                sums = sums + load(messages, t * width + j)
            scale = repeat(1) / repeat(max(total(sums), np.float32(1e-37)))
            for j in range(0, width, 8):
                store_first(outbox, to + j, k - j, _floored(load(messages, t * width + j) * scale))


@inline
def _through_potential(
    cavities: Array,
    tables: Array,
    k: int,
    width: int,
    outward: Array,
    inward: Array,
    first: int,
    count: int,
    out: Array,
) -> None:
    """out[t] = cavities[t] · ψ^w. With weights, `tables` has log₂ ψ and its transpose."""
    rows = cavities.reshape(-1)
    for t in range(count):
        for j in range(0, width, 8):
            part = repeat(0)
            for c in range(k):
                psi = load(tables, c * width + j)
                if len(outward):
                    psi = psi * repeat(outward[uint64(first + t)])
                    if len(inward):
                        back = load(tables, (width + c) * width + j)
                        psi = fma(back, repeat(inward[uint64(first + t)]), psi)
                    psi = _raised(psi)
                part = fma(repeat(rows[uint64(t * width + c)]), psi, part)
            store(out, t * width + j, part)


@inline
def _raised(log2: Array) -> Array:
    """2^log2, which is 0 only where the potential is."""
    return larger(exp2(log2), exp2(larger(log2 * repeat(1e-6), repeat(-200)) - repeat(60)))


@inline
def _floored(message: Array) -> Array:
    return larger(message, smaller(message * repeat(1e30), repeat(_FLOOR)))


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
