"""The arithmetic of skip-gram, on rows that are in the cache.

Rows are padded to a multiple of 32 values. BLAS would spend most of its time packing matrices this
small, and could not skip what lies outside the window.
"""

import numpy as np

from graphlab_spark.kernels import Array, Scalar, inline, prefetch, uint64
from graphlab_spark.kernels.lanes import fma, larger, load, repeat, smaller, store, sums, total


def padded(dim: int) -> int:
    return -(-dim // 32) * 32


@inline
def sigmoid(x: Scalar) -> Scalar:
    """The logistic function of eight values, each to within 0.002."""
    one = repeat(1)
    power = fma(smaller(larger(x, repeat(-12)), repeat(12)), repeat(-1 / 256), one)
    for _ in range(8):
        power = power * power
    return one / (one + power)


@inline
def fetch(vectors: Array, row: int) -> None:
    for d in range(0, vectors.shape[1], 16):
        prefetch(vectors, np.int64(row) * vectors.shape[1] + d)


@inline
def gather(vectors: Array, rows: Array, count: int, out: Array, norms: Array) -> None:
    """Copy the first `count` of `rows`, and give their squared norms."""
    dim = vectors.shape[1]
    for i in range(count):
        fetch(vectors, rows[uint64(min(i + 4, count - 1))])
        at, even, odd = np.int64(rows[uint64(i)]) * dim, repeat(0), repeat(0)
        for d in range(0, dim, 16):
            a, b = load(vectors, at + d), load(vectors, at + d + 8)
            store(out, i * dim + d, a)
            store(out, i * dim + d + 8, b)
            even, odd = fma(a, a, even), fma(b, b, odd)
        norms[uint64(i)] = total(even + odd)


@inline
def eight_scores(x: Array, row: int, others: Array, first: int) -> Scalar:
    """The products of one row of `x` with eight rows of `others`."""
    dim = x.shape[1]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = repeat(0)
    for d in range(0, dim, 8):
        own, at = load(x, row * dim + d), first * dim + d
        s0 = fma(own, load(others, at), s0)
        s1 = fma(own, load(others, at + dim), s1)
        s2 = fma(own, load(others, at + 2 * dim), s2)
        s3 = fma(own, load(others, at + 3 * dim), s3)
        s4 = fma(own, load(others, at + 4 * dim), s4)
        s5 = fma(own, load(others, at + 5 * dim), s5)
        s6 = fma(own, load(others, at + 6 * dim), s6)
        s7 = fma(own, load(others, at + 7 * dim), s7)
    return sums((s0, s1, s2, s3, s4, s5, s6, s7))


@inline
def two_steps(
    g: Array,
    strides: tuple[int, int],
    row: int,
    terms: tuple[tuple[int, int], ...],
    others: Array,
    out: Array,
) -> None:
    """out[r] = Σ_t g[r, t] others[t], for r = row and row + 1, and t in the ranges `terms`."""
    dim = others.shape[1]
    for d in range(0, dim, 32):
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = repeat(0)
        for start, stop in terms:
            for t in range(start, stop):
                entry, at = row * strides[0] + t * strides[1], t * dim + d
                a, b = repeat(g[uint64(entry)]), repeat(g[uint64(entry + strides[0])])
                x0, x1 = load(others, at), load(others, at + 8)
                x2, x3 = load(others, at + 16), load(others, at + 24)
                a0, a1, a2, a3 = fma(a, x0, a0), fma(a, x1, a1), fma(a, x2, a2), fma(a, x3, a3)
                b0, b1, b2, b3 = fma(b, x0, b0), fma(b, x1, b1), fma(b, x2, b2), fma(b, x3, b3)
        for at, lanes in (
            (row * dim + d, (a0, a1, a2, a3)),
            ((row + 1) * dim + d, (b0, b1, b2, b3)),
        ):
            store(out, at, lanes[0])
            store(out, at + 8, lanes[1])
            store(out, at + 16, lanes[2])
            store(out, at + 24, lanes[3])


@inline
def add_damped(vectors: Array, row: int, steps: Array, step: int, curvature: Scalar) -> None:
    """Add a step to a vector, divided by 1 + ¼ Σ |g| ‖other row‖² over the node's entries g.

    Otherwise the steps would overshoot where a node repeats, as it does on walks in sparse graphs.
    """
    dim, scale = vectors.shape[1], repeat(1 / (1 + 0.25 * curvature))
    at = np.int64(row) * dim
    for d in range(0, dim, 8):
        store(vectors, at + d, fma(scale, load(steps, step * dim + d), load(vectors, at + d)))
