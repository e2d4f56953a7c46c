"""Lets the tasks of a local master read plain Parquet columns themselves.

Spark would turn the columns into rows and back, which takes longer than the rest of a small job.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

from graphlab_spark.engine.session import local_cores
from graphlab_spark.files import local_path
from graphlab_spark.io.columns import Input

_PLAIN = (T.IntegralType, T.StringType, T.BooleanType, T.FloatType, T.DoubleType)


@dataclass(frozen=True)
class Scan:
    files: list[Path]
    columns: list[str]
    schema: pa.Schema  # what Spark would have given
    parts: int

    @staticmethod
    def of(table: Input) -> "Scan | None":
        """None unless Spark would do no more than rename columns of local files."""
        cores = local_cores(table.raw.sparkSession)
        if not cores or table.facts.get("format") != "parquet" or table.source.where:
            return None
        columns = [table.used.get(ours, "") for ours in table.columns]
        if not all(name and isinstance(table.type_of(name), _PLAIN) for name in columns):
            return None
        files = [path for file in table.raw.inputFiles() if (path := local_path(unquote(file)))]
        files = [path for path in files if path.stat().st_size]
        if not files or not set(columns) <= set(pq.read_schema(files[0]).names):
            return None
        return Scan(sorted(files), columns, to_arrow_schema(table.frame.schema), cores)

    def batches(self, parts: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """`parts` has the numbers, from 0, of the shares to read."""
        by_file = len(self.files) >= 4 * self.parts
        for part in (number for batch in parts for number in batch["id"].to_pylist()):
            for place, path in enumerate(self.files[part :: self.parts] if by_file else self.files):
                file = pq.ParquetFile(path, pre_buffer=False)  # Or it would keep all that it read.
                groups = [
                    g
                    for g in range(file.num_row_groups)
                    if by_file or (place + g) % self.parts == part
                ]
                for batch in file.iter_batches(
                    row_groups=groups, columns=self.columns, use_threads=False
                ):
                    columns = [
                        batch[name].cast(kind)
                        for name, kind in zip(self.columns, self.schema.types, strict=True)
                    ]
                    yield pa.record_batch(columns, names=self.schema.names)
