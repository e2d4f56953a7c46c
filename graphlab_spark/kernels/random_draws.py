"""Random draws that are a function of a key and a counter, so that any worker can repeat them."""

import numpy as np

from graphlab_spark.kernels.arrays import mix, mix_all
from graphlab_spark.kernels.compiling import Array, Scalar, inline, kernel, uint64
from graphlab_spark.kernels.threads import over_rows

_LOW = 0xFFFFFFFF


@inline
def draw(key: int, counter: int) -> int:
    """64 random bits."""
    return mix(uint64(key) + uint64(counter) * uint64(0x9E3779B97F4A7C15))


@inline
def fraction(bits: int) -> float:
    """A number in (0, 1), from the low half of a draw."""
    return (np.int64(bits & uint64(_LOW)) + 0.5) * 2.0**-32


@inline
def below(bits: int, count: int) -> Scalar:
    """A whole number under `count`, from the high half of a draw."""
    return np.int64(((bits >> uint64(32)) * uint64(count)) >> uint64(32))


@inline
def resolve(aliases: Array, slot: int, first: int, bits: int) -> Scalar:
    """Turn an evenly drawn slot, of the row that starts at `first`, into a weighted one."""
    if len(aliases) == 0 or bits & uint64(_LOW) <= aliases[slot] >> uint64(32):
        return slot
    return first + np.int64(aliases[slot] & uint64(_LOW))


def alias_tables(indptr: Array, weights: Array) -> Array:
    """Walker's table for each row: the chance to keep a slot, then the slot to take otherwise."""
    aliases = np.empty(len(weights), np.uint64)
    if len(weights):
        over_rows(_fill_aliases, indptr, weights, aliases)
    return aliases


@kernel
def _fill_aliases(start: int, stop: int, indptr: Array, weights: Array, aliases: Array) -> None:
    longest = 0
    for row in range(start, stop):
        longest = max(longest, indptr[row + 1] - indptr[row])
    shares, stack = np.empty(longest, np.float64), np.empty(longest, np.int64)
    for row in range(start, stop):
        first, count = indptr[row], indptr[row + 1] - indptr[row]
        total = 0.0
        for slot in range(count):
            total += weights[first + slot]
        light, heavy = 0, count  # Two stacks, from the two ends.
        for slot in range(count):
            shares[slot] = weights[first + slot] / total * count
            aliases[first + slot] = uint64(_LOW) << uint64(32) | uint64(slot)
            if shares[slot] < 1:
                stack[light] = slot
                light += 1
            else:
                heavy -= 1
                stack[heavy] = slot
        while light > 0 and heavy < count:
            small, large = stack[light - 1], stack[heavy]
            aliases[first + small] = uint64(shares[small] * _LOW) << uint64(32) | uint64(large)
            shares[large] -= 1 - shares[small]
            if shares[large] < 1:
                stack[light - 1] = large
                heavy += 1
            else:
                light -= 1


def stream(seed: int, purpose: str) -> np.uint64:
    """A key for one use of a seed."""
    key = np.array([seed], np.uint64)
    for letter in purpose.encode():
        key = mix_all(key + np.uint64(letter))
    return key[0]
