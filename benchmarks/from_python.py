"""BLOCKS: every work on DataFrames, in a session with Spark's own defaults. Prints the seconds."""

import json
import sys

from pyspark.sql import SparkSession

import graphlab_spark as gl
from benchmarks.harness import wanted
from benchmarks.shapes import STRINGS

spark, execution = SparkSession.builder.getOrCreate(), gl.Execution(blocks=int(sys.argv[1]))
edges, labels, features = (
    spark.read.parquet(str(STRINGS.path(name))) for name in ("edges", "labels", "features")
)
graph, seconds = gl.Graph.from_edges(edges).built(execution), {}
for name in filter(wanted, STRINGS.works):
    work = STRINGS.works[name]
    given = graph.with_features(features) if work.has_features else graph
    seconds[name] = work.call(given, labels, execution)["seconds"]["total"]
print(json.dumps(seconds))
