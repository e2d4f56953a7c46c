"""A sparse nodes × nodes matrix that is cut into blocks of rows.

Take six nodes in two blocks, with the edges a-b, a-c, b-c, c-d, d-e, d-f and e-f.

      block 0  |  block 1
     a         |         e
     | >  c ---|--- d  < |
     b         |         f

A block holds the *rows* of its own nodes. The nodes that those rows point to are its *pulled*
nodes, and `indices` are places among them. Its *routes* say which of its rows each block pulls.

                 block 0                     block 1
    rows         a: b c                      d: c e f
                 b: a c                      e: d f
                 c: a b d                    f: d e
    pulled       a b c d                     c d e f
    `columns`    0 1 2 3                     2 3 4 5
    `indptr`     0 2 4 7                     0 3 5 7
    `indices`    1 2, 0 2, 0 1 3             0 2 3, 1 3, 1 2
    `routes`     to block 0: 0 1 2 (a b c)   to block 0: 0 (d)
                 to block 1: 2 (c)           to block 1: 0 1 2 (d e f)
    `sources`    0 3 4                       0 1 4

To multiply by a value for each node, the blocks send their values along their routes, and each
joins what it receives in the order of the senders. That is `pull`. Only the values of c and d
cross between the blocks, and each crosses once, however many rows there point to it. `Csr.times`
then needs nothing from another block.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.engine import Blocks, Engine, Selections
from graphlab_spark.kernels import Array, aligned_zeros, kernel, over_rows, prefetch, uint64
from graphlab_spark.kernels.compact import Compact
from graphlab_spark.kernels.lanes import fma, load, load_first, repeat, store, store_first

NO_WEIGHTS = np.empty(0, np.float32)
NO_SCALE = np.empty(0, np.float32)
NO_HUBS = np.empty(0, np.uint32)
# Entries are summed in runs, or float32 would stop noticing what is added at a hub.
_RUN = 256


@dataclass(frozen=True)
class Csr:
    """One block's rows. A row's entries are in node order, whatever the number of blocks."""

    indptr: Array  # int64
    indices: Array  # int32: places among the nodes that this block pulls
    weights: Array  # float32; empty when all are 1
    routes: list[Array | slice]  # for each block, the rows of ours that it pulls
    sources: Array  # where each block's nodes start among the pulled ones

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def counts(self) -> Array:
        """The number of entries in each row."""
        return self._counts()

    def _counts(self) -> Array:
        return np.diff(self.indptr)

    def entry_rows(self) -> Array:
        return np.repeat(np.arange(len(self), dtype=np.int32), self.counts())

    def entry_weights(self) -> Array:
        return self.weights if len(self.weights) else np.ones(len(self.indices), np.float32)

    def sums(self) -> Array:
        """Each row's total weight, as float32. Do not change it."""
        return self._sums

    @cached_property
    def _sums(self) -> Array:
        return (self.exact_sums() if len(self.weights) else self.counts()).astype(np.float32)

    def exact_sums(self) -> Array:
        out = np.zeros(len(self))
        over_rows(_add_rows, self.indptr, self.weights, out)
        return out

    def with_weights(self, weights: Array) -> "Csr":
        return replace(self, weights=weights.astype(np.float32, copy=False))

    def times(self, pulled: Array | Compact, scale: Array = NO_SCALE) -> Array:
        """diag(scale) · rows · pulled, as float32."""
        return self._times(pulled, scale)

    def _times(self, pulled: Array | Compact, scale: Array) -> Array:
        if isinstance(pulled, Compact):
            x, x_scale = pulled.values, pulled.scales
        else:
            x, x_scale = np.ascontiguousarray(pulled, np.float32), NO_SCALE
        out = aligned_zeros(len(self), x.shape[1])
        arrays = self.indptr, self.indices, self.weights, scale
        if x.shape[1] == 1 and not len(x_scale):
            over_rows(_multiply_column, *arrays, x.ravel(), out.ravel())
        else:
            over_rows(_multiply, *arrays, x, x_scale, out)
        return out

    def mean(self, pulled: Array | Compact, factor: float = 1.0) -> Array:
        """`factor` times the weighted mean of each row's nodes, or 0."""
        return self.times(pulled, np.float32(factor) * power(self.sums(), -1))


