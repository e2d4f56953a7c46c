"""Opens any input as a Spark DataFrame."""

from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.errors import InputError, without_credentials
from graphlab_spark.files import is_connect, literal, open_path
from graphlab_spark.io import listing
from graphlab_spark.io.manifests import TABLE_PREFIX, quoted_table
from graphlab_spark.io.reading import incomplete, lakes
from graphlab_spark.io.reading.columns import SourceTable
from graphlab_spark.io.reading.objects import from_object
from graphlab_spark.io.reading.parquet import read_parquet, strict_reader
from graphlab_spark.io.reading.source import Source, flag_for
from graphlab_spark.io.reading.text.opening import read_text, refusing_problems

_BY_ENDING = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("csv", "tsv"), "csv"),
    **{ending: ending for ending in ("orc", "edgelist", "adjlist", "mtx")},
}
_LAKES = ("delta", "iceberg")
_CORRUPT = "_corrupt_record"


def session_for(data: Any) -> SparkSession:
    data = data.edges if type(data).__name__ == "GraphFrame" else data
    if is_frame(data):
        return data.sparkSession
    return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()


def is_frame(data: Any) -> bool:
    return type(data).__module__.startswith("pyspark.sql") and type(data).__name__ == "DataFrame"


def read(spark: SparkSession, source: Source, role: str) -> SourceTable:
    with explained(f"Reading the {role} ({source.describe()})", InputError):
        if is_frame(source.data):
            table = SourceTable(role, source, source.data)
        elif isinstance(source.data, str):
            table = _from_name(spark, source, role)
        else:
            table = from_object(spark, source, role)
        if source.where:
            try:
                table.raw = table.raw.where(source.where)
                table.raw.schema  # noqa: B018  Connect checks a condition only when asked.
            except AnalysisException as error:
                said = str(error).partition("\n")[0].partition(" SQLSTATE")[0]
                raise table.error(
                    f"cannot be filtered by {flag_for(role, 'where')}: {said}"
                ) from None
        table.raw = refusing_problems(table.raw) if table.is_text else table.raw
        return table


def _from_name(spark: SparkSession, source: Source, role: str) -> SourceTable:
    path = source.data
    if not path.strip():
        raise InputError(f"The path of the {role} is empty.")
    if path.startswith(TABLE_PREFIX):
        return SourceTable(role, source, spark.table(quoted_table(path)))
    if is_connect(spark) and ":" not in path:  # The server has another working directory.
        store, full = open_path(spark, path)
        path = full if store.exists(full) else path
    kind: str | None = source.format
    if kind not in _LAKES and (found := lakes.table_format(spark, path.rstrip("/"), role)):
        if kind is not None:
            raise InputError(
                f"The {role} ({source.describe()}) are a table in the format {found}, whose "
                f"files hold deleted rows too. Leave out {flag_for(role, 'format')}."
            )
        kind = found
    if kind in _LAKES:
        return SourceTable(role, source, spark.read.format(kind).load(path), facts={"format": kind})
    first = listing.first_file(spark, path)
    name = (first or "").rpartition("/")[2].lower()
    kind = kind or (format_by_ending(name) if first else "parquet")
    if kind == "parquet":
        frame = read_parquet(spark, path, first)
    elif kind == "orc":
        frame = _read_orc(spark, path)
    elif kind == "json":
        frame = _read_json(spark, path, source, role)
    else:
        return read_text(spark, path, source, role, kind, name)
    table = SourceTable(role, source, frame, facts={"format": kind})
    files = listing.files_of(frame)
    if kind != "json":
        lakes.refuse_files_of_a_table(spark, files, role)
    incomplete.refuse_empty_files(table, path, files)
    return table


def format_by_ending(name: str) -> str | None:
    endings = [
        ending for ending in name.split(".")[1:] if f".{ending}" not in incomplete.COMPRESSED
    ]
    return _BY_ENDING.get(endings[-1]) if endings else None


def _read_orc(spark: SparkSession, path: str) -> DataFrame:
    try:
        # Without merging, ORC would cast every file's ids to the type of the first file's.
        frame = strict_reader(spark).orc(path, mergeSchema=True)
        frame.schema  # noqa: B018
        return frame
    except (PySparkException, Py4JError):
        # ORC's own errors do not say which file is damaged.
        for file in listing.files_of(listing.whole_files(spark, path)):
            with explained(f"Reading {file}", InputError):
                strict_reader(spark).orc(literal(file)).schema  # noqa: B018
        raise


def _read_json(spark: SparkSession, path: str, source: Source, role: str) -> DataFrame:
    options = {} if source.encoding == "utf-8" else {"encoding": source.encoding}
    frame = strict_reader(spark).options(**options).json(path, columnNameOfCorruptRecord=_CORRUPT)
    if _CORRUPT not in frame.columns and frame.columns:
        return frame
    where = ""
    if len(frame.columns) > 1:  # Spark will not look for bad lines unless it reads a field too.
        bad = frame.where(F.col(_CORRUPT).isNotNull()).select(F.input_file_name(), "*").take(1)
        where = "".join(f", as in {without_credentials(row[0])}" for row in bad)
    raise InputError(
        f"The {role} ({source.describe()}) have lines that are not JSON objects{where}. Give one "
        f"whole object on each line, in UTF-8, or name {flag_for(role, 'encoding')} or "
        f"{flag_for(role, 'format')}."
    )
