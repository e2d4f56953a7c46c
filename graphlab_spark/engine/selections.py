"""Messages that are rows of one value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.engine.kernels import Array


@dataclass(frozen=True)
class Selections:
    """For each block, some rows of `values`. A runner may leave it to them to take those."""

    values: Any  # an array of NumPy or Arrow, or what has their `take`, `nbytes` and length
    routes: list[Array | slice]  # A slice stands for all rows.

    def __iter__(self) -> Iterator[Any]:
        return (take(self.values, route) for route in self.routes)


def take(values: Any, route: Array | slice) -> Any:
    if isinstance(route, slice):
        return values
    return values.take(route, axis=0) if isinstance(values, np.ndarray) else values.take(route)
