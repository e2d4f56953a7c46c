"""The steps of travelling walkers, on a graph whose hubs' rows are split among the blocks.

No block has a hub's whole row to draw from. So picture its entries end to end on a *line*, each as
long as its weight. A walker at a hub draws *points* on that line, and asks the blocks that hold
them which nodes they are. It waits in the block that has the hub's entry for its previous node, so
that walkers do not gather in one block.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.graph.assembly import holders
from graphlab_spark.graph.hubs import hub_numbers
from graphlab_spark.graph.matrix import Matrix
from graphlab_spark.kernels import Array, inline, kernel, uint64
from graphlab_spark.kernels.arrays import grouped, starts
from graphlab_spark.kernels.random_draws import below
from graphlab_spark.walks import copying, travelling
from graphlab_spark.walks.local import NOWHERE
from graphlab_spark.walks.steps import (
    Adjacency,
    Bias,
    back_or_trials,
    find,
    keeps_way_back,
    passes,
    sure_bits,
    trial_bits,
)
from graphlab_spark.walks.travelling import Step, key_of


class Lines(NamedTuple):
    """A block's share of the hubs' lines."""

    hubs: Array
    marks: Array  # hubs × (blocks + 1): where each block's stretch of a line starts, and the end
    ends: Array  # for each entry of the mirror rows, where it ends in its stretch; or empty
    block: int
    weighted: bool


class _Drawn(NamedTuple):
    """Walkers at their sure nodes, and their trials. Those at hubs come last, and await nodes."""

    walkers: Array
    counts: Array
    candidates: Array
    waiting: Array  # the walkers whose sure node is still a point


def stepper(links: Matrix, adjacency: Blocks[Adjacency], weighted: bool) -> travelling.Stepper:
    engine, bounds, hubs = links.engine, links.bounds, links.hubs
    lengths = copying.to_all(engine, engine.map(_stretches, adjacency, hubs))
    lines = engine.map(_lines, adjacency, lengths, hubs, engine.numbers(), weighted)

    def take_step(walkers: Blocks[Array], step: Step) -> Blocks[Array]:
        arrived = engine.exchange(_travel, walkers, bounds, lines)
        del walkers
        drawn, points = engine.split(engine.map(_draw, arrived, adjacency, lines, bounds, step), 2)
        del arrived
        drawn = engine.map(_filled, drawn, _ask(engine, points, _nodes_at, adjacency, lines))
        del points
        if step.number == 1 or step.bias.away == 1:
            return engine.map(getattr, drawn, "walkers")
        trials = engine.map(_trials, drawn, bounds, hubs)
        passed = _ask(engine, trials, _passing, adjacency, lines, bounds, step.bias)
        return engine.map(_decided, drawn, passed)

    return take_step


def _ask(
    engine: Engine, questions: Blocks[Any], answer: Callable[..., Array], *args: Any
) -> Blocks[Array]:
    """`questions` are rows, and the block that can answer each. Returns the answers in order."""
    order, asked = engine.split(engine.map(_by_block, questions, engine.blocks), 2)
    answers = engine.exchange(_answer_all, engine.exchange(list, asked), answer, *args)
    return engine.map(_in_order, order, answers)


def _by_block(questions: tuple[Array, Array], blocks: int) -> tuple[Array, list[Array]]:
    rows, to = questions
    groups = grouped(to, blocks, np.arange(len(rows)))
    return np.concatenate(groups), [rows[group] for group in groups]


def _answer_all(inbox: list[Array], answer: Callable[..., Array], *args: Any) -> list[Array]:
    return [answer(rows, *args) for rows in inbox]


def _in_order(order: Array, answers: list[Array]) -> Array:
    out = np.empty(len(order), answers[0].dtype)
    out[order] = np.concatenate(answers)
    return out


def _stretches(adjacency: Adjacency, hubs: Array) -> Array:
    totals = adjacency.totals if len(adjacency.totals) else np.diff(adjacency.indptr)
    return totals[-len(hubs) :].astype(np.float64)


def _lines(
    adjacency: Adjacency, lengths: list[Array], hubs: Array, block: int, weighted: bool
) -> Lines:
    marks = np.column_stack([np.zeros(len(hubs)), *lengths]).cumsum(axis=1)
    rows = pairwise(adjacency.indptr[-len(hubs) - 1 :])
    ends = [adjacency.weights[first:stop].cumsum(dtype=np.float64) for first, stop in rows]
    return Lines(hubs, marks, np.concatenate(ends), block, weighted)


def _travel(walkers: Array, bounds: Array, lines: Lines) -> Any:
    to, going = np.full(len(walkers), lines.block, np.uint16), walkers[:, -1] != NOWHERE
    to[going] = holders(walkers[going, -1], walkers[going, -2], bounds, lines.hubs)
    return travelling.by_block(walkers, to, len(bounds) - 1)


def _draw(
    inbox: list[Array], adjacency: Adjacency, lines: Lines, bounds: Array, step: Step
) -> tuple[_Drawn, tuple[Array, Array]]:
    walkers, base = travelling.extended(inbox), bounds[lines.block]
    numbers = hub_numbers(walkers[:, -2], lines.hubs)
    others, at_hubs, numbers = walkers[numbers < 0], walkers[numbers >= 0], numbers[numbers >= 0]
    if step.is_first_order:
        travelling.pick_all(adjacency, base, step, others)
        counts, candidates = np.zeros(len(others), np.uint32), np.empty(0, np.uint32)
    else:
        trials = travelling.propose_all(adjacency, base, step, others)
        counts, candidates = travelling.list_trials(adjacency, base, step, others, trials)

    sure, trials = _propose(adjacency, lines, step, step.is_first_order, at_hubs, numbers)
    waiting = np.flatnonzero(sure >= 0)
    tried = _trial_points(lines, step, at_hubs, numbers, trials)
    asked_of = np.append(numbers[waiting], np.repeat(numbers, trials))
    points = np.column_stack([asked_of, np.append(sure[waiting], tried)])
    drawn = _Drawn(
        np.vstack([others, at_hubs]), np.append(counts, trials), candidates, len(others) + waiting
    )
    return drawn, (points, _holders_of(points, lines.marks))


def _filled(drawn: _Drawn, nodes: Array) -> _Drawn:
    drawn.walkers[drawn.waiting, -1] = nodes[: len(drawn.waiting)]
    return drawn._replace(candidates=np.append(drawn.candidates, nodes[len(drawn.waiting) :]))


def _trials(drawn: _Drawn, bounds: Array, hubs: Array) -> tuple[Array, Array]:
    previous = np.repeat(drawn.walkers[:, -3], drawn.counts)
    pairs = np.column_stack([previous, drawn.candidates])
    return pairs, holders(previous, drawn.candidates, bounds, hubs)


def _decided(drawn: _Drawn, passed: Array) -> Array:
    passing = np.flatnonzero(passed)
    walkers = np.searchsorted(starts(drawn.counts), passing, "right") - 1
    is_first = np.diff(walkers, prepend=-1) > 0
    drawn.walkers[walkers[is_first], -1] = drawn.candidates[passing[is_first]]
    return drawn.walkers


@inline
def _mirror(adjacency: Adjacency, lines: Lines, hub: int) -> tuple[int, int]:
    """The first entry of a hub's mirror row, and how many it has."""
    row = len(adjacency.indptr) - 1 - len(lines.hubs) + hub
    return adjacency.indptr[row], adjacency.indptr[row + 1] - adjacency.indptr[row]


