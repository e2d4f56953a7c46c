import sys

import pytest
from every_method import *  # noqa: F403
from every_method import CLASSIFIERS, EDGES, KNOWN, assert_agrees
from pyspark import TaskContext
from runners import on_spark
from services import QUICK_JVM, SPARK_BIN, free_port, running

import graphlab_spark as gl
from graphlab_spark.cli.spark import Connection, start


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("connect"), free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
        "spark.driver.extraJavaOptions": QUICK_JVM,
        "spark.hadoop.fs.viewfs.mounttable.lake.link./data": home.as_uri(),
    }
    command = [
        SPARK_BIN / "spark-submit",
        "--master",
        "local[2]",
        *(f"--conf={k}={v}" for k, v in settings.items()),
    ]
    command += [
        "--class",
        "org.apache.spark.sql.connect.service.SparkConnectServer",
        "spark-internal",
    ]
    with running(command, home / "log", port, PYSPARK_PYTHON=sys.executable):
        session = start(Connection(master=f"sc://127.0.0.1:{port}"))
        yield session
        session.stop()


def test_a_store_that_only_the_server_reaches_needs_a_table(spark, remote):
    with pytest.raises(gl.InputError, match="out='table:"):
        gl.walk(EDGES, out=f"{remote}/out")
    execution = gl.Execution(blocks=2, work_dir=remote)
    result = gl.classify(EDGES, KNOWN, CLASSIFIERS[1], execution=execution, out="table:labelled")
    assert_agrees(result.toPandas(), CLASSIFIERS[1], 2)


def test_inputs_in_a_store_that_only_the_server_reaches(spark, remote):
    edges = spark.range(3).selectExpr("id src", "id + 1 dst")
    edges.write.json(f"{remote}/json")
    edges.write.parquet(f"{remote}/t/day=1")
    for path in (f"{remote}/json", f"{remote}/t"):
        assert gl.Graph.from_edges(path).inputs["edges 1"].frame.count() == 3
    edges.write.json(f"{remote}/t/_delta_log")
    with pytest.raises(gl.InputError, match="Delta table"):
        gl.Graph.from_edges(f"{remote}/t/day=1")


def test_jobs_are_tagged_for_the_spark_ui(spark):
    def tags(engine):
        with engine.journal.stage("bp, again"):
            found = engine.map(lambda: TaskContext.get().getLocalProperty("spark.job.tags"))
            return engine.collect(found)[0]

    assert "graphlab-spark: bp; again" in on_spark(spark, tags, transport="shuffle")[0]
    assert not spark.getTags()


def test_resident_workers_meet_without_the_driver(spark):
    result = gl.classify(EDGES, KNOWN, CLASSIFIERS[1], execution=gl.Execution(workers=2))
    assert gl.facts(result)["execution"]["sent_bytes"] > 0
    assert_agrees(result.toPandas(), CLASSIFIERS[1], 2)
