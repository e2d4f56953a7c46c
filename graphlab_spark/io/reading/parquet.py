"""Opens Parquet, also with the types that pandas and DuckDB write and Spark refuses.

Spark reads the stored values of any column once it is given a schema, so no setting of the
session has to change.
"""

from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, DataFrameReader, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from graphlab_spark.errors import InputError
from graphlab_spark.files import literal
from graphlab_spark.io.listing import files_of, last_bytes, on_this_machine, whole_files
from graphlab_spark.io.reading.columns import quoted
from graphlab_spark.io.reading.objects import spark_type

_LONGEST_FOOTER = 32 << 20
# The year 9999 in microseconds, which is 1978 in nanoseconds.
_LARGEST_COARSE_TIME = 254 * 10**15
_REMOTE_FOOTERS = 8  # Each costs a Spark job.


def strict_reader(spark: SparkSession) -> DataFrameReader:
    """Whatever the session's settings, a damaged or missing file is an error."""
    return spark.read.options(ignoreCorruptFiles=False, ignoreMissingFiles=False)


def read_parquet(spark: SparkSession, path: str, first: str | None) -> DataFrame:
    """`first` is one of its files."""
    schema = _local_schema(spark, first)
    if schema is None or not any(map(_is_refused, schema.types)):
        try:
            frame = strict_reader(spark).parquet(path)
            frame.schema  # noqa: B018  Connect opens a file only when asked.
            return frame
        except (PySparkException, Py4JError) as error:
            if first is None or "Illegal Parquet type" not in str(error):
                raise
        schema = schema or _remote_schema(spark, first)
    stored = []
    for field in schema:
        with suppress(TypeError):  # Spark has nothing like it, so the column is of no use to us.
            stored.append(T.StructField(field.name, _stored_type(field.type)))
    frame = strict_reader(spark).schema(T.StructType(stored)).parquet(path)
    times = [field for field in schema if _is_nanoseconds(field.type)]
    _require_one_unit(frame, [field.name for field in times])
    return frame.withColumns({field.name: _as_time(field) for field in times})


def _schema_of(file: object) -> pa.Schema:
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="us").schema_arrow


def _local_schema(spark: SparkSession, file: str | None) -> pa.Schema | None:
    if file and (path := on_this_machine(spark, file)):
        with suppress(pa.ArrowException, OSError):  # Spark will say what is wrong with the file.
            return _schema_of(path)
    return None


def _remote_schema(spark: SparkSession, file: str) -> pa.Schema:
    footer = whole_files(spark, literal(file)).select(last_bytes(_LONGEST_FOOTER)).take(1)[0][0]
    return _schema_of(pa.BufferReader(footer))


def _is_nanoseconds(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) and kind.unit == "ns"


def _is_refused(kind: pa.DataType) -> bool:
    return _is_nanoseconds(kind) or pa.types.is_time(kind) or str(kind) == "extension<arrow.uuid>"


def _stored_type(kind: pa.DataType) -> T.DataType:
    if _is_nanoseconds(kind) or pa.types.is_duration(kind):
        return T.LongType()
    if pa.types.is_time(kind):
        raise TypeError(kind)
    if pa.types.is_unsigned_integer(kind):
        wider = {8: T.ShortType(), 16: T.IntegerType(), 32: T.LongType(), 64: T.DecimalType(20)}
        return wider[kind.bit_width]
    return from_arrow_type(spark_type(kind), prefer_timestamp_ntz=True)


def _require_one_unit(frame: DataFrame, times: list[str]) -> None:
    """Read as a number, a time in another unit would be off by decades."""
    spark, files = frame.sparkSession, files_of(frame) if times else []
    if len(files) < 2:
        return
    is_local = on_this_machine(spark, files[0])
    for file in files if is_local else _with_early_times(frame, times):
        for field in (_local_schema if is_local else _remote_schema)(spark, file) or []:
            if field.name in times and not (_is_nanoseconds(field.type) or field.type == pa.null()):
                raise InputError(
                    f"The column {field.name!r} is {field.type} in {file}, but in nanoseconds in "
                    "other files. Write all the files with one schema."
                )


def _with_early_times(frame: DataFrame, times: list[str]) -> list[str]:
    """The files whose times lie closest to 1970, as those in a coarser unit would seem to."""
    sizes = (F.abs(quoted(name).cast("double")) for name in times)
    largest = F.array_min(F.array(*(F.max(F.when(size > 0, size)) for size in sizes)))
    by_file = frame.select("*", F.col("_metadata.file_path").alias("_file")).groupBy("_file")
    early = by_file.agg(largest.alias("size")).where(F.col("size") < _LARGEST_COARSE_TIME)
    return [unquote(row[0]) for row in early.sort("size", "_file").take(_REMOTE_FOOTERS)]


def _as_time(field: pa.Field) -> Column:
    nanoseconds = quoted(field.name)
    microseconds = F.call_function(
        "div", nanoseconds - F.pmod(nanoseconds, F.lit(1000)), F.lit(1000)
    )
    if field.type.tz:
        return F.timestamp_micros(microseconds)
    return (
        F.expr("timestamp_ntz '1970-01-01'") + F.expr("interval '0.000001' second") * microseconds
    )
