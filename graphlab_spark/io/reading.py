"""Opens any input as a Spark DataFrame."""

from pyspark.sql import SparkSession

from graphlab_spark.engine.failures import explained
from graphlab_spark.errors import InputError
from graphlab_spark.io.columns import Input
from graphlab_spark.io.source import Source


def read(spark: SparkSession, source: Source, role: str) -> Input:
    with explained(f"Reading the {role} ({source.describe()})", InputError):
        frame = spark.read.parquet(source.data) if isinstance(source.data, str) else source.data
    return Input(role, source, frame)


def session_for(data: object) -> SparkSession:
    return getattr(data, "sparkSession", None) or SparkSession.builder.getOrCreate()
