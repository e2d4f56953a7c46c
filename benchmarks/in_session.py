"""GRAPHS STORE EXECUTION REPEATS WORK...: under spark-submit, times Python calls in a used session.

It uses only the public interface, so it can time an earlier release too.
"""

import json
import sys
import time
import warnings

from pyspark.sql import SparkSession

import graphlab_spark as gl

POTENTIAL = [[1 + 9 * (a == b) for a in range(8)] for b in range(8)]
METHODS = {
    "relational": gl.Relational(max_iter=10, tol=0),
    "bp": gl.BeliefPropagation(),
    "bp-3": gl.BeliefPropagation(potential=POTENTIAL, max_iter=3, tol=0),
    "auto": gl.Auto(),
    "spectral": gl.Spectral(),
    "spectral-16": gl.Spectral(dim=16, steps=8),
    "deepwalk": gl.DeepWalk(walks=5),
}

graphs, store, execution, repeats, *works = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
warnings.simplefilter("ignore")


def run(name, graph):
    edges, labels = (f"{graphs}/{graph}/{table}.parquet" for table in ("edges", "labels"))
    options = {"out": f"{store}/{name}", "overwrite": True}
    options["execution"] = gl.Execution(work_dir=f"{store}/work", **json.loads(execution))
    if name == "walk":
        return gl.walk(edges, walks=5, **options)
    if hasattr(METHODS[name], "dim"):
        return gl.embed(edges, METHODS[name], **options)
    return gl.classify(edges, labels, METHODS[name], **options)


def accuracy(result, graph):
    truth = spark.read.parquet(f"{graphs}/{graph}/truth.parquet").toDF("id", "truth")
    scored = result.where("status != 'given'").join(truth, "id")
    return scored.selectExpr("mean(int(label <=> truth))").first()[0]


run("relational", "1m")  # After this the JVMs have compiled their code.
for work in works:
    name, graph = work.split(":")
    seconds = []
    for _ in range(int(repeats)):
        started = time.perf_counter()
        result = run(name, graph)
        seconds.append(time.perf_counter() - started)
    figures = {"work": work, "seconds": seconds, "manifest": gl.facts(result)}
    if "label" in result.columns and graph != "10m":
        figures["accuracy"] = accuracy(result, graph)
    print("figures:", json.dumps(figures), flush=True)
