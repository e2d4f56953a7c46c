"""A job's result, as Arrow tables that the blocks hold."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.engine.protocol import Blocks
from graphlab_spark.kernels import Array

PIECE_BYTES = 32 << 20


@dataclass(frozen=True)
class Output:
    """Rows in Arrow tables of a handy size. The sequence may make each one when it is asked for.

    Metadata on a field of the schema holds JSON, and becomes the Spark column's metadata.
    """

    schema: pa.Schema
    pieces: Blocks[Sequence[pa.Table]]
    # When sharded, rows that are computed only after the earlier ones have been written.
    later: Iterable[Blocks[Sequence[pa.Table]]] = ()

    def batches(self) -> Iterator[Blocks[Sequence[pa.Table]]]:
        return chain([self.pieces], self.later)


@dataclass(frozen=True)
class LazyPieces(Sequence[pa.Table]):
    """The tables `make(*args, part)`, each made when it is needed."""

    make: Callable[..., pa.Table]
    args: tuple[Any, ...]
    parts: Sequence[Any]

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, parts=self.parts[index])
        return self.make(*self.args, self.parts[index])


def in_pieces(rows: int, bytes_per_row: float) -> list[slice]:
    """Equal ranges of rows, each small enough for one table."""
    count = math.ceil(rows * bytes_per_row / PIECE_BYTES)
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def lists(matrix: Array) -> pa.ListArray:
    """Each row of a matrix as a list."""
    offsets = np.arange(len(matrix) + 1, dtype=np.int32) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def column_metadata(field: pa.Field) -> dict[str, object]:
    return {key.decode(): json.loads(value) for key, value in (field.metadata or {}).items()}
