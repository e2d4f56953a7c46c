"""A matrix whose longest rows are split among the blocks, as in PowerGraph (Gonzalez et al., 2012).

A *hub* is a node with too many edges for one block. Each entry of its row lies in the block that
owns the entry's column, so a hub pulls nothing from other blocks. A block's *part* of the matrix
has its own rows, with those of hubs left empty, and then a *mirror* row for every hub of the graph.

If c is a hub in the example of `matrix.py`, its mirror row is "a b" in block 0 and "d" in block 1.
"""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.engine.selections import take
from graphlab_spark.errors import InputError
from graphlab_spark.graph.matrix import NO_SCALE, Csr, Matrix, concatenated
from graphlab_spark.kernels import Array, kernel
from graphlab_spark.kernels.compact import Compact


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise InputError(
        "This method reads a node's edges one by one, but the graph has a node with so many that "
        "they are split among the blocks. Give what `links.pull` returns, unchanged, to `times` or "
        "`mean` of the same matrix, or work on `links.parts`. Or run with --blocks 1, or drop that "
        "node's edges with --max-degree."
    )


@dataclass(frozen=True)
class Pulled:
    """What `pull` gives a block of a split matrix. Only that matrix's rows can use it."""

    values: Any
    products: Array  # the whole rows of the block's own hubs, times the values
    sums: Array  # of those rows, which tell one matrix from another

    __array__ = __getitem__ = _refuse


@dataclass(frozen=True)
class SplitRows:
    """A block's rows in a split matrix. It has the sums and products of a `Csr`, but no entries."""

    part: Csr
    hubs: Array  # the positions of all hubs, ascending
    cuts: Array  # where each block's hubs start among them
    own_hubs: Array  # the rows of this block that are hubs
    hub_counts: Array  # of those
    hub_sums: Array

    indptr = indices = weights = property(_refuse)
    entry_rows = entry_weights = with_weights = _refuse

    def __len__(self) -> int:
        return len(self.part) - len(self.hubs)

    @property
    def routes(self) -> list[Array | slice]:
        return self.part.routes

    @property
    def sources(self) -> Array:
        return self.part.sources

    def counts(self) -> Array:
        return self._with_hubs(self.part.counts(), self.hub_counts)

    def sums(self) -> Array:
        return self._with_hubs(self.part.sums(), self.hub_sums)

    def times(self, pulled: Pulled, scale: Array = NO_SCALE) -> Array:
        if not isinstance(pulled, Pulled) or not np.array_equal(pulled.sums, self.hub_sums):
            _refuse()
        out = _some_rows(self.part, slice(len(self) + 1)).times(pulled.values, scale)
        out[self.own_hubs] = pulled.products * (scale[self.own_hubs, None] if len(scale) else 1)
        return out

    # So that `Csr.times` and its like, given to `map` as functions, work on these rows too.
    _counts, _times, _sums, mean = counts, times, property(sums), Csr.mean

    def _with_hubs(self, of_part: Array, of_hubs: Array) -> Array:
        values = of_part[: len(self)].copy()
        values[self.own_hubs] = of_hubs
        return values


@dataclass(frozen=True)
class SplitMatrix(Matrix):
    """A `Matrix` with hubs. Its `rows` are `SplitRows`."""

    @staticmethod
    def of(matrix: Matrix, parts: Blocks[Csr]) -> "SplitMatrix":
        """With the columns, bounds and hubs of `matrix`."""
        engine, place = matrix.engine, (matrix.hubs, matrix.bounds)
        totals = engine.exchange(_mirror_totals, parts, *place)
        rows: Any = engine.map(_split_rows, parts, totals, *place, engine.numbers())
        return SplitMatrix(engine, rows, matrix.columns, matrix.bounds, matrix.hubs)

    @property
    def parts(self) -> Blocks[Csr]:
        return self.engine.map(getattr, self.rows, "part")

    def with_parts(self, parts: Blocks[Csr]) -> Matrix:
        return SplitMatrix.of(self, parts)

    def pull(self, values: Blocks[Any]) -> Blocks[Any]:
        pulled = self.at_columns(values)
        products = self.engine.exchange(_mirror_products, self.rows, pulled)
        return self.engine.map(_pulled, self.rows, pulled, products)

    def at_rows(self, values: Blocks[Any]) -> Blocks[Any]:
        return self.engine.map(_appended, values, self.engine.exchange(_of_hubs, self.rows, values))

    def combined(self, values: Blocks[Array], combine: np.ufunc = np.add) -> Blocks[Array]:
        return self.engine.map(_combined, self.rows, values, self.of_mirrors(values), combine)

    def of_mirrors(self, values: Blocks[Array]) -> Blocks[list[Array]]:
        """From a value for each row of the parts, what every block has for a block's own hubs."""
        return self.engine.exchange(_to_hubs, self.rows, values)

    def entries_before(self) -> Blocks[Array] | int:
        engine = self.engine
        counts = self.of_mirrors(engine.map(Csr.counts, self.parts))
        return engine.map(_after_zeros, self.rows, engine.exchange(sums_before, counts))


