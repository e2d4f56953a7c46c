"""Helpers for methods that pass values along the edges, round after round."""

import numpy as np

from graphlab_spark.kernels import Array, kernel

# Mass shrinks with each hop. It is held at this level, so that far nodes still count as reached.
_FAINTEST = 1e-20


def largest_change(before: Array, after: Array) -> float:
    return _largest_change(before.reshape(-1), after.reshape(-1))


def largest_relative_change(before: Array, after: Array) -> float:
    """Relative to the node's own total, so that faint mass must settle too."""
    # A kernel that is sent to a worker by itself would be compiled there again.
    return _largest_relative_change(before, after)


@kernel
def _largest_change(before: Array, after: Array) -> float:
    largest = np.float32(0)
    for i in range(len(after)):
        largest = max(largest, abs(after[i] - before[i]))
    return float(largest)


@kernel
def _largest_relative_change(before: Array, after: Array) -> float:
    largest = np.float32(0)
    for i in range(len(after)):
        total = moved = np.float32(0)
        for c in range(after.shape[1]):
            total += after[i, c]
            moved = max(moved, abs(after[i, c] - before[i, c]))
        if moved > largest * total:
            largest = moved / total
    return float(largest)


@kernel
def keep_above_zero(mass: Array) -> None:
    for i in range(len(mass)):
        total = np.float32(0)
        for c in range(mass.shape[1]):
            total += mass[i, c]
        if 0 < total < _FAINTEST:
            for c in range(mass.shape[1]):
                mass[i, c] = mass[i, c] / total * _FAINTEST
