"""Makes a `Matrix` from entries that any block may hold, in any order, with repeats."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.graph.hubs import SplitMatrix, SplitRows, find_hubs, hub_numbers
from graphlab_spark.graph.matrix import NO_HUBS, NO_WEIGHTS, Csr, Matrix
from graphlab_spark.kernels import Array, in_parallel, kernel
from graphlab_spark.kernels.arrays import grouped, joined, ranked, starts

_ENTRIES_PER_SORT = 1 << 17
# A block that needs this share of the nodes pulls them all, which spares picking out their rows.
_NEARLY_ALL = 0.8


@dataclass(frozen=True)
class Entries:
    """Entries of a matrix, in any order."""

    pairs: Array  # uint64: the row's position in node order, then the column's, 32 bits each
    weights: Array | None = None  # float64. Repeats add up; without weights they count once.

    @staticmethod
    def of(rows: Array, columns: Array, weights: Array | None = None) -> "Entries":
        pairs = np.empty((len(rows), 2), np.uint32)
        pairs[:, 1], pairs[:, 0] = rows, columns
        return Entries(pairs.view(np.uint64).ravel(), weights)

    @staticmethod
    def concatenate(many: list["Entries"]) -> "Entries":
        weights = [one.weights for one in many if one.weights is not None]
        return Entries(joined([one.pairs for one in many]), joined(weights) if weights else None)

    @property
    def rows(self) -> Array:
        return self.pairs.view(np.uint32)[1::2]

    @property
    def columns(self) -> Array:
        return self.pairs.view(np.uint32)[::2]

    def grouped(self, groups: Array, count: int) -> list["Entries"]:
        weights = [None] * count if self.weights is None else grouped(groups, count, self.weights)
        return list(map(Entries, grouped(groups, count, self.pairs), weights))


def entries_of(rows: Csr | SplitRows, columns: Array, bounds: Array, block: int) -> Entries:
    """The entries that a block holds, in the order of its part."""
    csr, hubs = (rows.part, rows.hubs) if isinstance(rows, SplitRows) else (rows, NO_HUBS)
    positions = np.append(np.arange(bounds[block], bounds[block + 1], dtype=np.uint32), hubs)
    weights = csr.weights.astype(np.float64) if len(csr.weights) else None
    return Entries.of(np.repeat(positions, csr.counts()), columns[csr.indices], weights)


def hubs_among(
    engine: Engine, entries: Blocks[Entries], directed: bool, limit: int | None
) -> Array:
    """The nodes with more than `limit` edges, in and out. Without a limit, nothing is counted."""
    return find_hubs(engine, engine.map(_ends, entries, directed), limit) if limit else NO_HUBS


def assemble(
    engine: Engine,
    entries: Blocks[Entries],
    bounds: Blocks[Array],
    hubs: Array,
    count: bool = False,
) -> Matrix:
    """The rows of `hubs` are split. With `count`, unweighted entries weigh as their repeats."""
    if count and len(hubs):  # A pair of hubs may be repeated more often than a block can hold.
        entries, count = engine.map(_counted, entries), False
    inbox = engine.exchange(_to_holders, entries, bounds, hubs)
    del entries
    compressed = engine.map(_to_csr, inbox, bounds, hubs, engine.numbers(), count)
    arrays, columns = engine.split(compressed, 2)
    del inbox, compressed
    routes = engine.exchange(_ask_for, columns, bounds)
    parts = engine.map(_finish, arrays, routes, columns, bounds)
    del arrays, routes
    matrix = Matrix(engine, parts, columns, bounds, hubs)
    return SplitMatrix.of(matrix, parts) if len(hubs) else matrix


def all_entries(matrix: Matrix) -> Blocks[Entries]:
    engine = matrix.engine
    return engine.map(entries_of, matrix.rows, matrix.columns, matrix.bounds, engine.numbers())


def transpose(matrix: Matrix) -> Matrix:
    engine = matrix.engine
    return assemble(engine, engine.map(_flip, all_entries(matrix)), matrix.bounds, matrix.hubs)


def both_ways(matrix: Matrix, outward: float, inward: float) -> Matrix:
    """outward · A + inward · Aᵀ, with an entry for both directions even where it is 0."""
    engine, bounds, hubs = matrix.engine, matrix.bounds, matrix.hubs
    return assemble(
        engine, engine.map(_and_flipped, all_entries(matrix), outward, inward), bounds, hubs
    )


def owners(positions: Array, bounds: Array) -> Array:
    """The block of each position in node order."""
    out = np.zeros(len(positions), np.uint16)
    if len(bounds) > 2:
        _find_owners(positions, bounds, out)
    return out


def holders(rows: Array, columns: Array, bounds: Array, hubs: Array) -> Array:
    """The block of each entry: that of its row or, in a hub's row, that of its column."""
    if len(hubs):
        rows = np.where(hub_numbers(rows, hubs) < 0, rows, columns)
    return owners(rows, bounds)


@kernel
def _find_owners(positions: Array, bounds: Array, out: Array) -> None:
    blocks_per_node = (len(bounds) - 1) / max(bounds[-1], 1)
    for i in range(len(positions)):
        block = int(positions[i] * blocks_per_node)  # Blocks are of nearly one size.
        while positions[i] < bounds[block]:
            block -= 1
        while positions[i] >= bounds[block + 1]:
            block += 1
        out[i] = block


def _flip(entries: Entries) -> Entries:
    return Entries.of(entries.columns, entries.rows, entries.weights)


def _and_flipped(entries: Entries, outward: float, inward: float) -> Entries:
    weights = np.ones(len(entries.pairs)) if entries.weights is None else entries.weights
    flipped = _flip(Entries(entries.pairs, weights * inward))
    return Entries.concatenate([Entries(entries.pairs, weights * outward), flipped])


