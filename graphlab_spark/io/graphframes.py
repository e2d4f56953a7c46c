"""Hands graphs to GraphFrames, which is optional and needs its jar."""

from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from graphlab_spark.errors import GraphLabError


def make_graphframe(vertices: DataFrame, edges: DataFrame, result: DataFrame | None) -> Any:
    """GraphFrames has one kind of id: typed nodes get "type:id", and keep theirs as `local_id`."""
    if result is not None:
        vertices = vertices.join(result, vertices.columns, "left")
    if "type" in vertices.columns:
        vertices = vertices.withColumnRenamed("id", "local_id").selectExpr(
            "concat(type, ':', local_id) as id", "*"
        )
        ends = (f"concat({end}_type, ':', {end}) as {end}" for end in ("src", "dst"))
        edges = edges.selectExpr(*ends, *edges.columns[4:])
    artifact = "spark3_2.12" if vertices.sparkSession.version.startswith("3.") else "spark4_2.13"
    try:
        from graphframes import GraphFrame

        return GraphFrame(vertices, edges)
    except (ImportError, Py4JError, PySparkException) as error:
        raise GraphLabError(
            "GraphFrames needs its Python package (our extra `graphframes`) and its jar: start "
            f"Spark with --packages io.graphframes:graphframes-{artifact}:0.11.0"
        ) from error
