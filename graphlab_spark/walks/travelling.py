"""Walks on a graph that no worker holds whole.

All walkers travel in each superstep, and end up as in `local`.
A walker is a row of uint32: its number in the batch, then the nodes of the current leg. After a
leg it goes home, to the block of its first node, and leaves those nodes there.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.graph.assembly import owners
from graphlab_spark.kernels import Array, in_parallel, kernel, over_spans, prefetch
from graphlab_spark.kernels.arrays import grouped, starts
from graphlab_spark.kernels.random_draws import below, resolve
from graphlab_spark.walks.local import NOWHERE
from graphlab_spark.walks.steps import (
    Adjacency,
    Bias,
    passes,
    pick,
    propose,
    step_key,
    sure_bits,
    trial_bits,
)

STEPS_PER_LEG = 11
_WALKERS_PER_CALL = 1 << 15


@dataclass(frozen=True)
class WalkBatch:
    """Some rounds of walks, each round with one walk from every node."""

    bias: Bias
    seed: np.uint64
    nodes: int
    rounds: range

    @property
    def first_walk(self) -> int:
        return self.rounds.start * self.nodes

    def is_plain(self, step: int) -> bool:
        return step == 1 or self.bias.back == self.bias.away == 1


# Takes the walkers, the trip and the number of a step. Gives the walkers with one more node.
Stepper = Callable[[Blocks[Array], WalkBatch, int], Blocks[Array]]


def stepper(engine: Engine, adjacency: Blocks[Adjacency], bounds: Blocks[Array]) -> Stepper:
    def take_step(walkers: Blocks[Array], batch: WalkBatch, step: int) -> Blocks[Array]:
        here = (adjacency, bounds, engine.numbers(), batch)
        arrived = engine.exchange(_travel, walkers, bounds, engine.numbers())
        del walkers
        if batch.is_plain(step):
            return engine.map(_plain_step, arrived, *here, step)
        if batch.bias.away == 1:
            return engine.map(_step_without_trials, arrived, *here, step)
        proposals = engine.map(_propose, arrived, *here, step)
        del arrived
        return engine.map(_decide, engine.exchange(list, proposals), *here)

    return take_step


def paths(
    engine: Engine, take_step: Stepper, bounds: Blocks[Array], batch: WalkBatch, length: int
) -> Blocks[Array]:
    """The paths that start in each block, in the order of their numbers."""
    legs = [engine.map(_set_out, bounds, engine.numbers(), batch)]
    for first in range(1, length, STEPS_PER_LEG):
        walkers = [engine.map(_last_two, legs[-1])]  # Popped, so that a step can free them.
        for step in range(first, min(first + STEPS_PER_LEG, length)):
            walkers.append(take_step(walkers.pop(), batch, step))
            engine.progress(step, length - 1, "steps")
        legs.append(engine.map(_in_order, engine.exchange(_go_home, walkers.pop(), bounds, batch)))
    return engine.map(_join_legs, *legs)


def _set_out(bounds: Array, block: int, batch: WalkBatch) -> Array:
    nodes = np.arange(bounds[block], bounds[block + 1])
    numbers = (np.arange(len(batch.rounds))[:, None] * batch.nodes + nodes).ravel()
    return np.stack([numbers, numbers % batch.nodes, numbers % batch.nodes], axis=1).astype(
        np.uint32
    )


def _last_two(walkers: Array) -> Array:
    return np.ascontiguousarray(walkers[:, [0, -2, -1]])


def by_block(walkers: Array, blocks: Array, count: int) -> Iterator[Array]:
    rows = grouped(blocks, count, np.arange(len(walkers), dtype=np.uint32))
    return (_take(walkers, chosen) for chosen in rows)


def _take(walkers: Array, rows: Array) -> Array:
    out = np.empty((len(rows), walkers.shape[1]), np.uint32)
    over_spans(lambda s: walkers.take(rows[s], 0, out[s], "clip"), len(rows), _WALKERS_PER_CALL)
    return out


def _by_column(walkers: Array, column: int, bounds: Array, block: int) -> Iterator[Array]:
    """A walker that has met a dead end stays where it is."""
    stopped = walkers[:, -1] == NOWHERE
    blocks = owners(np.where(stopped, 0, walkers[:, column]), bounds)
    blocks[stopped] = block
    return by_block(walkers, blocks, len(bounds) - 1)


def _travel(walkers: Array, bounds: Array, block: int) -> Iterator[Array]:
    return _by_column(walkers, -1, bounds, block)


def _go_home(walkers: Array, bounds: Array, batch: WalkBatch) -> Iterator[Array]:
    return by_block(
        walkers, owners((walkers[:, 0] % batch.nodes).astype(np.uint32), bounds), len(bounds) - 1
    )


def _in_order(inbox: list[Array]) -> Array:
    walkers = np.concatenate(inbox)
    return _take(walkers, np.argsort(walkers[:, 0]))


def _join_legs(start: Array, *legs: Array) -> Array:
    return np.hstack([start[:, 2:], *(leg[:, 3:] for leg in legs)])


def extended(inbox: list[Array]) -> Array:
    walkers = np.empty((sum(map(len, inbox)), inbox[0].shape[1] + 1), np.uint32)
    places = np.split(walkers[:, :-1], starts([len(part) for part in inbox])[1:-1])
    in_parallel(lambda pair: np.copyto(*pair), zip(places, inbox, strict=True))
    return walkers


def _plain_step(
    inbox: list[Array], adjacency: Adjacency, bounds: Array, block: int, batch: WalkBatch, step: int
) -> Array:
    walkers = extended(inbox)
    given = adjacency, bounds[block], batch.seed, batch.first_walk, step
    over_spans(lambda s: pick_all(*given, walkers[s]), len(walkers), _WALKERS_PER_CALL)
    return walkers


def _step_without_trials(
    inbox: list[Array], adjacency: Adjacency, bounds: Array, block: int, batch: WalkBatch, step: int
) -> Array:
    walkers = extended(inbox)
    given = adjacency, bounds[block], batch.bias, batch.seed, batch.first_walk, step
    over_spans(lambda s: propose_all(*given, walkers[s]), len(walkers), _WALKERS_PER_CALL)
    return walkers


def _propose(
    inbox: list[Array], adjacency: Adjacency, bounds: Array, block: int, batch: WalkBatch, step: int
) -> list[Any]:
    """For the block of each walker's previous node: the walker at its sure node, and its trials."""
    keys = batch.seed, batch.first_walk, step

    def propose_for(walkers: Array) -> tuple[Array, Array, Array]:
        trials = propose_all(adjacency, bounds[block], batch.bias, *keys, walkers)
        counts, candidates = list_trials(adjacency, bounds[block], *keys, walkers, trials)
        return walkers, counts, candidates

    def message(group: Array) -> list[tuple[Array, Array, Array]]:
        walkers = extended([group])
        return over_spans(lambda s: propose_for(walkers[s]), max(len(group), 1), _WALKERS_PER_CALL)

    return [message(group) for group in _by_column(np.concatenate(inbox), -2, bounds, block)]


