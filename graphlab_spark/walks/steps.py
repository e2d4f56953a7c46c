"""One step of a walk, as functions that may run in different blocks.

Having come from t to v, node2vec goes to x in proportion to w(v, x) times 1/p if x is t, 1 if t
points to x, and 1/q otherwise. This is drawn exactly, by rejection sampling.

Every x other than t gets at least the smaller of 1 and 1/q, whatever t's neighbours are. So the
block of v can draw a *sure* node, which needs no check, and a geometric number of *trials*, which
come before it. The step goes to the first trial that *passes* a check against t's neighbours, or
to the sure node if none does. Only that check needs t's row.
"""

from typing import NamedTuple

import numpy as np

from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array, Scalar, inline, uint64
from graphlab_spark.kernels.random_draws import alias_tables, below, draw, fraction, resolve

_SURE, _TRIAL, _COIN, _COUNT = range(4)


class Adjacency(NamedTuple):
    """A block's rows, ready to walk on."""

    indptr: Array
    targets: Array  # uint32: positions in node order, ascending in each row
    weights: Array  # These three are empty in an unweighted graph.
    aliases: Array
    totals: Array


class Bias(NamedTuple):
    """How node2vec weighs a step, given the one before it."""

    back: float  # 1/p
    away: float  # 1/q
    directed: bool


def adjacency_of(csr: Csr, columns: Array) -> Adjacency:
    targets = csr.indices.view(np.uint32) if len(csr.routes) == 1 else columns[csr.indices]
    totals = csr.exact_sums() if len(csr.weights) else np.empty(0)
    aliases = alias_tables(csr.indptr, csr.weights)
    return Adjacency(csr.indptr, targets, csr.weights, aliases, totals)


@inline
def step_key(seed: int, walk: int, step: int) -> int:
    return draw(draw(seed, walk), step)


@inline
def sure_bits(key: int, attempt: int) -> int:
    return draw(key, 4 * attempt + _SURE)


@inline
def trial_bits(key: int, trial: int) -> int:
    return draw(key, 4 * trial + _TRIAL)


@inline
def pick(adjacency: Adjacency, first: int, count: int, bits: int) -> int:
    """A neighbour, in proportion to its weight."""
    return adjacency.targets[resolve(adjacency.aliases, first + below(bits, count), first, bits)]


@inline
def find(targets: Array, first: int, count: int, node: int) -> int:
    """Where a row has `node`, or -1."""
    if count == 0:
        return -1
    while count > 1:
        half = count >> 1
        first += half * (targets[uint64(first + half)] <= node)
        count -= half
    return first if targets[uint64(first)] == node else -1


@inline
def propose(
    adjacency: Adjacency, row: int, previous: int, key: int, bias: Bias
) -> tuple[Scalar, int]:
    """The sure node, and the number of trials before it. The row must not be empty."""
    first, count = adjacency.indptr[row], adjacency.indptr[row + 1] - adjacency.indptr[row]
    if count == 1:
        return adjacency.targets[first], 0
    total, way_back = float(count), 1.0
    if bias.directed or len(adjacency.weights):
        at = find(adjacency.targets, first, count, previous)
        way_back = 1.0 if at >= 0 else 0.0
        if len(adjacency.weights):
            total, way_back = adjacency.totals[row], way_back * adjacency.weights[max(at, first)]
    goes_back, trials = back_or_trials(total, way_back, key, bias)
    if goes_back:
        return np.uint32(previous), trials
    attempt = 0
    while True:
        node = pick(adjacency, first, count, sure_bits(key, attempt))
        attempt += 1
        if node != previous or keeps_way_back(key, attempt, bias):
            return node, trials


@inline
def back_or_trials(total: float, way_back: float, key: int, bias: Bias) -> tuple[bool, int]:
    """Whether the sure node is the previous one without a draw, and the number of trials."""
    least = min(bias.away, 1.0)
    sure = least * max(total - way_back, 0.0) + bias.back * way_back
    doubtful = abs(1.0 - bias.away) * total
    trials = 0
    if doubtful > 0:
        chance, odds = fraction(draw(key, _COUNT)), doubtful / (sure + doubtful)
        trials = int(np.log(chance) / np.log(odds)) if chance < odds else 0
    return fraction(draw(key, _COIN)) * sure < (bias.back - least) * way_back, trials


@inline
def keeps_way_back(key: int, attempt: int, bias: Bias) -> bool:
    """Whether a draw that gave the previous node stands."""
    return fraction(draw(key, 4 * attempt + _COIN)) * min(bias.away, 1.0) < bias.back


@inline
def passes(targets: Array, first: int, count: int, previous: int, node: int, bias: Bias) -> bool:
    """Whether a trial is taken. `first` and `count` give the row of the previous node."""
    return node != previous and (find(targets, first, count, node) >= 0) == (bias.away < 1)
