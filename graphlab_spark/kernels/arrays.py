"""Hashing, numbering and grouping large arrays, several times faster than general-purpose code."""

import numpy as np
from numpy.typing import ArrayLike

from graphlab_spark.kernels.compiling import Array, Scalar, inline, kernel, prefetch, uint64

_AHEAD = 16


@inline
def mix(value: Scalar) -> Scalar:
    """SplitMix64's output function: a one-to-one scramble of 64 bits."""
    z = uint64(value) + uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


def mix_all(values: Array) -> Array:
    return _mix_all(
        read_only(values.astype(np.uint64) if values.itemsize < 8 else values.view(np.uint64))
    )


@kernel
def _mix_all(values: Array) -> Array:
    mixed = np.empty(len(values), np.uint64)
    for i in range(len(values)):
        mixed[i] = mix(values[i])
    return mixed


def read_only(array: Array) -> Array:
    """Arrow's arrays are read-only. Passing all arrays so saves compiling a kernel twice."""
    view = array.view()
    view.flags.writeable = False
    return view


def number(hashes: Array) -> tuple[Array, Array]:
    """Number the distinct values of well-mixed `hashes` in order of appearance.

    Returns each element's number, and for each number where it first appears.
    """
    numbers = np.empty(len(hashes), np.int32)
    table, firsts = np.zeros(1 << 12, np.uint64), np.empty(0, np.int64)
    done = count = 0
    while done < len(hashes):
        table = np.zeros(4 * len(table), np.uint64)
        firsts = np.append(firsts[:count], np.empty(len(table) // 4 - count, np.int64))
        _fill(hashes[firsts[:count]], 0, 0, table, np.empty(count, np.int32), firsts.copy())
        done, count = _fill(hashes, done, count, table, numbers, firsts)
    return numbers, firsts[:count]


@kernel
def _fill(
    hashes: Array, start: int, count: int, table: Array, numbers: Array, firsts: Array
) -> tuple[int, int]:
    """Add hashes to an open table of (hash, number + 1) pairs, until it is half full."""
    mask = uint64(len(table) - 2)
    for i in range(start, len(hashes)):
        if i + _AHEAD < len(hashes):
            prefetch(table, np.int64(hashes[i + _AHEAD] & mask))
        at = hashes[i] & mask
        while table[at + uint64(1)] != 0 and table[at] != hashes[i]:
            at = (at + uint64(2)) & mask
        if table[at + uint64(1)] == 0:
            if count == len(firsts):
                return i, count
            firsts[count] = i
            count += 1
            table[at], table[at + uint64(1)] = hashes[i], count
        numbers[i] = table[at + uint64(1)] - uint64(1)
    return len(hashes), count


def grouped(groups: Array, count: int, values: Array) -> list[Array]:
    """The values of each group from 0 to `count` - 1, in their order."""
    if count == 1:
        return [values]
    ends, out = np.zeros(count + 1, np.int64), np.empty_like(values)
    _scatter(groups, values, ends, out)
    return np.split(out, ends[: count - 1])


@kernel
def _scatter(groups: Array, values: Array, ends: Array, out: Array) -> None:
    for group in groups:
        ends[group + 1] += 1
    for group in range(1, len(ends)):
        ends[group] += ends[group - 1]
    for i in range(len(values)):
        out[ends[groups[i]]] = values[i]
        ends[groups[i]] += 1


def joined(arrays: list[Array]) -> Array:
    """Concatenate, without a copy when there is one array."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def layered(*arrays: Array) -> Array:
    return np.stack(arrays)


def starts(counts: ArrayLike) -> Array:
    """Where each of some runs starts, given their lengths, and where the last one ends."""
    totals = np.zeros(np.size(counts) + 1, np.int64)
    np.cumsum(counts, out=totals[1:])
    return totals


def inverse(order: Array) -> Array:
    """Where each element stands in `order`."""
    ranks = np.empty(len(order), np.uint32)
    ranks[order] = np.arange(len(order))
    return ranks


def ranked(values: Array) -> tuple[Array, Array]:
    """The distinct values in order, and each element's place among them."""
    numbers, firsts = number(mix_all(values))
    order = np.argsort(values[firsts])
    return values[firsts[order]], inverse(order)[numbers]


def degree_bands(degrees: Array) -> Array:
    """Band b holds the degrees from 2^(b-1) to 2^b - 1."""
    return np.frexp(np.round(degrees))[1]
