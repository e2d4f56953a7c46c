"""Writes a job's tables as Parquet, and moves exactly those files to their directory."""

import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from graphlab_spark.engine.errors import LostState
from graphlab_spark.engine.output import Output, column_metadata
from graphlab_spark.engine.spark import blobs
from graphlab_spark.engine.workers.deferred import DeferredEngine
from graphlab_spark.errors import GraphLabError
from graphlab_spark.files import Files, literal, local_path, open_path
from graphlab_spark.kernels import in_parallel

_ROW_GROUP_BYTES = 16 << 20
_REPETITIVE = ["type", "label", "status", "src_type", "dst_type"]


class Part(NamedTuple):
    blob: blobs.Blob
    rows: int


@dataclass(frozen=True)
class WrittenTable:
    schema: StructType
    parts: list[Part]

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


def write(engine: DeferredEngine, output: Output) -> WrittenTable:
    """Arrow writes arrays several times faster than Spark, which would first make rows of them."""
    for_spark = StructType(
        [
            StructField(field.name, from_arrow_type(field.type), True, column_metadata(field))
            for field in output.schema
        ]
    )
    metadata = {"org.apache.spark.sql.parquet.row.metadata": for_spark.json()}
    schema, parts = output.schema.with_metadata(metadata), list[Part]()
    for pieces in output.batches():
        written = engine.map(_write_pieces, pieces, schema, engine.numbers(), not parts)
        engine.forget(pieces)
        parts += [part for some in engine.collect_written(written) for part in some]
    return WrittenTable(for_spark, parts)


def _write_pieces(
    pieces: Sequence[pa.Table], schema: pa.Schema, block: int, is_first: bool
) -> list[Part]:
    import pyarrow.parquet as pq

    def write_one(number: int) -> Part:
        table = pieces[number].cast(schema) if len(pieces) else schema.empty_table()
        rows = max(len(table) * _ROW_GROUP_BYTES // max(table.nbytes, 1), 1)
        file = pa.BufferOutputStream()
        pq.write_table(table, file, use_dictionary=_REPETITIVE, row_group_size=rows)
        return Part(blobs.write_file(file.getvalue()), len(table))

    # A table without rows still has a file, which holds its schema.
    return in_parallel(write_one, range(max(len(pieces), is_first and block == 0)))


def move(spark: SparkSession, table: WrittenTable, directory: str, is_visible: bool) -> None:
    """Only the files that the tasks reported are moved, so a failed attempt's stay behind."""
    written = [part.blob for part in table.parts]
    if not is_visible:  # A Connect client can neither list nor rename, but Spark can count.
        blobs.copy_files(spark, written, directory)
        if spark.read.parquet(literal(directory)).count() != table.rows:
            raise LostState.at(directory)
        return
    files = open_path(spark, directory)[0]
    sources = _find(spark, written)
    files.write(f"{directory}/_SUCCESS", b"")
    run = uuid.uuid4().hex[:8]  # So that a reader who listed an earlier result cannot open ours.
    targets = [f"{directory}/part-{number:05}-{run}.parquet" for number in range(len(written))]
    if not _try_to_rename(files, sources[0], targets[0]):
        copies = f"{directory}/_copies"
        blobs.copy_files(spark, written, copies)
        found = [file for file in files.walk(copies) if blobs.blob_key(file.name) and file.size]
        if sorted(file.size for file in found) != sorted(blob.size for blob in written):
            raise _not_shared(directory)
        _rename_all(files, [f"{copies}/{file.name}" for file in found], targets)
        files.delete(copies)
    else:
        _rename_all(files, sources[1:], targets[1:])


def _find(spark: SparkSession, written: list[blobs.Blob]) -> list[str]:
    """The path of each file, which must be there with its size."""
    paths = {
        (folder, blobs.blob_key(file.name), file.size): f"{folder}/{file.name}"
        for folder in {blob.folder for blob in written}
        for file in open_path(spark, folder)[0].walk(folder)
    }
    try:
        return [paths[blob.folder, (blob.writer, blob.number), blob.size] for blob in written]
    except KeyError:
        raise _not_shared(written[0].folder) from None


def _try_to_rename(files: Files, source: str, target: str) -> bool:
    """The work directory may be on another store or disk than the output."""
    if source.split("/")[:3] != target.split("/")[:3] and not (
        local_path(source) and local_path(target)
    ):
        return False
    try:
        files.rename(source, target)
    except Exception:  # Each store refuses in its own way, and the copy will meet any real fault.
        return False
    return True


def _rename_all(files: Files, sources: list[str], targets: list[str]) -> None:
    with ThreadPoolExecutor(16) as pool:  # On an object store, each is a copy.
        list(pool.map(files.rename, sources, targets))


def _not_shared(directory: str) -> GraphLabError:
    return LostState(
        f"The executors wrote to {directory}, but the driver does not see all their files. Use a "
        "path that all machines share, such as hdfs:// or s3a://."
    )
