"""WORK GRAPH JARS: seconds for GraphFrames, in a new SparkSession, from Parquet to Parquet."""

import json
import sys
import tempfile
import time

from graphframes import GraphFrame
from graphframes.lib import Pregel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

work, graph, jars = sys.argv[1:]
settings = {"spark.jars": jars, "spark.driver.memory": "12g", "spark.sql.shuffle.partitions": 4}
spark = SparkSession.builder.config(map=settings).getOrCreate()
scratch = tempfile.TemporaryDirectory()
started = time.perf_counter()
edges = spark.read.parquet(f"{graph}/edges.parquet")
arcs = edges.unionByName(edges.toDF("dst", "src"))
nodes = arcs.selectExpr("src as id").distinct()


def propagate() -> DataFrame:
    """Ten rounds in which a node takes the mean of its neighbours, and labels stay fixed."""
    labels = spark.read.parquet(f"{graph}/labels.parquet")
    classes = range(labels.select("label").distinct().count())

    def unless_known(guess):
        own = [(F.col("label") == c).cast("double") for c in classes]
        return F.when(F.col("label").isNull(), guess).otherwise(F.array(*own))

    pregel = GraphFrame(nodes.join(labels, "id", "left").cache(), arcs.cache()).pregel
    uniform = F.array_repeat(F.lit(1 / len(classes)), len(classes))
    pregel.withVertexColumn("p", unless_known(uniform), unless_known(Pregel.msg()))
    pregel.sendMsgToDst(Pregel.src("p")).aggMsgs(
        F.array(*(F.mean(Pregel.msg()[c]) for c in classes))
    )
    return pregel.setMaxIter(10).setUseLocalCheckpoints(True).run().select("id", "p")


def embed() -> DataFrame:
    """5 walks of 40, then MLlib's Word2Vec with a window of 10 and 128 dimensions."""
    from graphframes.graphframe import RandomWalkEmbeddings

    model = RandomWalkEmbeddings(GraphFrame(nodes, arcs))
    model.set_rw_model(f"{scratch.name}/walks", True, num_batches=4, restart_probability=0.0)
    model.set_word2vec(embeddings_dim=128, window_size=10, num_partitions=2, min_count=1)
    model.unset_neighbors_aggregation()
    return model.run()


def walk() -> DataFrame:
    """The walks of `embed` alone, which only the Scala interface offers."""
    walker = spark._jvm.org.graphframes.rw.RandomWalkWithRestart()
    walker.onGraph(GraphFrame(nodes, arcs)._impl._jvm_graph).setRestartProbability(0.0)
    walker.setNumWalksPerNode(5).setNumBatches(4).setBatchSize(10).setUseEdgeDirection(True)
    return DataFrame(walker.setTemporaryPrefix(f"{scratch.name}/walks").run(), spark)


{"propagate": propagate, "embed": embed, "walk": walk}[work]().write.parquet(f"{scratch.name}/out")
figures = {"seconds": time.perf_counter() - started, "written_at": time.time()}
if work == "propagate":
    truth = spark.read.parquet(f"{graph}/truth.parquet").join(
        spark.read.parquet(f"{graph}/labels.parquet"), "id", "anti"
    )
    scored = spark.read.parquet(f"{scratch.name}/out").join(truth, "id")
    figures["accuracy"] = scored.selectExpr(
        "mean(int(array_position(p, array_max(p)) - 1 = label))"
    ).first()[0]
print(json.dumps(figures))
