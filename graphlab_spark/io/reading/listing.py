"""Asks what files a path holds: of the file system, or of Spark where only Spark can tell."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from urllib.parse import unquote

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from graphlab_spark.errors import without_credentials
from graphlab_spark.files import is_connect, literal, local_path, open_path
from graphlab_spark.io.reading.columns import SourceTable

log = logging.getLogger("graphlab_spark")

_DEEPEST_PARTITION = 12
_REQUESTS_AT_ONCE = 16
_LARGEST_READ_WHOLE = 128 << 20
_ABSENT_OR_CLOSED = (
    r"NOT_?FOUND|denied|AccessControl|Forbidden|not authorized|PERMISSION|UNAUTHORIZED"
)
# Spark writes its first part even when it has no rows for it. In JSON that is an empty file.
_SPARKS_FIRST_PART = re.compile(r"/part-00000-[0-9a-f-]{36}-c000\.(json|csv)$")


def files_of(frame: DataFrame) -> list[str]:
    return sorted(map(unquote, frame.inputFiles()))


def whole_files(spark: SparkSession, pattern: str, **options: bool) -> DataFrame:
    """A row for each file that is not empty. Content is read only if it is selected."""
    return spark.read.options(**options).format("binaryFile").load(pattern)


def tails(spark: SparkSession, files: list[str], count: int) -> dict[str, bytes]:
    """The last bytes of each file. A Connect server must read a file whole, so skips large ones."""
    if is_connect(spark):
        found = spark.read.format("binaryFile").load(list(map(literal, files)))
        found = found.where(F.col("length") <= _LARGEST_READ_WHOLE)
        end = F.expr(f"substring(content, -least(length(content), {count}))")
        return {unquote(path): bytes(tail) for path, tail in found.select("path", end).collect()}
    store = open_path(spark, files[0])[0]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return dict(zip(files, pool.map(lambda file: store.tail(file, count), files), strict=True))


def first_file(spark: SparkSession, path: str) -> str | None:
    """One of the data files of a file, directory or pattern, or None if it has none."""
    if is_connect(spark) or re.search(r"[*?\[{]", path):
        return next(iter(files_of(whole_files(spark, path, recursiveFileLookup=True))), None)
    files, found = open_path(spark, path)
    for _ in range(_DEEPEST_PARTITION):
        if not (visible := [name for name in files.names(found) if name[0] not in "._"]):
            break
        found = f"{found}/{visible[0]}"
    return found if files.is_file(found) else None


def names_in(spark: SparkSession, directory: str, pattern: str) -> list[str]:
    """The files of a directory whose names match, such as *.json. Hidden ones count.

    Nothing if it is absent, or closed to us: a reader of a table may not see what is above it.
    """
    try:
        if is_connect(spark):  # The client may have other disks and credentials than the server.
            found = files_of(whole_files(spark, f"{literal(directory)}/{pattern}"))
            return [file.rpartition("/")[2] for file in found]
        files, full = open_path(spark, directory)
        return [name for name in files.names(full) if fnmatch(name, pattern)]
    except (OSError, Py4JError, PySparkException) as error:
        # Any other failure may pass, and must not be taken for an answer.
        if not re.search(_ABSENT_OR_CLOSED, str(error), re.IGNORECASE):
            raise
        return []


def refuse_empty_files(table: SourceTable, path: str, files: list[str]) -> None:
    """Spark passes over a file of no bytes, which is what an interrupted copy leaves."""
    spark = table.raw.sparkSession
    files = [file for file in files if not file.endswith("_$folder$")]
    if len(files) < 2:
        return
    if not is_connect(spark) and local_path(files[0]):
        empty = [file for file in files if (at := local_path(file)) and not at.stat().st_size]
    else:
        filled = {_place(row.path) for row in whole_files(spark, path).select("path").collect()}
        empty = [file for file in files if _place(file) not in filled]
    if damaged := [file for file in empty if not _SPARKS_FIRST_PART.search(file)]:
        raise table.error(
            f"have {len(damaged):,} empty file(s), such as {without_credentials(damaged[0])}. "
            "Write them again or, if they never had rows, delete them."
        )
    if empty:
        log.warning("%s have the empty file %s, taken to have no rows.", table.subject, empty[0])


def _place(file: str) -> str:
    """Spark writes both file:/a and file:///a."""
    return re.sub(r"^(\w+:)/+", r"\1", file)
