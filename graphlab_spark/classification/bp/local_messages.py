"""Belief propagation in which a block works out the messages of its arcs from pulled beliefs.

The message from b to a is m(b→a) ∝ ψ · (belief of b / m(a→b)). Only the beliefs travel, so the
block of a must know m(a→b) too. It either keeps both messages of every arc, or estimates m(a→b)
as ψ · (the belief of a in the round before), as the TAP equations do (Thouless et al., 1977).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.classification.bp.model import Model, State
from graphlab_spark.classification.bp.sum_product import (
    RUN,
    beliefs_of,
    divided,
    floored,
    multiply_run,
    scale_of,
    start_logs,
    tables_of,
    through_potential,
)
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array, aligned_zeros, inline, kernel, over_rows, prefetch, uint64
from graphlab_spark.kernels.lanes import (
    absolute,
    larger,
    load,
    load_first,
    repeat,
    store,
    store_first,
)

_TILE = 128  # Runs of arcs are added to a tile until it has so many arcs.
_AHEAD = 160  # arcs, for prefetching


@dataclass(frozen=True)
class _LocalState(State):
    """Here a round ends with the beliefs, so they are part of the state."""

    logs: Any = None  # the log beliefs
    earlier: Any = None  # the beliefs of the round before, for the rows of the parts
    change: Any = None


class EstimatedModel(Model):
    """Estimates m(a→b), and keeps no messages. So it cannot damp them or tell their change."""

    def start(self) -> State:
        return _LocalState(None, logs=self.log_priors)

    def log_beliefs(self, state: Any) -> Blocks[Array]:
        return state.logs

    def change(self, before: State, after: Any) -> Blocks[float]:
        return after.change

    def advance(self, state: Any, damping: float) -> State:
        network, engine, links = self.network, self.network.engine, self.network.links
        beliefs = engine.map(beliefs_of, state.logs)
        field = self._field(beliefs, state, damping) if self.has_field else None
        parts, own, pulled = links.with_ends(beliefs, beliefs)
        is_exact = state.messages is not None
        arcs = parts, network.inward, own if is_exact else state.earlier, pulled, state.messages
        nodes = self.log_priors, network.degrees, self._absent(field)
        updated = engine.map(_update, *arcs, self.potential, damping, *nodes)
        logs, pairs, change = engine.split(updated, 3)
        del updated, arcs, pulled
        if not is_exact:
            return _LocalState(None, field, links.combined(logs), earlier=own)
        engine.forget(state.messages)  # It has been changed in place.
        return _LocalState(pairs, field, links.combined(logs), change=change)


class PairedModel(EstimatedModel):
    """Keeps both messages of every arc with its row, and so is exact."""

    def start(self) -> State:
        engine, parts = self.network.engine, self.network.links.parts
        pairs = engine.map(_flat_pairs, parts, len(self.potential))
        return _LocalState(pairs, logs=self.log_priors)


def _flat_pairs(csr: Csr, classes: int) -> Array:
    """The messages that come in along each arc, and those that go out."""
    pairs = aligned_zeros(2, len(csr.indices), classes)
    pairs.fill(1 / classes)
    return pairs


def _update(
    csr: Csr,
    inward: Array,
    own: Array | None,
    pulled: Array,
    pairs: Array | None,
    potential: Array,
    damping: float,
    log_priors: Array,
    degrees: Array,
    absent: Array,
) -> tuple[Array, Array | None, float]:
    """One round: the new log beliefs, the `pairs`, changed in place, and their largest change.

    `own` is the beliefs of the rows. Without `pairs`, it is those of the round before, if any.
    """
    k = len(potential)
    tables, wide = tables_of(potential, len(csr.weights) > 0)
    pairs = None if pairs is None else np.require(pairs, requirements="W")
    kept_in, kept_out = np.empty((2, 0, k), np.float32) if pairs is None else pairs
    own = np.empty((0, k), np.float32) if own is None else own
    logs = np.empty((len(csr), k))
    logs[len(log_priors) :] = 0  # The rows that mirror hubs have only messages.
    arcs = csr.indptr, csr.indices, csr.weights, inward
    nodes = own, pulled, log_priors, degrees, absent, logs
    changes = over_rows(
        _update_rows, *arcs, *nodes, kept_in, kept_out, tables, np.float32(damping), wide
    )
    return logs, pairs, max(changes)


@kernel
def _update_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    outward: Array,
    inward: Array,
    own: Array,
    pulled: Array,
    log_priors: Array,
    degrees: Array,
    absent: Array,
    logs: Array,
    kept_in: Array,
    kept_out: Array,
    tables: Array,
    damping: float,
    wide: int | None,
) -> float:
    """Works on a tile of arcs at a time. A tile is made of runs, which are arcs of one row."""
    k, width = logs.shape[1], 8 if wide is None else wide
    tiles = np.zeros((6, _TILE + RUN, width), np.float32)
    ours, theirs, going, coming = tiles[0], tiles[1], tiles[2], tiles[3]
    last_in, last_out = tiles[4], tiles[5]
    rows, cuts = np.empty(_TILE, np.int64), np.zeros(_TILE + 1, np.int64)
    parts, moved, in_order = np.empty((3, 8), np.float32), np.zeros(8, np.float32), rows[:0]
    # Seen from the other end, an arc's two weights change places.
    back, forth = (inward, outward) if len(inward) else (outward, inward)
    # Without weights, the estimate is the same for all the arcs of a row.
    once_a_run, one_each = not len(kept_in) and not len(outward), np.arange(_TILE + 1)
    estimates = last_out if once_a_run else going
    estimates[:] = 1
    start_logs(start, min(stop, len(log_priors)), log_priors, degrees, absent, logs)
    row, first = start, indptr[start]
    while first < indptr[stop]:
        runs, last = 0, first
        while last < min(first + _TILE, indptr[stop]):
            while indptr[row + 1] == last:
                row += 1
            last = min(last + RUN, indptr[row + 1])
            rows[runs], cuts[runs + 1] = row, last - first
            runs += 1
        count = last - first

        if len(own):
            _at_arcs(own, rows, one_each if once_a_run else cuts, runs, width, ours)
            if len(kept_in):
                _take_out(kept_in, first, count, width, ours, last_in)
            needed = runs if once_a_run else count
            through_potential(ours, tables, k, width, outward, inward, first, needed, going)
            for t in range(needed):
                _normalise(going, t, width)
            if once_a_run:
                _at_arcs(going, one_each, cuts, runs, width, last_out)
        for t in range(count):
            at = np.int64(indices[uint64(first + t)]) * k
            for c in range(0, width, 8):
                belief = load_first(pulled, at + c, k - c)
                if len(kept_in):
                    sent = load_first(kept_out, (first + t) * k + c, k - c)
                    store(last_out, t * width + c, sent)
                else:
                    sent = load(estimates, t * width + c)
                store(theirs, t * width + c, divided(belief, sent))
        through_potential(theirs, tables, k, width, back, forth, first, count, coming)
        for t in range(count):
            # Among arithmetic, the wait for the next tile's beliefs costs least.
            soon = np.int64(indices[uint64(min(last + t, len(indices) - 1))]) * k
            prefetch(pulled, soon)
            prefetch(pulled, soon + k - 1)
            _normalise(coming, t, width)
        if len(kept_in):
            _replace(kept_in, first, count, width, coming, last_in, damping, moved)
            _replace(kept_out, first, count, width, going, last_out, damping, moved)
        for run in range(runs):
            multiply_run(coming, in_order, cuts[run], cuts[run + 1], parts, logs, rows[run])
        first = last
    return float(moved.max())


@inline
def _at_arcs(beliefs: Array, rows: Array, cuts: Array, runs: int, width: int, out: Array) -> None:
    k = beliefs.shape[1]
    for run in range(runs):
        for c in range(0, width, 8):
            belief = load_first(beliefs, rows[run] * k + c, k - c)
            for t in range(cuts[run], cuts[run + 1]):
                store(out, t * width + c, belief)


@inline
def _take_out(kept: Array, first: int, count: int, width: int, beliefs: Array, copy: Array) -> None:
    k = kept.shape[1]
    for t in range(count):
        for c in range(0, width, 8):
            message = load_first(kept, (first + t) * k + c, k - c)
            store(copy, t * width + c, message)
            store(beliefs, t * width + c, divided(load(beliefs, t * width + c), message))


@inline
def _normalise(messages: Array, t: int, width: int) -> None:
    scale = scale_of(messages, t, width)
    for c in range(0, width, 8):
        store(messages, t * width + c, floored(load(messages, t * width + c) * scale))


@inline
def _replace(
    kept: Array,
    first: int,
    count: int,
    width: int,
    fresh: Array,
    old: Array,
    damping: float,
    moved: Array,
) -> None:
    """Damp the `fresh` messages, and keep them."""
    k, largest = kept.shape[1], load(moved, 0)
    for t in range(count):
        prefetch(kept, (first + t + _AHEAD) * k)
        for c in range(0, width, 8):
            before, after = load(old, t * width + c), load(fresh, t * width + c)
            after = after + repeat(damping) * (before - after)
            largest = larger(largest, absolute(after - before))
            store(fresh, t * width + c, after)
            # Whole lanes are stored faster. The next arcs overwrite what spills over.
            store_first(kept, (first + t) * k + c, (count - t) * k - c, after)
    store(moved, 0, largest)
