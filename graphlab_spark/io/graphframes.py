"""Hands graphs to GraphFrames, which is optional and needs its jar."""

from typing import Any

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from graphlab_spark.errors import GraphLabError
from graphlab_spark.io.reading.columns import SourceTable, id_text, mirrored

# In the metadata of `src`, where each edge of an undirected graph is given in both directions.
_BOTH_WAYS = "graphlab.both_ways"


def is_both_ways(edges: SourceTable) -> bool:
    return _BOTH_WAYS in edges.raw.schema[edges.used["src"]].metadata


def once_each(edges: DataFrame) -> DataFrame:
    """Undoes the doubling by `make_graphframe`, also after some rows were filtered out."""
    in_order, src, dst = F.col("src") <= F.col("dst"), F.col("src"), F.col("dst")
    return edges.withColumns(
        {"src": F.when(in_order, src).otherwise(dst), "dst": F.when(in_order, dst).otherwise(src)}
    ).distinct()


def make_graphframe(
    vertices: DataFrame, edges: DataFrame, result: DataFrame | None, directed: bool
) -> Any:
    """GraphFrames has one kind of id: typed nodes get "type:id", and keep theirs as `local_id`.

    It has only directed edges, so an undirected one becomes two.
    """
    if result is not None:
        vertices = vertices.join(result, vertices.columns, "left")
    if "type" in vertices.columns:
        vertices = vertices.withColumnRenamed("id", "local_id")
        vertices = vertices.select(id_text(vertices, "local_id", "type").alias("id"), "*")
        ends = (id_text(edges, end, f"{end}_type").alias(end) for end in ("src", "dst"))
        edges = edges.select(*ends, *edges.columns[4:])
    if not directed:
        edges = mirrored(edges).withMetadata("src", {_BOTH_WAYS: True})
    artifact = "spark3_2.12" if vertices.sparkSession.version.startswith("3.") else "spark4_2.13"
    try:
        from graphframes import GraphFrame

        return GraphFrame(vertices, edges)
    except (ImportError, Py4JError, PySparkException) as error:
        raise GraphLabError(
            "GraphFrames needs its Python package (our extra `graphframes`) and its jar: start "
            f"Spark with --packages io.graphframes:graphframes-{artifact}:0.11.0"
        ) from error
