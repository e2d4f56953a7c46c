"""Which nodes the seeds reach, in how many hops, and from which seed."""

import itertools
from typing import Any

import numpy as np

from graphlab_spark.engine import Blocks
from graphlab_spark.graph.assembly import rows_by_owner
from graphlab_spark.graph.matrix import Csr, Matrix
from graphlab_spark.kernels import Array, kernel, over_rows, uint64
from graphlab_spark.kernels.arrays import ranked, starts

NO_PATH = np.iinfo(np.int64).max
HOP = 1 << 32

_HOPS_PER_TEST = 3
# Most graphs are crossed in this many hops. What is left then is searched in one block, if it fits.
_SHORT_PATH = 9
_MEMORY_PER_ARC = 160


def nearest_seeds(
    links: Matrix, is_seed: Blocks[Array], positions: Blocks[Array], most_hops: int | None = None
) -> Blocks[Array]:
    """Each node's nearest seed, by breadth-first search along the entries of its own row.

    The result is `hops * HOP + the seed's position`, or NO_PATH. A tie goes to the first seed.
    """
    engine = links.engine
    found: Blocks[Any] = engine.map(np.where, is_seed, positions, NO_PATH)
    for hop in itertools.count(1):
        found = links.combined(engine.map(_step, *links.with_ends(found, found)), np.minimum)
        if hop == most_hops:
            break
        if hop % _HOPS_PER_TEST == 0:
            frontier, arcs_left = engine.total(engine.map(_progress, links.rows, found, hop))
            if not (frontier and arcs_left):
                break
            if hop >= _SHORT_PATH and arcs_left * _MEMORY_PER_ARC <= engine.memory:
                return _search_in_one_block(links, found, positions, most_hops)
    return found


def nearest_others(links: Matrix, nearest: Blocks[Array]) -> Blocks[Array]:
    """Like `nearest`, but a seed gets the nearest seed other than itself. For symmetric links.

    The path to it crosses an edge whose ends have different nearest seeds (Mehlhorn, 1988), so
    one pass over the edges is enough.
    """
    engine = links.engine
    offers = engine.exchange(_crossings, *links.with_ends(nearest, nearest), links.bounds)
    return engine.map(_with_best_offers, nearest, offers)


def values_of_nearest(
    links: Matrix, nearest: Blocks[Array], values: Blocks[Array], otherwise: Array | float
) -> Blocks[Array]:
    """For each node, the row of `values` that its nearest seed has."""
    engine = links.engine
    seeds, places = engine.split(engine.map(_distinct_seeds, nearest), 2)
    asked = engine.exchange(rows_by_owner, seeds, links.bounds)
    return engine.map(_placed, nearest, places, engine.exchange(_answer, values, asked), otherwise)


