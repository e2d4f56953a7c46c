"""Lets the tasks of a local master read plain Parquet columns themselves.

Spark would turn the columns into rows and back, which takes longer than the rest of a small job:
with a million nodes, about 3 of 12 seconds.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

from graphlab_spark.engine.spark.session import local_cores
from graphlab_spark.errors import InputError
from graphlab_spark.files import local_path
from graphlab_spark.io.reading.columns import SourceTable
from graphlab_spark.io.reading.objects import spark_type

_PLAIN = (T.IntegralType, T.StringType, T.BooleanType, T.FloatType, T.DoubleType, T.BinaryType)


def may_scan(format: object, where: str | None) -> bool:
    """Whether a local table could be scanned, as far as can be told without opening it."""
    return format == "parquet" and not where


@dataclass(frozen=True)
class Scan:
    """The Parquet files and columns of one input, to be read in `parts` shares."""

    files: list[Path]
    columns: list[str]
    schema: pa.Schema  # what Spark would have given
    parts: int

    @staticmethod
    def of(table: SourceTable) -> "Scan | None":
        """None unless Spark would do no more than rename columns of local files."""
        cores = local_cores(table.raw.sparkSession)
        if not cores or not may_scan(table.facts.get("format"), table.source.where):
            return None
        columns = [table.used.get(ours, "") for ours in table.columns]
        if not all(name and isinstance(table.type_of(name), _PLAIN) for name in columns):
            return None
        files = [path for file in table.raw.inputFiles() if (path := local_path(unquote(file)))]
        files = [path for path in files if path.stat().st_size]
        if not files:
            return None
        with _naming(min(files)):
            if not set(columns) <= set(pq.read_schema(min(files)).names):
                return None
        return Scan(sorted(files), columns, to_arrow_schema(table.frame.schema), cores)

    def batches(self, parts: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """`parts` has the numbers, from 0, of the shares to read."""
        by_file = len(self.files) >= 4 * self.parts
        for part in (number for batch in parts for number in batch["id"].to_pylist()):
            for place, path in enumerate(self.files[part :: self.parts] if by_file else self.files):
                with _naming(path):
                    file = pq.ParquetFile(path, pre_buffer=False)  # Or it keeps all that it read.
                    groups = [
                        g
                        for g in range(file.num_row_groups)
                        if by_file or (place + g) % self.parts == part
                    ]
                    yield from self._read(file, groups, path)

    def _read(
        self, file: pq.ParquetFile, groups: list[int], path: Path
    ) -> Iterator[pa.RecordBatch]:
        stored = {field.name.casefold(): field for field in file.schema_arrow}
        wanted = []
        for name, kind in zip(self.columns, self.schema.types, strict=True):
            field = stored.get(name.casefold())
            if field is None or not _keeps_its_values(spark_type(field.type), kind):
                raise InputError(
                    f"The column {name!r} is {field.type if field else 'missing'} in {path}, but "
                    f"{kind} in the table's first file. Write all the files with one schema."
                )
            wanted.append((field.name, kind))
        names = [name for name, _ in wanted]
        for batch in file.iter_batches(row_groups=groups, columns=names, use_threads=False):
            columns = [batch[name].cast(kind) for name, kind in wanted]
            yield pa.record_batch(columns, names=self.schema.names)


def _keeps_its_values(stored: pa.DataType, wanted: pa.DataType) -> bool:
    """A cast of an integer fails rather than change it."""
    if pa.types.is_integer(stored):
        return pa.types.is_integer(wanted) or pa.types.is_floating(wanted)
    return stored in (wanted, pa.null()) or (stored, wanted) == (pa.float32(), pa.float64())


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # The disk failed, and not the file.
            raise
        said = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"The file {path} is damaged, or unlike the other files: {said}. Write it again."
        ) from None