def _decide(
    inbox: list[Any], adjacency: Adjacency, bounds: Array, block: int, batch: WalkBatch
) -> Array:
    parts = [part for message in inbox for part in message]
    walkers = np.concatenate([part[0] for part in parts])
    firsts = starts([len(part[0]) for part in parts])

    def decide(number: int) -> None:
        rows, (_, counts, candidates) = walkers[firsts[number] : firsts[number + 1]], parts[number]
        _take_first_passing(adjacency, bounds[block], batch.bias, rows, starts(counts), candidates)

    in_parallel(decide, range(len(parts)))
    return walkers


@kernel
def pick_all(
    adjacency: Adjacency, base: int, seed: int, first_walk: int, step: int, walkers: Array
) -> None:
    indptr = adjacency.indptr
    for i in range(len(walkers)):
        row, walkers[i, -1] = walkers[i, -2] - base, NOWHERE
        if walkers[i, -2] != NOWHERE and indptr[row + 1] > indptr[row]:
            bits = sure_bits(step_key(seed, first_walk + walkers[i, 0], step), 0)
            walkers[i, -1] = pick(adjacency, indptr[row], indptr[row + 1] - indptr[row], bits)


@kernel
def propose_all(
    adjacency: Adjacency,
    base: int,
    bias: Bias,
    seed: int,
    first_walk: int,
    step: int,
    walkers: Array,
) -> Array:
    indptr, trials = adjacency.indptr, np.zeros(len(walkers), np.int64)
    for i in range(len(walkers)):
        coming = walkers[min(i + 8, len(walkers) - 1), -2]
        if coming != NOWHERE:
            prefetch(adjacency.targets, indptr[coming - base])
        row, walkers[i, -1] = walkers[i, -2] - base, NOWHERE
        if walkers[i, -2] != NOWHERE and indptr[row + 1] > indptr[row]:
            key = step_key(seed, first_walk + walkers[i, 0], step)
            walkers[i, -1], trials[i] = propose(adjacency, row, walkers[i, -3], key, bias)
    return trials


@kernel
def list_trials(
    adjacency: Adjacency,
    base: int,
    seed: int,
    first_walk: int,
    step: int,
    walkers: Array,
    trials: Array,
) -> tuple[Array, Array]:
    """A node that failed once would fail again, so each is listed once."""
    indptr, room, longest = adjacency.indptr, 0, 0
    for i in range(len(walkers)):
        if trials[i]:
            count = indptr[walkers[i, -2] - base + 1] - indptr[walkers[i, -2] - base]
            room, longest = room + min(trials[i], count), max(longest, count)
    counts, slots, found = np.zeros(len(walkers), np.uint32), np.empty(room, np.int64), 0
    candidates, tried = np.empty(room, np.uint32), np.zeros(longest, np.bool_)
    for i in range(len(walkers)):
        if trials[i]:
            row, start = walkers[i, -2] - base, found
            first, count = indptr[row], indptr[row + 1] - indptr[row]
            key = step_key(seed, first_walk + walkers[i, 0], step)
            for trial in range(trials[i]):
                bits = trial_bits(key, trial)
                slot = resolve(adjacency.aliases, first + below(bits, count), first, bits)
                if not tried[slot - first]:
                    tried[slot - first] = True
                    slots[found], candidates[found] = slot - first, adjacency.targets[slot]
                    found += 1
                    if found - start == count:
                        break
            counts[i] = found - start
            for at in range(start, found):
                tried[slots[at]] = False
    return counts, candidates[:found]


@kernel
def _take_first_passing(
    adjacency: Adjacency, base: int, bias: Bias, walkers: Array, ends: Array, candidates: Array
) -> None:
    for i in range(len(walkers)):
        for at in range(ends[i], ends[i + 1]):
            previous = walkers[i, -3]
            first, stop = adjacency.indptr[previous - base], adjacency.indptr[previous - base + 1]
            if passes(adjacency.targets, first, stop - first, previous, candidates[at], bias):
                walkers[i, -1] = candidates[at]
                break
