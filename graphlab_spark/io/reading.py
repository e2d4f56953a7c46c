"""Opens any input as a Spark DataFrame."""

from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from graphlab_spark.engine.failures import explained
from graphlab_spark.errors import InputError
from graphlab_spark.files import is_connect, open_path
from graphlab_spark.io.columns import Input
from graphlab_spark.io.manifests import TABLE_PREFIX, quoted_table
from graphlab_spark.io.objects import from_object
from graphlab_spark.io.source import Source, flag_for
from graphlab_spark.io.text import read_text, refusing_problems

_BY_ENDING = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("csv", "tsv"), "csv"),
    **{ending: ending for ending in ("orc", "edgelist", "adjlist", "mtx")},
}
_COMPRESSED = ("gz", "bz2", "zst", "snappy", "deflate", "lz4")
_DEEPEST_PARTITION = 12


def session_for(data: Any) -> SparkSession:
    data = getattr(data, "edges", data) if type(data).__name__ == "GraphFrame" else data
    if is_frame(data):
        return data.sparkSession
    return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()


def is_frame(data: Any) -> bool:
    return type(data).__module__.startswith("pyspark.sql") and type(data).__name__ == "DataFrame"


def read(spark: SparkSession, source: Source, role: str) -> Input:
    with explained(f"Reading the {role} ({source.describe()})", InputError):
        if is_frame(source.data):
            table = Input(role, source, source.data)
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


def _from_name(spark: SparkSession, source: Source, role: str) -> Input:
    path = source.data
    if not path.strip():
        raise InputError(f"The path of the {role} is empty.")
    if path.startswith(TABLE_PREFIX):
        return Input(role, source, spark.table(quoted_table(path.removeprefix(TABLE_PREFIX))))
    if (
        is_connect(spark)
        and ":" not in path
        and open_path(spark, path)[0].exists(open_path(spark, path)[1])
    ):
        path = open_path(spark, path)[1]  # The server has another working directory.
    name, kind = _first_file(spark, path)
    kind = source.format or kind
    if kind == "json":
        return Input(role, source, _read_json(spark, path, source, role), facts={"format": kind})
    if kind in ("parquet", "orc", "delta", "iceberg"):
        return Input(role, source, spark.read.format(kind).load(path), facts={"format": kind})
    return read_text(spark, path, source, role, kind, name)


def _first_file(spark: SparkSession, path: str) -> tuple[str, str | None]:
    """The name of a data file, and the format that it or its directory tells."""
    files, found = open_path(spark, path)
    for depth in range(_DEEPEST_PARTITION):
        try:
            names = files.names(found)
        except OSError:  # A Connect client may not reach what its server does.
            return "", "parquet"
        if depth == 0 and "_delta_log" in names:
            return "", "delta"
        if depth == 0 and {"metadata", "data"} <= set(names):
            return "", "iceberg"
        if not (visible := [name for name in names if name[0] not in "._"]):
            break
        found = f"{found}/{visible[0]}"
    name = found.rpartition("/")[2].lower()
    endings = [ending for ending in name.split(".")[1:] if ending not in _COMPRESSED]
    if endings and endings[-1] in _BY_ENDING:
        return name, _BY_ENDING[endings[-1]]
    return name, None if endings or files.is_file(found) else "parquet"


def _read_json(spark: SparkSession, path: str, source: Source, role: str) -> DataFrame:
    options = {} if source.encoding == "utf-8" else {"encoding": source.encoding}
    frame = spark.read.options(**options).json(path)
    if "_corrupt_record" in frame.columns or not frame.columns:
        raise InputError(
            f"The {role} ({source.describe()}) have lines that are not JSON objects. Give one "
            f"object on each line, in UTF-8, or name {flag_for(role, 'encoding')} or "
            f"{flag_for(role, 'format')}."
        )
    return frame
