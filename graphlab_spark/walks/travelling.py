"""Walks on a graph that no worker holds whole, by walkers that travel between the blocks.

At each step, a walker is sent to the block that owns its node. The walks are those of `local`.

A walker is a row of uint32: its number in the batch, then the nodes that it has visited. To keep
that row short, a walk is cut into *legs*. After a leg the walker goes home, to the block of its
first node, and leaves the leg's nodes there.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.graph.assembly import owners
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array, in_parallel, inline, kernel, over_spans, prefetch
from graphlab_spark.kernels.arrays import grouped, starts
from graphlab_spark.kernels.random_draws import below, resolve
from graphlab_spark.walks.corpus import FlatWalks, StoredCorpus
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
from graphlab_spark.walks.walking import Walking

STEPS_PER_LEG = 11
_WALKERS_PER_CALL = 1 << 15


class Step(NamedTuple):
    """The step that all walkers of a batch take next."""

    number: int
    bias: Bias
    seed: np.uint64
    first_walk: int  # the number, among all walks, of the batch's first

    @property
    def is_first_order(self) -> bool:
        """Whether the previous node does not matter."""
        return self.number == 1 or self.bias.back == self.bias.away == 1


# Takes the walkers, and returns them with one more node.
Stepper = Callable[[Blocks[Array], Step], Blocks[Array]]


def stepper(engine: Engine, adjacency: Blocks[Adjacency], bounds: Blocks[Array]) -> Stepper:
    def take_step(walkers: Blocks[Array], step: Step) -> Blocks[Array]:
        here = adjacency, bounds, engine.numbers(), step
        arrived = engine.exchange(_to_owners, walkers, -1, bounds, engine.numbers())
        del walkers
        if step.is_first_order or step.bias.away == 1:
            return engine.map(_step_without_trials, arrived, *here)
        proposals = engine.map(_propose, arrived, *here)
        del arrived
        return engine.map(_decide, engine.exchange(list, proposals), *here)

    return take_step


def walk_batch(
    graph: BlockGraph, walking: Walking, repeats: range, take_step: Stepper
) -> Blocks[StoredCorpus]:
    """The walks that start in each block, in the order of their numbers."""
    engine, bounds, length = graph.engine, graph.links.bounds, walking.length
    batch = walking.bias(graph.directed), walking.walk_seed, repeats.start * graph.node_count
    legs = [engine.map(_set_out, graph.positions(), graph.node_count, len(repeats))]
    for first in range(1, length, STEPS_PER_LEG):
        walkers = [engine.map(_last_two, legs[-1])]  # Popped, so that a step can free them.
        for number in range(first, min(first + STEPS_PER_LEG, length)):
            walkers.append(take_step(walkers.pop(), Step(number, *batch)))
            engine.progress(number, length - 1, "steps")
        legs.append(engine.map(_in_order, engine.exchange(_go_home, walkers.pop(), bounds)))
    return engine.map(_join_legs, graph.node_count, *legs)


def _set_out(positions: Array, nodes: int, repeats: int) -> Array:
    numbers = (np.arange(repeats)[:, None] * nodes + positions).ravel()
    return np.stack([numbers, numbers % nodes, numbers % nodes], axis=1).astype(np.uint32)


def _last_two(walkers: Array) -> Array:
    return np.ascontiguousarray(walkers[:, [0, -2, -1]])


def by_block(walkers: Array, blocks: Array, count: int) -> Iterator[Array]:
    rows = grouped(blocks, count, np.arange(len(walkers), dtype=np.uint32))
    return (_take(walkers, chosen) for chosen in rows)


def _take(walkers: Array, rows: Array) -> Array:
    out = np.empty((len(rows), walkers.shape[1]), np.uint32)
    over_spans(lambda s: walkers.take(rows[s], 0, out[s], "clip"), len(rows), _WALKERS_PER_CALL)
    return out


def _to_owners(walkers: Array, column: int, bounds: Array, block: int) -> Iterator[Array]:
    """Group walkers by the owner of their node in `column`. One at a dead end stays here."""
    stopped = walkers[:, -1] == NOWHERE
    blocks = owners(np.where(stopped, 0, walkers[:, column]), bounds)
    blocks[stopped] = block
    return by_block(walkers, blocks, len(bounds) - 1)


def _go_home(walkers: Array, bounds: Array) -> Iterator[Array]:
    first_nodes = walkers[:, 0] % np.uint32(bounds[-1])
    return by_block(walkers, owners(first_nodes, bounds), len(bounds) - 1)


def _in_order(inbox: list[Array]) -> Array:
    walkers = np.concatenate(inbox)
    return _take(walkers, np.argsort(walkers[:, 0]))


def _join_legs(nodes: int, start: Array, *legs: Array) -> StoredCorpus:
    paths = np.hstack([start[:, 2:], *(leg[:, 3:] for leg in legs)])
    return StoredCorpus(FlatWalks.of(paths), nodes)


def extended(inbox: list[Array]) -> Array:
    """The walkers that have arrived, with an empty column for their next node."""
    walkers = np.empty((sum(map(len, inbox)), inbox[0].shape[1] + 1), np.uint32)
    places = np.split(walkers[:, :-1], starts([len(group) for group in inbox])[1:-1])
    in_parallel(lambda pair: np.copyto(*pair), zip(places, inbox, strict=True))
    return walkers


def _step_without_trials(
    inbox: list[Array], adjacency: Adjacency, bounds: Array, block: int, step: Step
) -> Array:
    walkers, move = extended(inbox), pick_all if step.is_first_order else propose_all
    given = adjacency, bounds[block], step
    over_spans(lambda s: move(*given, walkers[s]), len(walkers), _WALKERS_PER_CALL)
    return walkers


def _propose(
    inbox: list[Array], adjacency: Adjacency, bounds: Array, block: int, step: Step
) -> list[Any]:
    """Send each walker, at its sure node and with its trials, to the owner of its previous node."""
    given = adjacency, bounds[block], step

    def propose_for(walkers: Array) -> tuple[Array, Array, Array]:
        counts, candidates = list_trials(*given, walkers, propose_all(*given, walkers))
        return walkers, counts, candidates

    def message(group: Array) -> list[tuple[Array, Array, Array]]:
        walkers = extended([group])
        return over_spans(lambda s: propose_for(walkers[s]), max(len(group), 1), _WALKERS_PER_CALL)

    return [message(group) for group in _to_owners(np.concatenate(inbox), -2, bounds, block)]


def _decide(inbox: list[Any], adjacency: Adjacency, bounds: Array, block: int, step: Step) -> Array:
    groups = [group for message in inbox for group in message]
    walkers = np.concatenate([group[0] for group in groups])
    firsts = starts([len(group[0]) for group in groups])

    def decide(number: int) -> None:
        rows, (_, counts, candidates) = walkers[firsts[number] : firsts[number + 1]], groups[number]
        _take_first_passing(adjacency, bounds[block], step.bias, rows, starts(counts), candidates)

    in_parallel(decide, range(len(groups)))
    return walkers


@inline
def key_of(step: Step, walker: int) -> int:
    return step_key(step.seed, step.first_walk + walker, step.number)


@kernel
def pick_all(adjacency: Adjacency, base: int, step: Step, walkers: Array) -> None:
    """Take a first-order step. `base` is the position of the block's first node."""
    indptr = adjacency.indptr
    for i in range(len(walkers)):
        row, walkers[i, -1] = walkers[i, -2] - base, NOWHERE
        if walkers[i, -2] != NOWHERE and indptr[row + 1] > indptr[row]:
            bits = sure_bits(key_of(step, walkers[i, 0]), 0)
            walkers[i, -1] = pick(adjacency, indptr[row], indptr[row + 1] - indptr[row], bits)


@kernel
def propose_all(adjacency: Adjacency, base: int, step: Step, walkers: Array) -> Array:
    """Move each walker to its sure node, and return its number of trials."""
    indptr, trials = adjacency.indptr, np.zeros(len(walkers), np.int64)
    for i in range(len(walkers)):
        coming = walkers[min(i + 8, len(walkers) - 1), -2]
        if coming != NOWHERE:
            prefetch(adjacency.targets, indptr[coming - base])
        row, walkers[i, -1] = walkers[i, -2] - base, NOWHERE
        if walkers[i, -2] != NOWHERE and indptr[row + 1] > indptr[row]:
            key = key_of(step, walkers[i, 0])
            walkers[i, -1], trials[i] = propose(adjacency, row, walkers[i, -3], key, step.bias)
    return trials


@kernel
def list_trials(
    adjacency: Adjacency, base: int, step: Step, walkers: Array, trials: Array
) -> tuple[Array, Array]:
    """How many nodes each walker tries, and those nodes. No node is worth a second try."""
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
            key = key_of(step, walkers[i, 0])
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