@inline
def _point(length: float, weighted: bool, bits: int) -> float:
    if weighted:
        return np.int64(bits >> uint64(12)) * 2.0**-52 * length
    return float(below(bits, int(length)))


@kernel
def _propose(
    adjacency: Adjacency, lines: Lines, step: Step, first_order: bool, walkers: Array, hubs: Array
) -> tuple[Array, Array]:
    """As `steps.propose`, but the sure node is a point, or -1 if the walker has it already.

    `hubs` has the number of the hub at which each walker is.
    """
    sure, trials = np.full(len(walkers), -1.0), np.zeros(len(walkers), np.int64)
    for i in range(len(walkers)):
        length, key = lines.marks[hubs[i], -1], key_of(step, walkers[i, 0])
        walkers[i, -1] = NOWHERE
        if length == 0:
            continue
        low = way_back = 0.0
        if not first_order:
            first, count = _mirror(adjacency, lines, hubs[i])
            at = find(adjacency.targets, first, count, walkers[i, -3])
            if at >= 0:
                way_back, low = 1.0, lines.marks[hubs[i], lines.block]
                if lines.weighted:
                    way_back = adjacency.weights[at]
                    low += lines.ends[at - len(adjacency.weights) + len(lines.ends)] - way_back
                else:
                    low += at - first
            goes_back, trials[i] = back_or_trials(length, way_back, key, step.bias)
            if goes_back:
                walkers[i, -1] = walkers[i, -3]
                continue
        attempt = 0
        while True:
            sure[i] = _point(length, lines.weighted, sure_bits(key, attempt))
            attempt += 1
            if not low <= sure[i] < low + way_back or keeps_way_back(key, attempt, step.bias):
                break
    return sure, trials


@kernel
def _trial_points(lines: Lines, step: Step, walkers: Array, hubs: Array, trials: Array) -> Array:
    points, found = np.empty(trials.sum()), 0
    for i in range(len(walkers)):
        key = key_of(step, walkers[i, 0])
        for trial in range(trials[i]):
            points[found] = _point(lines.marks[hubs[i], -1], lines.weighted, trial_bits(key, trial))
            found += 1
    return points


@kernel
def _holders_of(points: Array, marks: Array) -> Array:
    blocks = np.empty(len(points), np.uint16)
    for i in range(len(points)):
        blocks[i] = np.searchsorted(marks[int(points[i, 0])], points[i, 1], side="right") - 1
    return blocks


@kernel
def _nodes_at(points: Array, adjacency: Adjacency, lines: Lines) -> Array:
    nodes = np.empty(len(points), np.uint32)
    for i in range(len(points)):
        hub = int(points[i, 0])
        first, count = _mirror(adjacency, lines, hub)
        along = points[i, 1] - lines.marks[hub, lines.block]
        slot = int(along)
        if lines.weighted:
            start = first - len(adjacency.weights) + len(lines.ends)
            slot = np.searchsorted(lines.ends[start : start + count], along, side="right")
        nodes[i] = adjacency.targets[first + min(slot, count - 1)]
    return nodes


@kernel
def _passing(pairs: Array, adjacency: Adjacency, lines: Lines, bounds: Array, bias: Bias) -> Array:
    passed, numbers = np.empty(len(pairs), np.bool_), hub_numbers(pairs[:, 0], lines.hubs)
    for i in range(len(pairs)):
        if numbers[i] >= 0:
            first, count = _mirror(adjacency, lines, numbers[i])
        else:
            row = pairs[i, 0] - bounds[lines.block]
            first, count = adjacency.indptr[row], adjacency.indptr[row + 1] - adjacency.indptr[row]
        passed[i] = passes(adjacency.targets, first, count, pairs[i, 0], pairs[i, 1], bias)
    return passed