@dataclass(frozen=True)
class Matrix:
    """A sparse matrix over all blocks.

    For sums, products and means of whole rows, use `rows` and `pull`. To work on single entries,
    use `parts`, `at_rows`, `at_columns` and `combined`. A block's *part* is the entries that it
    holds. Those are just its rows, unless the rows of hubs are split, as `hubs.py` describes.
    """

    engine: Engine
    rows: Blocks[Csr]
    columns: Blocks[Array]  # uint32: the position in node order of each pulled node
    bounds: Blocks[Array]  # the position at which each block starts, and the node count
    hubs: Array = field(default_factory=NO_HUBS.copy)  # the positions of the split rows

    @property
    def parts(self) -> Blocks[Csr]:
        """The entries that each block holds."""
        return self.rows

    def with_parts(self, parts: Blocks[Csr]) -> "Matrix":
        return replace(self, rows=parts)

    def pull(self, values: Blocks[Any]) -> Blocks[Any]:
        """Fetch what `times` and `mean` of the `rows` need. `values` has a row for each node."""
        return self.at_columns(values)

    def at_columns(self, values: Blocks[Any]) -> Blocks[Any]:
        """From a value for each node, give each block those of its pulled nodes."""
        return self.engine.map(concatenated, self.engine.exchange(_select, self.rows, values))

    def at_rows(self, values: Blocks[Any]) -> Blocks[Any]:
        """From a value for each node, one for each row of the `parts`."""
        return values

    def with_ends(
        self, of_rows: Blocks[Any], of_columns: Blocks[Any]
    ) -> tuple[Blocks[Csr], Blocks[Any], Blocks[Any]]:
        """The `parts`, and values for both ends of their entries."""
        return self.parts, self.at_rows(of_rows), self.at_columns(of_columns)

    def combined(self, values: Blocks[Array], combine: np.ufunc = np.add) -> Blocks[Array]:
        """From a value for each row of the `parts`, one for each node."""
        return values

    def entries_before(self) -> Blocks[Array] | int:
        """For each row of the `parts`, how many entries its node has in earlier blocks."""
        return 0

    def push(self, values: Blocks[Array]) -> Blocks[Array]:
        """The reverse of `at_columns`: send pulled nodes' values to their owners, to add up."""
        inbox = self.engine.exchange(_cut, self.rows, values)
        return self.engine.map(_add_up, self.rows, inbox)

    def times(self, values: Blocks[Array]) -> Blocks[Array]:
        return self.engine.map(Csr.times, self.rows, self.pull(values))

    def mean(self, values: Blocks[Array]) -> Blocks[Array]:
        """The weighted mean of each node's neighbours, or 0."""
        return self.engine.map(Csr.mean, self.rows, self.pull(values))

    def reweighted(self, weights: Blocks[Array]) -> "Matrix":
        return self.with_parts(self.engine.map(Csr.with_weights, self.parts, weights))

    def counts(self) -> Blocks[Array]:
        return self.engine.map(Csr.counts, self.rows)

    def sums(self) -> Blocks[Array]:
        return self.engine.map(Csr.sums, self.rows)


def power(values: Array, exponent: float) -> Array:
    """values ** exponent, and 0 where a value is 0: for scaling by degrees."""
    with np.errstate(divide="ignore", invalid="ignore"):  # The operator has fast paths.
        return np.where(values > 0, values**exponent, 0)


def _select(csr: Csr, values: Any) -> Selections:
    return Selections(values, csr.routes)


def concatenated(inbox: list[Any]) -> Any:
    """Join NumPy arrays, Arrow arrays or `Compact` rows."""
    if len(inbox) == 1:
        return inbox[0]
    if isinstance(inbox[0], Compact):
        return Compact.concatenate(inbox)
    return np.concatenate(inbox) if isinstance(inbox[0], np.ndarray) else pa.concat_arrays(inbox)


def _cut(csr: Csr, values: Array) -> list[Array]:
    return np.split(values, csr.sources[1:-1])


def _add_up(csr: Csr, inbox: list[Array]) -> Array:
    total = np.zeros((len(csr), *inbox[0].shape[1:]), inbox[0].dtype)
    for route, values in zip(csr.routes, inbox, strict=True):
        total[route] += values
    return total


@kernel
def _add_rows(start: int, stop: int, indptr: Array, weights: Array, out: Array) -> None:
    for i in range(start, stop):
        for e in range(indptr[i], indptr[i + 1]):
            out[i] += weights[uint64(e)]


@kernel
def _multiply_column(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    weights: Array,
    scale: Array,
    x: Array,
    out: Array,
) -> None:
    for i in range(start, stop):
        total = 0.0
        for e in range(indptr[i], indptr[i + 1]):
            value = x[uint64(indices[uint64(e)])]
            total += value * weights[uint64(e)] if len(weights) else value
        out[i] = total * scale[i] if len(scale) else total


@kernel
def _multiply(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    weights: Array,
    scale: Array,
    x: Array,
    x_scale: Array,
    out: Array,
) -> None:
    """out[i] = scale[i] Σ_j w_ij x_scale[j] x[j], where an empty array stands for ones."""
    width, last = x.shape[1], len(indices) - 1
    factors = np.empty(_RUN, np.float32)
    for i in range(start, stop):
        factor = scale[i] if len(scale) else np.float32(1)
        for first in range(indptr[i], indptr[i + 1], _RUN):
            run, c = range(first, min(first + _RUN, indptr[i + 1])), 0
            for e in run:
                weight = factor * weights[uint64(e)] if len(weights) else factor
                if len(x_scale):
                    prefetch(x_scale, indices[uint64(min(e + 16, last))])
                    weight *= x_scale[uint64(indices[uint64(e)])]
                factors[uint64(e - first)] = weight
            while c + 32 <= width:
                a0 = a1 = a2 = a3 = repeat(0)
                for e in run:
                    coming = np.int64(indices[uint64(min(e + 16, last))]) * width + c
                    prefetch(x, coming)
                    prefetch(x, coming + 31)
                    lanes = repeat(factors[uint64(e - first)])
                    at = np.int64(indices[uint64(e)]) * width + c
                    a0 = fma(lanes, load(x, at), a0)
                    a1 = fma(lanes, load(x, at + 8), a1)
                    a2 = fma(lanes, load(x, at + 16), a2)
                    a3 = fma(lanes, load(x, at + 24), a3)
                for part in (a0, a1, a2, a3):
                    store(out, i * width + c, load(out, i * width + c) + part)
                    c += 8
            while c < width:
                total = load_first(out, i * width + c, width - c)
                a0 = repeat(0)
                for e in run:
                    coming = np.int64(indices[uint64(min(e + 32, last))]) * width + c
                    prefetch(x, coming)
                    prefetch(x, coming + 7)
                    at = np.int64(indices[uint64(e)]) * width + c
                    part = load(x, at) if c + 8 <= width else load_first(x, at, width - c)
                    a0 = fma(repeat(factors[uint64(e - first)]), part, a0)
                store_first(out, i * width + c, width - c, total + a0)
                c += 8
