"""Walks on a sharded graph. All walkers travel in each superstep, and end up as in `local`.

A walker is a row of uint32: its number in the batch, then the nodes of the current leg. After a
leg it goes home, to the block of its first node, and leaves those nodes there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.engine import Array, Blocks, Engine, kernel, prefetch
from graphlab_spark.graph.arrays import grouped, starts
from graphlab_spark.graph.assembly import owners
from graphlab_spark.graph.sampling import below, resolve
from graphlab_spark.walks.local import NOWHERE
from graphlab_spark.walks.steps import (
    Bias,
    Roads,
    passes,
    pick,
    propose,
    step_key,
    sure_bits,
    trial_bits,
)

STEPS_PER_LEG = 11


@dataclass(frozen=True)
class Trip:
    """Some rounds of walks, each round with one walk from every node."""

    bias: Bias
    seed: np.uint64
    nodes: int
    rounds: range

    @property
    def first_walk(self) -> int:
        return self.rounds.start * self.nodes


def paths(
    engine: Engine, roads: Blocks[Roads], bounds: Blocks[Array], trip: Trip, length: int
) -> Blocks[Array]:
    """The paths that start in each block, in the order of their numbers."""
    here = (roads, bounds, engine.numbers(), trip)
    legs = [engine.map(_set_out, bounds, engine.numbers(), trip)]
    for first in range(1, length, STEPS_PER_LEG):
        walkers = engine.map(_last_two, legs[-1])
        for step in range(first, min(first + STEPS_PER_LEG, length)):
            arrived: Any = engine.exchange(_travel, walkers, bounds, engine.numbers())
            if step == 1 or trip.bias.back == trip.bias.away == 1:
                walkers = engine.map(_plain_step, arrived, *here, step)
            elif trip.bias.away == 1:
                walkers = engine.map(_step_without_trials, arrived, *here, step)
            else:
                proposals = engine.map(_propose, arrived, *here, step)
                del arrived, walkers
                walkers = engine.map(_decide, engine.exchange(list, proposals), *here)
                del proposals
            arrived = None
            engine.progress(step, length - 1, "steps")
        legs.append(engine.map(_in_order, engine.exchange(_go_home, walkers, bounds, trip)))
        del walkers
    return engine.map(_join_legs, *legs)


def _set_out(bounds: Array, block: int, trip: Trip) -> Array:
    nodes = np.arange(bounds[block], bounds[block + 1])
    numbers = (np.arange(len(trip.rounds))[:, None] * trip.nodes + nodes).ravel()
    return np.stack([numbers, numbers % trip.nodes, numbers % trip.nodes], axis=1).astype(np.uint32)


def _last_two(walkers: Array) -> Array:
    return np.ascontiguousarray(walkers[:, [0, -2, -1]])


def _by_block(walkers: Array, blocks: Array, count: int) -> Iterator[Array]:
    rows = grouped(blocks, count, np.arange(len(walkers), dtype=np.uint32))
    return (walkers.take(chosen, axis=0) for chosen in rows)


def _by_column(walkers: Array, column: int, bounds: Array, block: int) -> Iterator[Array]:
    """A walker that has met a dead end stays where it is."""
    stopped = walkers[:, -1] == NOWHERE
    blocks = owners(np.where(stopped, 0, walkers[:, column]), bounds)
    blocks[stopped] = block
    return _by_block(walkers, blocks, len(bounds) - 1)


def _travel(walkers: Array, bounds: Array, block: int) -> Iterator[Array]:
    return _by_column(walkers, -1, bounds, block)


def _go_home(walkers: Array, bounds: Array, trip: Trip) -> Iterator[Array]:
    return _by_block(
        walkers, owners((walkers[:, 0] % trip.nodes).astype(np.uint32), bounds), len(bounds) - 1
    )


def _in_order(inbox: list[Array]) -> Array:
    walkers = np.concatenate(inbox)
    return walkers.take(np.argsort(walkers[:, 0]), axis=0)


def _join_legs(start: Array, *legs: Array) -> Array:
    return np.hstack([start[:, 2:], *(leg[:, 3:] for leg in legs)])


def _extended(inbox: list[Array]) -> Array:
    walkers = np.empty((sum(map(len, inbox)), inbox[0].shape[1] + 1), np.uint32)
    np.concatenate(inbox, out=walkers[:, :-1])
    return walkers


def _plain_step(
    inbox: list[Array], roads: Roads, bounds: Array, block: int, trip: Trip, step: int
) -> Array:
    walkers = _extended(inbox)
    _pick_all(roads, bounds[block], trip.seed, trip.first_walk, step, walkers)
    return walkers


def _step_without_trials(
    inbox: list[Array], roads: Roads, bounds: Array, block: int, trip: Trip, step: int
) -> Array:
    walkers = _extended(inbox)
    _propose_all(roads, bounds[block], trip.bias, trip.seed, trip.first_walk, step, walkers)
    return walkers


def _propose(
    inbox: list[Array], roads: Roads, bounds: Array, block: int, trip: Trip, step: int
) -> list[Any]:
    """For the block of each walker's previous node: the walker at its sure node, and its trials."""
    keys, tried = (trip.seed, trip.first_walk, step), np.zeros(len(roads.targets), np.bool_)
    messages = []
    for group in _by_column(np.concatenate(inbox), -2, bounds, block):
        walkers = _extended([group])
        trials = _propose_all(roads, bounds[block], trip.bias, *keys, walkers)
        messages.append(
            (walkers, *_list_trials(roads, bounds[block], *keys, walkers, trials, tried))
        )
    return messages