def find_hubs(engine: Engine, ends: Blocks[list[Array]], limit: int) -> Array:
    """The positions that occur more than `limit` times in all blocks' arrays together."""
    # Such a position has more than its share of the limit in some block.
    suspects = np.unique(engine.gather(engine.map(_frequent, ends, limit // engine.blocks)))
    if not len(suspects):
        return suspects
    return suspects[engine.total(engine.map(_occurrences, ends, suspects)) > limit]


@kernel
def hub_numbers(positions: Array, hubs: Array) -> Array:
    """Each position's place among the hubs, or -1."""
    numbers = np.empty(len(positions), np.int32)
    for i in range(len(positions)):
        at = np.searchsorted(hubs, positions[i])
        numbers[i] = at if at < len(hubs) and hubs[at] == positions[i] else -1
    return numbers


def mirror_rows(part: Csr, hubs: Array) -> Csr:
    return _some_rows(part, slice(len(part) - len(hubs), None))


def sums_before(values: list[Array]) -> Array:
    return np.cumsum([np.zeros_like(values[0]), *values[:-1]], axis=0)


def _some_rows(csr: Csr, span: slice) -> Csr:
    return replace(csr, indptr=csr.indptr[span])


def _frequent(ends: list[Array], limit: int) -> Array:
    ordered = np.concatenate(ends)
    ordered.sort()
    firsts = ordered[: max(len(ordered) - limit, 0)]
    return np.unique(firsts[firsts == ordered[limit:]])


def _occurrences(ends: list[Array], positions: Array) -> Array:
    numbers = (hub_numbers(some, positions) + 1 for some in ends)
    return np.sum([np.bincount(n, minlength=len(positions) + 1)[1:] for n in numbers], axis=0)


def _mirror_totals(part: Csr, hubs: Array, bounds: Array) -> list[Array]:
    mirrors = mirror_rows(part, hubs)
    sums = mirrors.exact_sums() if len(part.weights) else mirrors.counts()
    totals = np.column_stack([mirrors.counts(), sums]).astype(np.float64)
    return np.split(totals, np.searchsorted(hubs, bounds[1:-1]))


def _split_rows(
    part: Csr, totals: list[Array], hubs: Array, bounds: Array, block: int
) -> SplitRows:
    cuts = np.searchsorted(hubs, bounds)
    own = hubs[cuts[block] : cuts[block + 1]].astype(np.int64) - bounds[block]
    return SplitRows(part, hubs, cuts, own, *np.sum(totals, axis=0).T.copy())


def _mirror_products(rows: SplitRows, pulled: Any) -> list[Array]:
    if not (isinstance(pulled, Compact) or (isinstance(pulled, np.ndarray) and pulled.ndim == 2)):
        _refuse()
    return np.split(mirror_rows(rows.part, rows.hubs).times(pulled), rows.cuts[1:-1])


def _pulled(rows: SplitRows, values: Any, products: list[Array]) -> Pulled:
    return Pulled(values, np.array(products, np.float64).sum(axis=0), rows.hub_sums)


def _of_hubs(rows: SplitRows, values: Any) -> list[Any]:
    return [take(values, rows.own_hubs)] * len(rows.routes)


def _appended(values: Any, inbox: list[Any]) -> Any:
    return concatenated([values, *inbox])


def _to_hubs(rows: SplitRows, values: Array) -> list[Array]:
    return np.split(values[len(rows) :].copy(), rows.cuts[1:-1])


def _combined(rows: SplitRows, values: Array, inbox: list[Array], combine: np.ufunc) -> Array:
    own = values[: len(rows)].copy()
    own[rows.own_hubs] = combine.reduce([own[rows.own_hubs], *inbox])
    return own


def _after_zeros(rows: SplitRows, inbox: list[Array]) -> Array:
    return np.concatenate([np.zeros(len(rows), np.int64), *inbox])
