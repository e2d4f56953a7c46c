"""Iceberg, Delta and S3, with their real jars and an S3 server."""

import json
import sys

import boto3
import pytest
from every_method import CLASSIFIERS, EDGES, KNOWN, TRUTH, assert_agrees
from services import free_port, jars, running

import graphlab_spark as gl

SECRET = "not-a-real-secret"


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("s3") / "log"
    with running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], log, port):
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": SECRET}
        client = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", **keys)
        client.create_bucket(Bucket="lake")
        yield client


@pytest.fixture(scope="session")
def spark_settings(s3, tmp_path_factory):
    s3a = {
        "endpoint": s3.meta.endpoint_url,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": "test",
        "secret.key": SECRET,
        "input.stream.type": "classic",
        # The work directory is deleted at exit, when the server is gone.
        "attempts.maximum": "1",
        "retry.limit": "1",
    }
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in s3a.items()} | {
        "spark.driver.extraClassPath": jars(
            "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.11.0",
            "io.delta:delta-spark_4.1_2.13:4.1.0",
            "io.delta:delta-storage:4.1.0",
            "org.apache.hadoop:hadoop-aws:3.4.2",
            "software.amazon.awssdk:bundle:2.29.52",
        ).replace(",", ":"),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": str(tmp_path_factory.mktemp("iceberg")),
    }


@pytest.mark.parametrize(("provider", "place"), [("iceberg", "ice.db"), ("delta", "default")])
def test_tables_in_and_out_in_one_commit(spark, provider, place):
    spark.createDataFrame(EDGES).writeTo(f"{place}.edges").using(provider).create()
    graph, out = gl.Graph.from_edges(f"table:{place}.edges"), f"table:{place}.labels"
    for _ in range(2):
        result = gl.classify(
            graph, KNOWN, CLASSIFIERS[1], out=out, previous_if_exists=out, overwrite=True
        )
    assert_agrees(result.toPandas(), CLASSIFIERS[1], 1)
    history = (
        f"select * from {place}.labels.snapshots"
        if provider == "iceberg"
        else f"describe history {place}.labels"
    )
    assert spark.sql(history).count() == 2
    stored = spark.sql(f"show tblproperties {place}.labels ('graphlab.manifest')").first().value
    assert json.loads(stored)["previous"]["changed"] == 0
    with pytest.raises(gl.InputError, match="did not write it"):
        gl.walk(EDGES, out=f"table:{place}.edges", overwrite=True)


def test_delta_and_iceberg_directories(spark, tmp_path):
    spark.createDataFrame(EDGES).write.format("delta").save(str(tmp_path / "edges"))
    spark.sql(f"delete from delta.`{tmp_path}/edges` where src >= 50 or dst >= 50")
    for walks in (1, 2):
        gl.walk(
            tmp_path / "edges",
            walks=walks,
            out=tmp_path / "walks",
            out_format="delta",
            overwrite=True,
        )
    nodes = EDGES.query("src < 50 and dst < 50").stack().nunique()
    assert spark.read.format("delta").load(str(tmp_path / "walks")).count() == 2 * nodes
    spark.createDataFrame(EDGES).writeTo("ice.db.links").create()
    assert gl.walk(
        spark.conf.get("spark.sql.catalog.ice.warehouse") + "/db/links", walks=1
    ).count() == len(TRUTH)


def test_s3_for_input_work_and_output(spark, s3):
    s3.put_object(Bucket="lake", Key="edges.csv", Body=EDGES.to_csv(index=False))
    spark.createDataFrame(EDGES).write.parquet("s3a://lake/edges")
    assert gl.walk("s3a://lake/edges.csv", walks=1).count() == len(TRUTH)
    gl.Graph.from_edges("s3a://lake/edges").save("s3a://lake/graph")
    for blocks in (1, 2):
        execution = gl.Execution(blocks=blocks, work_dir="s3a://lake/work")
        result = gl.classify(
            gl.Graph.load("s3a://lake/graph"),
            KNOWN,
            CLASSIFIERS[1],
            execution=execution,
            out="s3a://lake/out",
            overwrite=True,
        )
        assert_agrees(result.toPandas(), CLASSIFIERS[1], blocks)
    keys = [item["Key"] for item in s3.list_objects_v2(Bucket="lake")["Contents"] if item["Size"]]
    assert not [
        key for key in keys if ".out.graphlab" in key or "resume" in key or "0-being" in key
    ]
    for name in ("_manifest.json", "_report.html"):
        assert SECRET.encode() not in s3.get_object(Bucket="lake", Key=f"out/{name}")["Body"].read()
