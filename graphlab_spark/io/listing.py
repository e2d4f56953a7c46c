"""Finds out which files a path holds.

A Spark Connect client asks its server, since it may have other disks and credentials itself.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import unquote

from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from graphlab_spark.files import is_connect, literal, local_path, open_path

_DEEPEST_PARTITION = 12
_REQUESTS_AT_ONCE = 16
_LARGEST_READ_WHOLE = 128 << 20
_ABSENT_OR_CLOSED = (
    r"NOT_?FOUND|denied|AccessControl|Forbidden|not authorized|PERMISSION|UNAUTHORIZED"
)


def files_of(frame: DataFrame) -> list[str]:
    return sorted(map(unquote, frame.inputFiles()))


def on_this_machine(spark: SparkSession, file: str) -> Path | None:
    """The file as Python opens it, or None if only Spark can be trusted to reach it."""
    return None if is_connect(spark) else local_path(file)


def whole_files(spark: SparkSession, pattern: str | list[str], **options: bool) -> DataFrame:
    """A row for each file that is not empty. Content is read only if it is selected."""
    return spark.read.options(**options).format("binaryFile").load(pattern)


def last_bytes(count: int) -> Column:
    """The end of each file, as a column to select from `whole_files`."""
    return F.expr(f"substring(content, -least(length(content), {count}))")


def tails(spark: SparkSession, files: list[str], count: int) -> dict[str, bytes]:
    """The last bytes of each file. A Connect server must read a file whole, so skips large ones."""
    if is_connect(spark):
        found = whole_files(spark, list(map(literal, files)))
        found = found.where(F.col("length") <= _LARGEST_READ_WHOLE)
        rows = found.select("path", last_bytes(count)).collect()
        return {unquote(path): bytes(tail) for path, tail in rows}
    store = open_path(spark, files[0])[0]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return dict(zip(files, pool.map(lambda file: store.read(file, count), files), strict=True))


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
        if is_connect(spark):
            found = files_of(whole_files(spark, f"{literal(directory)}/{pattern}"))
            return [file.rpartition("/")[2] for file in found]
        files, full = open_path(spark, directory)
        return [name for name in files.names(full) if fnmatch(name, pattern)]
    except (OSError, Py4JError, PySparkException) as error:
        # Any other failure may pass, and must not be taken for an answer.
        if not re.search(_ABSENT_OR_CLOSED, str(error), re.IGNORECASE):
            raise
        return []


def exists(spark: SparkSession, path: str) -> bool:
    if is_connect(spark):
        return _listed_by_server(spark, path) is not None
    files, full = open_path(spark, path)
    return files.exists(full)


def holds_data(spark: SparkSession, path: str) -> bool:
    """Whether the path is a file, or a directory with something in it."""
    if is_connect(spark):
        return bool(_listed_by_server(spark, path))
    files, full = open_path(spark, path)
    return bool(files.names(full)) or files.is_file(full)


def _listed_by_server(spark: SparkSession, path: str) -> list[str] | None:
    """None if the path is absent. Spark leaves out the files whose names start with . or _."""
    try:
        return whole_files(spark, literal(path), recursiveFileLookup=True).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error):
            return None
        raise