def farthest(nearest: Array) -> int:
    """The most hops from a node to its nearest seed."""
    return int(nearest[nearest != NO_PATH].max(initial=0) // HOP)


def only_reached(probabilities: Array, nearest: Array) -> Array:
    """The probabilities, with NaN where a node has no nearest seed."""
    return np.where((nearest == NO_PATH)[:, None], np.float32(np.nan), probabilities)


def _step(csr: Csr, found: Array, pulled: Array) -> Array:
    found = found.copy()
    over_rows(_relax, csr.indptr, csr.indices, pulled, found)
    return found


def _progress(csr: Csr, found: Array, hop: int) -> Array:
    """The nodes that this hop reached, and the arcs of those that are still unreached."""
    return np.array([(found // HOP == hop).sum(), csr.counts()[found == NO_PATH].sum()])


def _search_in_one_block(
    links: Matrix, found: Blocks[Array], positions: Blocks[Array], most_hops: int | None
) -> Blocks[Array]:
    """Send the unreached nodes to the first block, where a hop costs no round."""
    engine = links.engine
    parts = engine.exchange(
        _unreached_part,
        *links.with_ends(found, found),
        links.at_rows(positions),
        links.columns,
        engine.blocks,
    )
    searched = engine.exchange(_search, parts, most_hops)
    return links.combined(engine.map(_with_searched, links.at_rows(found), searched), np.minimum)


def _unreached_part(
    csr: Csr, found: Array, pulled: Array, positions: Array, columns: Array, blocks: int
) -> list[tuple[Array, ...] | None]:
    """The unreached nodes that have arcs, their next step, and their arcs to unreached nodes."""
    is_open = found == NO_PATH
    arcs = np.repeat(is_open, csr.counts())
    rows = np.flatnonzero(is_open & (csr.counts() > 0))
    part = (
        rows,
        positions[rows].astype(np.uint32),
        _step(csr, found, pulled)[rows],
        csr.counts()[rows],
        columns[csr.indices[arcs]],
    )
    return [part, *[None] * (blocks - 1)]


def _search(
    parts: list[tuple[Array, ...]], most_hops: int | None
) -> list[tuple[Array, ...] | None]:
    from scipy.sparse import csc_array

    if parts[0] is None:
        return [None] * len(parts)
    rows, *rest = zip(*parts, strict=True)
    positions, steps, counts, ends = map(np.concatenate, rest)
    nodes, numbers = np.unique(positions, return_inverse=True)  # A split hub has several rows.
    found = np.full(len(nodes), NO_PATH)
    np.minimum.at(found, numbers, steps)
    places = np.searchsorted(nodes, ends)
    places[nodes.take(places, mode="clip") != ends] = len(nodes)  # A column that is never read.
    shape = len(nodes), len(nodes) + 1
    inward = csc_array((np.ones(len(ends), bool), (np.repeat(numbers, counts), places)), shape)
    _breadth_first(inward.indptr.astype(np.int64), inward.indices.astype(np.int32), found)
    if most_hops:
        found[found // HOP > most_hops] = NO_PATH
    cuts = starts([len(own) for own in rows])[1:-1]
    return list(zip(rows, np.split(found[numbers], cuts), strict=True))


def _with_searched(found: Array, inbox: list[tuple[Array, ...]]) -> Array:
    found = found.copy()
    found[inbox[0][0]] = inbox[0][1]
    return found


def _distinct_seeds(nearest: Array) -> tuple[Array, Array]:
    return ranked(nearest[nearest != NO_PATH] % HOP)


def _answer(values: Array, asked: list[Array]) -> list[Array]:
    return [values[rows] for rows in asked]


def _placed(nearest: Array, places: Array, answers: list[Array], otherwise: Array | float) -> Array:
    values = np.concatenate(answers)
    out = np.full((len(nearest), *values.shape[1:]), otherwise, values.dtype)
    out[nearest != NO_PATH] = values[places]
    return out


def _crossings(csr: Csr, nearest: Array, pulled: Array, bounds: Array) -> list[tuple[Array, Array]]:
    """For each seed, the shortest path to another seed that this block's edges give."""
    paths = np.full(len(nearest), NO_PATH)
    over_rows(_cross, csr.indptr, csr.indices, nearest, pulled, paths)
    seeds, places = _distinct_seeds(nearest)
    best = np.full(len(seeds), NO_PATH)
    np.minimum.at(best, places, paths[nearest != NO_PATH])
    cuts = np.searchsorted(seeds, bounds[1:-1])
    return list(zip(rows_by_owner(seeds, bounds), np.split(best, cuts), strict=True))


def _with_best_offers(nearest: Array, offers: list[tuple[Array, Array]]) -> Array:
    others = np.where(nearest < HOP, NO_PATH, nearest)
    for rows, paths in offers:
        others[rows] = np.minimum(others[rows], paths)
    return others


@kernel
def _relax(
    start: int, stop: int, indptr: Array, indices: Array, pulled: Array, found: Array
) -> None:
    for i in range(start, stop):
        if found[i] == NO_PATH:
            best = NO_PATH
            for e in range(indptr[i], indptr[i + 1]):
                best = min(best, pulled[uint64(indices[uint64(e)])])
            found[i] = best if best == NO_PATH else best + HOP


@kernel
def _breadth_first(indptr: Array, indices: Array, found: Array) -> None:
    """Go on from the nodes that are found, which are all equally far from their seeds."""
    queue, head, tail = np.empty(len(found), np.int64), 0, 0
    for i in range(len(found)):
        if found[i] != NO_PATH:
            queue[tail] = i
            tail += 1
    while head < tail:
        i = queue[head]
        head += 1
        for e in range(indptr[i], indptr[i + 1]):
            j = indices[e]
            if found[j] == NO_PATH:
                queue[tail] = j
                tail += 1
            found[j] = min(found[j], found[i] + HOP)


@kernel
def _cross(
    start: int, stop: int, indptr: Array, indices: Array, own: Array, pulled: Array, paths: Array
) -> None:
    for i in range(start, stop):
        best, seed = NO_PATH, own[i] & (HOP - 1)
        for e in range(indptr[i], indptr[i + 1]):
            theirs = pulled[uint64(indices[uint64(e)])]
            best = min(best, NO_PATH if theirs & (HOP - 1) == seed else theirs)
        if best != NO_PATH and own[i] != NO_PATH:
            paths[i] = best + own[i] - seed + HOP
