"""Whether a path exists. A Connect client asks its server, which may see other stores."""

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from graphlab_spark.files import is_connect, literal, open_path


def exists(spark: SparkSession, path: str) -> bool:
    if is_connect(spark):
        return _listed_by_spark(spark, path) is not None
    files, full = open_path(spark, path)
    return files.exists(full)


def holds_data(spark: SparkSession, path: str) -> bool:
    """Whether the path is a file, or a directory with something in it."""
    if is_connect(spark):
        return bool(_listed_by_spark(spark, path))
    files, full = open_path(spark, path)
    return bool(files.names(full)) or files.is_file(full)


def _listed_by_spark(spark: SparkSession, path: str) -> list[str] | None:
    """Spark leaves out the files whose names start with . or _, and cannot read them."""
    reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
    try:
        return reader.load(literal(path)).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error):
            return None
        raise