def _decide(inbox: list[Any], roads: Roads, bounds: Array, block: int, trip: Trip) -> Array:
    walkers, counts, candidates = map(np.concatenate, zip(*inbox, strict=True))
    _take_first_passing(roads, bounds[block], trip.bias, walkers, starts(counts), candidates)
    return walkers


@kernel
def _pick_all(
    roads: Roads, base: int, seed: int, first_walk: int, step: int, walkers: Array
) -> None:
    indptr = roads.indptr
    for i in range(len(walkers)):
        row, walkers[i, -1] = walkers[i, -2] - base, NOWHERE
        if walkers[i, -2] != NOWHERE and indptr[row + 1] > indptr[row]:
            bits = sure_bits(step_key(seed, first_walk + walkers[i, 0], step), 0)
            walkers[i, -1] = pick(roads, indptr[row], indptr[row + 1] - indptr[row], bits)


@kernel
def _propose_all(
    roads: Roads, base: int, bias: Bias, seed: int, first_walk: int, step: int, walkers: Array
) -> Array:
    indptr, trials = roads.indptr, np.zeros(len(walkers), np.int64)
    for i in range(len(walkers)):
        coming = walkers[min(i + 8, len(walkers) - 1), -2]
        if coming != NOWHERE:
            prefetch(roads.targets, indptr[coming - base])
        row, walkers[i, -1] = walkers[i, -2] - base, NOWHERE
        if walkers[i, -2] != NOWHERE and indptr[row + 1] > indptr[row]:
            key = step_key(seed, first_walk + walkers[i, 0], step)
            walkers[i, -1], trials[i] = propose(roads, row, walkers[i, -3], key, bias)
    return trials


@kernel
def _list_trials(
    roads: Roads,
    base: int,
    seed: int,
    first_walk: int,
    step: int,
    walkers: Array,
    trials: Array,
    tried: Array,
) -> tuple[Array, Array]:
    """A node that failed once would fail again, so each is listed once."""
    indptr, room = roads.indptr, 0
    for i in range(len(walkers)):
        if trials[i]:
            room += min(
                trials[i], indptr[walkers[i, -2] - base + 1] - indptr[walkers[i, -2] - base]
            )
    counts, slots, found = np.zeros(len(walkers), np.uint32), np.empty(room, np.int64), 0
    candidates = np.empty(room, np.uint32)
    for i in range(len(walkers)):
        if trials[i]:
            row, start = walkers[i, -2] - base, found
            first, count = indptr[row], indptr[row + 1] - indptr[row]
            key = step_key(seed, first_walk + walkers[i, 0], step)
            for trial in range(trials[i]):
                bits = trial_bits(key, trial)
                slot = resolve(roads.aliases, first + below(bits, count), first, bits)
                if not tried[slot]:
                    tried[slot], slots[found], candidates[found] = True, slot, roads.targets[slot]
                    found += 1
                    if found - start == count:
                        break
            counts[i] = found - start
            for at in range(start, found):
                tried[slots[at]] = False
    return counts, candidates[:found]


@kernel
def _take_first_passing(
    roads: Roads, base: int, bias: Bias, walkers: Array, ends: Array, candidates: Array
) -> None:
    for i in range(len(walkers)):
        for at in range(ends[i], ends[i + 1]):
            previous = walkers[i, -3]
            first, stop = roads.indptr[previous - base], roads.indptr[previous - base + 1]
            if passes(roads.targets, first, stop - first, previous, candidates[at], bias):
                walkers[i, -1] = candidates[at]
                break
