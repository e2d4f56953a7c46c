"""The arithmetic of sum-product messages, whichever way they travel between blocks."""

import math
from typing import Any

import numpy as np

from graphlab_spark.kernels import Array, aligned_zeros, inline, kernel, over_rows, uint64
from graphlab_spark.kernels.lanes import (
    exp2,
    exponent,
    fma,
    larger,
    load,
    load_first,
    mantissa,
    repeat,
    smaller,
    store,
    total,
)

# Stands for log 0. Unlike infinity, it can be taken out of a sum again.
LOG_ZERO = -1e9
RUN = 100  # So many mantissas have a product within float32.
# What is merely very unlikely stays above zero, so that only a true zero means impossible.
_FLOOR = 1e-18
_LOG_2 = math.log(2)


def tables_of(potential: Array, is_weighted: bool) -> tuple[Array, int | None]:
    """ψ and its transpose, or with weights their log₂, padded to whole lanes.

    The second result is the padded number of classes, or None for 8. With None, Numba compiles a
    kernel that has no loops over the classes.
    """
    classes = len(potential)
    tables = np.stack([potential, potential.T]) / potential.max()
    if is_weighted:
        tables = np.log2(tables, out=np.full_like(tables, -1e30), where=tables > 0)
    padding = ((0, 0), (0, -classes % 8), (0, -classes % 8))
    tables = np.pad(tables, padding, constant_values=-1e30 * is_weighted).astype(np.float32)
    return tables, tables.shape[2] if classes > 8 else None


def softmax(logs: Array) -> Array:
    """Probabilities from rows of logarithms. It is several times faster than SciPy's."""
    return _by_rows(_fill_softmax, logs)


def beliefs_of(logs: Array) -> Array:
    """Like `softmax`, but 0 only for what is impossible, so that a message can be divided out."""
    return _by_rows(_fill_beliefs, logs)


def _by_rows(fill: Any, logs: Array) -> Array:
    out = aligned_zeros(*logs.shape)
    over_rows(fill, np.arange(len(logs) + 1) * logs.shape[1], logs, out)
    return out


@kernel
def _fill_softmax(start: int, stop: int, _: Array, logs: Array, out: Array) -> None:
    for i in range(start, stop):
        whole = _exponentials(logs, i, out, i, -np.inf)[1]
        for c in range(logs.shape[1]):
            out[i, c] /= whole


@kernel
def _fill_beliefs(start: int, stop: int, _: Array, logs: Array, out: Array) -> None:
    for i in range(start, stop):
        exponentiate(logs, i, out, i)


@inline
def exponentiate(logs: Array, row: int, out: Array, to: int) -> None:
    """`beliefs_of` for one row."""
    top, whole = _exponentials(logs, row, out, to, -84.0)
    scale = np.float32(1) / whole
    for c in range(logs.shape[1]):
        is_possible = np.float32(logs[row, c] - top > LOG_ZERO / 2)
        out[to, c] = max(out[to, c] * scale, np.float32(1e-36)) * is_possible


@inline
def _exponentials(logs: Array, row: int, out: Array, to: int, lowest: float) -> tuple[Any, Any]:
    """out[to] = exp(logs[row] − its largest value). Returns that value, and the sum of out[to]."""
    k, top, whole = logs.shape[1], logs[row, 0], np.float32(0)
    for c in range(k):
        top = max(top, logs[row, c])
    for c in range(k):
        out[to, c] = np.exp(np.float32(max(logs[row, c] - top, lowest)))
        whole += out[to, c]
    return top, whole


@inline
def start_logs(
    start: int, stop: int, log_priors: Array, degrees: Array, absent: Array, logs: Array
) -> None:
    """log prior − degrees · absent, for degrees out and in."""
    for i in range(start, stop):
        for c in range(logs.shape[1]):
            logs[i, c] = (
                log_priors[i, c] - degrees[i, 0] * absent[0, c] - degrees[i, 1] * absent[1, c]
            )


@inline
def multiply_run(
    messages: Array, places: Array, first: int, last: int, parts: Array, logs: Array, row: int
) -> None:
    """Add the logarithms of at most `RUN` messages to a row. `parts` is 3 × 8 of scratch space."""
    k, stride = logs.shape[1], messages.shape[1]
    for c in range(0, k, 8):
        # A product would underflow, so its powers of two are counted apart.
        product, twos, nonzero = repeat(1), repeat(0), repeat(0)
        for e in range(first, last):
            at = np.int64(places[uint64(e)]) if len(places) else e
            message = load_first(messages, at * stride + c, k - c)
            is_set = smaller(message * repeat(1e37), repeat(1))
            message = message + (repeat(1) - is_set)
            product, twos = product * mantissa(message), twos + exponent(message)
            nonzero = nonzero + is_set
        store(parts, 0, mantissa(product))
        store(parts, 8, twos + exponent(product))
        store(parts, 16, repeat(last - first) - nonzero)
        for j in range(min(k - c, 8)):
            logs[row, c + j] += np.log(parts[0, j]) + parts[1, j] * _LOG_2 + parts[2, j] * LOG_ZERO


@inline
def divided(belief: Any, message: Any) -> Any:
    """The cavity: a belief without one of the messages that went into it."""
    return belief / larger(message, repeat(1e-37))


@inline
def through_potential(
    cavities: Array,
    tables: Array,
    k: int,
    width: int,
    outward: Array,
    inward: Array,
    first: int,
    count: int,
    out: Array,
) -> None:
    """out[t] = cavities[t] · ψ^w, for the arcs from `first` on."""
    if not len(outward):
        for t in range(count):
            for j in range(0, width, 8):
                part = repeat(0)
                for c in range(width):
                    cavity = repeat(cavities[uint64(t), uint64(c)])
                    part = fma(cavity, load(tables, c * width + j), part)
                store(out, t * width + j, part)
        return
    for t in range(count):
        for j in range(0, width, 8):
            part = repeat(0)
            for c in range(k):
                psi = load(tables, c * width + j) * repeat(outward[uint64(first + t)])
                if len(inward):
                    back = load(tables, (width + c) * width + j)
                    psi = fma(back, repeat(inward[uint64(first + t)]), psi)
                part = fma(repeat(cavities[uint64(t), uint64(c)]), _raised(psi), part)
            store(out, t * width + j, part)


@inline
def scale_of(messages: Array, t: int, width: int) -> Any:
    """What makes a message sum to 1."""
    sums = load(messages, t * width)
    for j in range(8, width, 8):
        sums = sums + load(messages, t * width + j)
    return repeat(1) / larger(repeat(total(sums)), repeat(1e-37))


@inline
def floored(message: Any) -> Any:
    """Raises what is above 0 to at least the floor."""
    return larger(message, smaller(message * repeat(1e30), repeat(_FLOOR)))


@inline
def _raised(log2: Any) -> Any:
    """2^log2, which is 0 only where the potential is."""
    # The second term is about the floor, but negative for the -1e30 that stands for log 0.
    return larger(exp2(log2), fma(log2, repeat(_FLOOR * 1e-8), repeat(_FLOOR)))
