"""Messages that are rows of one value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.kernels import Array


@dataclass(frozen=True)
class Selections:
    """For each block, some rows of `values`. A row that several blocks want can travel once."""

    values: Any  # an array of NumPy or Arrow, or what has their `take` and length
    routes: list[Array | slice]  # A slice stands for all rows.

    def __iter__(self) -> Iterator[Any]:
        return (take(self.values, route) for route in self.routes)

    def __len__(self) -> int:
        return len(self.routes)

    def __getitem__(self, blocks: slice) -> "Selections | list[Any]":
        """The messages for some blocks, in whichever form has fewer rows."""
        some, rows = Selections(self.values, self.routes[blocks]), len(self.values)
        taken = sum(rows if isinstance(route, slice) else len(route) for route in some.routes)
        return some if taken >= rows else list(some)


def take(values: Any, route: Array | slice) -> Any:
    if isinstance(route, slice):
        return values
    return values.take(route, axis=0) if isinstance(values, np.ndarray) else values.take(route)