def _ends(entries: Entries, directed: bool) -> list[Array]:
    return [entries.rows, entries.columns] if directed else [entries.rows]


def _counted(entries: Entries) -> Entries:
    pairs, repeats = np.unique(entries.pairs, return_counts=True)
    return Entries(pairs, repeats.astype(np.float64))


def _to_holders(entries: Entries, bounds: Array, hubs: Array) -> list[Entries]:
    return entries.grouped(holders(entries.rows, entries.columns, bounds, hubs), len(bounds) - 1)


def _to_csr(
    inbox: list[Entries], bounds: Array, hubs: Array, block: int, count: bool
) -> tuple[tuple[Array, ...], Array]:
    first, rows = bounds[block], int(bounds[block + 1] - bounds[block])
    entries = Entries.concatenate(inbox)
    if len(hubs):  # The mirror rows follow the block's own. Several messages were joined in a copy.
        numbers, places = hub_numbers(entries.rows, hubs), entries.rows
        places -= np.uint32(first)
        places[numbers >= 0] = rows + numbers[numbers >= 0]
        first, rows = np.int64(0), rows + len(hubs)
        del numbers, places
    ranges, counts = _by_row_ranges(entries, first, rows), np.zeros(rows, np.int64)
    del entries

    def compress(some: Entries) -> tuple[Array, Array]:
        pairs, weights = _sorted(some)
        if count:
            firsts = np.flatnonzero(np.diff(pairs, prepend=~pairs[:1]))
            weights = np.diff(firsts, append=len(pairs)).astype(np.float32)
        return _distinct_columns(pairs, first, counts), weights

    done = in_parallel(compress, ranges)
    del ranges
    indices, weights = (np.concatenate(arrays) for arrays in zip(*done, strict=True))
    columns, indices = _pulled_nodes(indices, int(bounds[-1]), len(bounds) - 1)
    return (starts(counts), indices.view(np.int32), weights), columns


def _pulled_nodes(positions: Array, nodes: int, blocks: int) -> tuple[Array, Array]:
    """The nodes that a block pulls, and the place of each of `positions` among them."""
    if blocks > 1 and (nodes > 4 * len(positions) or nodes >= 2**31):
        return ranked(positions)
    if blocks > 1:
        is_pulled = np.zeros(nodes, bool)
        _mark(positions, is_pulled)
        if is_pulled.mean() < _NEARLY_ALL:
            places = np.cumsum(is_pulled, dtype=np.uint32) - np.uint32(1)
            return np.flatnonzero(is_pulled).astype(np.uint32), places.take(positions)
    return np.arange(nodes, dtype=np.uint32), positions


@kernel
def _mark(positions: Array, marks: Array) -> None:
    for position in positions:
        marks[position] = True


def _by_row_ranges(entries: Entries, first: int, rows: int) -> list[Entries]:
    """Copies of the entries, in groups that fit the cache and so sort fast."""
    ranges = min(len(entries.pairs) // _ENTRIES_PER_SORT + 1, 1 << 12)
    shift = (rows // ranges).bit_length()
    groups = np.empty(len(entries.pairs), np.uint16)
    _range_of(entries.pairs, first, shift, groups)
    return entries.grouped(groups, (rows >> shift) + 2)


@kernel
def _range_of(pairs: Array, first: int, shift: int, out: Array) -> None:
    for i in range(len(pairs)):
        out[i] = (np.int64(pairs[i] >> np.uint64(32)) - first) >> shift


def _sorted(entries: Entries) -> tuple[Array, Array]:
    """The pairs in order, and the total weight of each distinct one."""
    if entries.weights is None or len(entries.pairs) == 0:
        entries.pairs.sort()
        return entries.pairs, NO_WEIGHTS
    order = np.argsort(entries.pairs)
    pairs, weights = entries.pairs[order], entries.weights[order]
    is_first = np.append(True, pairs[1:] != pairs[:-1])
    # Repeats are added smallest first, so that the order of the rows changes no bit.
    repeats = np.flatnonzero(~(is_first & np.append(is_first[1:], True)))
    weights[repeats] = weights[repeats[np.lexsort((weights[repeats], pairs[repeats]))]]
    return pairs, np.add.reduceat(weights, np.flatnonzero(is_first)).astype(np.float32)


@kernel
def _distinct_columns(pairs: Array, first: int, counts: Array) -> Array:
    """The columns of the distinct pairs. Also adds their number in each row to `counts`."""
    columns, found = np.empty(len(pairs), np.uint32), 0
    for i in range(len(pairs)):
        if i == 0 or pairs[i] != pairs[i - 1]:
            counts[np.int64(pairs[i] >> np.uint64(32)) - first] += 1
            columns[found] = pairs[i]
            found += 1
    return columns[:found]


def rows_by_owner(positions: Array, bounds: Array) -> list[Array]:
    """Ascending positions, as the rows that they are in each block."""
    wanted = np.split(positions, np.searchsorted(positions, bounds[1:-1]))
    return [(nodes - first).astype(np.int32) for nodes, first in zip(wanted, bounds, strict=False)]


def _ask_for(columns: Array, bounds: Array) -> list[Any]:
    if len(columns) == bounds[-1]:
        return [slice(None)] * (len(bounds) - 1)
    return rows_by_owner(columns, bounds)


def _finish(
    arrays: tuple[Array, Array, Array], routes: list[Array | slice], columns: Array, bounds: Array
) -> Csr:
    return Csr(*arrays, routes, np.searchsorted(columns, bounds))
