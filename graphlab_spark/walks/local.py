"""Walks on a graph that a worker holds whole."""

import numpy as np

from graphlab_spark.kernels import Array, inline, kernel, over_spans, prefetch, uint64
from graphlab_spark.kernels.random_draws import below, resolve
from graphlab_spark.walks.steps import (
    Adjacency,
    Bias,
    find,
    passes,
    pick,
    propose,
    step_key,
    sure_bits,
    trial_bits,
)

NOWHERE = np.uint32(2**32 - 1)  # Fills a path after a dead end.
# Walks wait on memory. This many advance together, so that their cache misses overlap.
_LOCKSTEP = 128
_WALKS_PER_CALL = 16 * _LOCKSTEP


def paths(adjacency: Adjacency, bias: Bias, seed: np.uint64, numbers: Array, length: int) -> Array:
    """A row of positions for each walk. Walk number w starts at node w modulo the node count."""
    out = np.full((len(numbers), length), NOWHERE)
    out[:, 0] = numbers % (len(adjacency.indptr) - 1)

    def run(span: slice) -> None:
        if bias.back == bias.away == 1 or length < 3:
            _first_order(adjacency, seed, numbers[span], length, out[span])
        else:
            _first_order(adjacency, seed, numbers[span], 2, out[span])
            _second_order(adjacency, bias, seed, numbers[span], out[span])

    over_spans(run, len(numbers), _WALKS_PER_CALL)
    return out


@kernel
def _first_order(adjacency: Adjacency, seed: int, walks: Array, length: int, out: Array) -> None:
    indptr, targets, aliases = adjacency.indptr, adjacency.targets, adjacency.aliases
    firsts, slots = np.empty(_LOCKSTEP, np.int64), np.empty(_LOCKSTEP, np.int64)
    bits = np.empty(_LOCKSTEP, np.uint64)
    for group in range(0, len(out), _LOCKSTEP):
        size = min(_LOCKSTEP, len(out) - group)
        for step in range(1, length):
            for i in range(size):
                node, slots[i] = out[group + i, step - 1], -1
                if node != NOWHERE and indptr[node + 1] > indptr[node]:
                    bits[i] = sure_bits(step_key(seed, walks[group + i], step), 0)
                    firsts[i] = indptr[node]
                    slots[i] = firsts[i] + below(bits[i], indptr[node + 1] - firsts[i])
                    prefetch(targets, slots[i])
                    if len(aliases):
                        prefetch(aliases, slots[i])
            for i in range(size if len(aliases) else 0):
                if slots[i] >= 0:
                    slots[i] = resolve(aliases, slots[i], firsts[i], bits[i])
                    prefetch(targets, slots[i])
            for i in range(size):
                if slots[i] >= 0:
                    out[group + i, step] = targets[slots[i]]
                    prefetch(indptr, targets[slots[i]])


@kernel
def _second_order(adjacency: Adjacency, bias: Bias, seed: int, walks: Array, out: Array) -> None:
    indptr, targets = adjacency.indptr, adjacency.targets
    for group in range(0, len(out), _LOCKSTEP):
        walkers = range(group, min(group + _LOCKSTEP, len(out)))
        for step in range(2, out.shape[1]):
            for i in walkers:
                node = out[i, step - 1]
                if node != NOWHERE:
                    key = step_key(seed, walks[i], step)
                    first, count = indptr[node], indptr[node + 1] - indptr[node]
                    if count <= 64:
                        for slot in range(first, first + count + 15, 16):
                            prefetch(targets, slot)
                    else:
                        prefetch(targets, first + below(sure_bits(key, 0), count))
                        for trial in range(3):
                            prefetch(targets, first + below(trial_bits(key, trial), count))
            for i in walkers:
                previous, node = out[i, step - 2], out[i, step - 1]
                if node == NOWHERE or indptr[node + 1] == indptr[node]:
                    continue
                key = step_key(seed, walks[i], step)
                chosen, trials = propose(adjacency, node, previous, key, bias)
                first, count = indptr[node], indptr[node + 1] - indptr[node]
                theirs, their_count = indptr[previous], indptr[previous + 1] - indptr[previous]
                # With many trials, it is cheaper to see first whether any could pass.
                if bias.away < 1 and trials > min(count, their_count):
                    trials *= _have_a_node_in_common(targets, first, count, theirs, their_count)
                elif trials > count:
                    for slot in range(first, first + count):
                        if passes(targets, theirs, their_count, previous, targets[slot], bias):
                            break
                    else:
                        trials = 0
                for trial in range(trials):
                    other = pick(adjacency, first, count, trial_bits(key, trial))
                    if passes(targets, theirs, their_count, previous, other, bias):
                        chosen = other
                        break
                out[i, step] = chosen
                prefetch(indptr, chosen)


@inline
def _have_a_node_in_common(targets: Array, first: int, count: int, other: int, size: int) -> bool:
    if size < count:
        first, count, other, size = other, size, first, count
    if size > 8 * count:
        for slot in range(first, first + count):
            if find(targets, other, size, targets[uint64(slot)]) >= 0:
                return True
        return False
    stop, other_stop = first + count, other + size
    while first < stop and other < other_stop:
        ours, theirs = targets[uint64(first)], targets[uint64(other)]
        if ours == theirs:
            return True
        first += ours < theirs
        other += theirs < ours
    return False
