"""A job's result, and how it becomes Parquet files or a DataFrame."""

import json
import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.engine.kernels import Array, in_parallel
from graphlab_spark.engine.protocol import Blocks, Engine
from graphlab_spark.engine.wire import writing

PIECE_BYTES = 32 << 20
_ROW_GROUP_BYTES = 16 << 20
_REPETITIVE = ["type", "label", "status", "src_type", "dst_type"]


@dataclass(frozen=True)
class Output:
    """Rows in Arrow tables of a handy size. The sequence may make each one when it is asked for.

    Metadata on a field of the schema holds JSON, and becomes the Spark column's metadata.
    """

    schema: pa.Schema
    pieces: Blocks[Sequence[pa.Table]]
    # When sharded, rows that are computed only after the earlier ones have been written.
    later: Iterable[Blocks[Sequence[pa.Table]]] = ()

    def batches(self, engine: Engine) -> Iterator[Blocks[Sequence[pa.Table]]]:
        for pieces in chain([self.pieces], self.later):
            engine.forget(pieces)
            yield pieces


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


def write_parquet(engine: Engine, output: Output, directory: Path, spark_schema: str) -> list[str]:
    """Have the tasks write to a mounted directory themselves, and return the files' names.

    Arrow writes arrays several times faster than Spark, which would first make rows of them.
    """
    schema = output.schema.with_metadata(
        {"org.apache.spark.sql.parquet.row.metadata": spark_schema}
    )
    run = uuid.uuid4().hex[:8]  # So that a reader who listed an earlier result cannot open ours.
    return [
        name
        for batch, pieces in enumerate(output.batches(engine))
        for name in engine.total(
            engine.map(_write, pieces, batch, engine.numbers(), schema, directory, run)
        )
    ]


def _write(
    pieces: Sequence[pa.Table], batch: int, block: int, schema: pa.Schema, directory: Path, run: str
) -> list[str]:
    import pyarrow.parquet as pq

    def write(number: int) -> str:
        table = pieces[number].cast(schema) if len(pieces) else schema.empty_table()
        rows = max(len(table) * _ROW_GROUP_BYTES // max(table.nbytes, 1), 1)
        name = f"part-{block:05}-{batch:04}-{number:05}-{run}.parquet"
        with writing(directory / name) as file:
            pq.write_table(table, file.name, use_dictionary=_REPETITIVE, row_group_size=rows)
        return name

    return in_parallel(write, range(max(len(pieces), batch == block == 0)))
