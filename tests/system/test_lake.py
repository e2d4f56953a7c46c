"""Iceberg, Delta and S3, with their real jars and an S3 server."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest
from every_method import CLASSIFIERS, EDGES, KNOWN, TRUTH, assert_agrees
from services import free_port, jars, running

import graphlab_spark as gl
from graphlab_spark.cli import main
from graphlab_spark.io.manifests import quoted_table
from graphlab_spark.io.publishing import properties
from graphlab_spark.io.publishing.replacing import Replacement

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


def manifest_of(spark, table):
    return properties.read_manifest(spark, quoted_table(table))


@pytest.mark.parametrize(("provider", "place"), [("iceberg", "ice.db"), ("delta", "default")])
def test_replacing_a_table_changes_only_its_rows_and_manifest(spark, provider, place, monkeypatch):
    """The table is as its owner and release 0.3.0 left it, with a manifest that Spark redacts."""
    table = f"{place}.owned"
    first = gl.classify(EDGES, KNOWN, CLASSIFIERS[1])
    old = json.loads(json.dumps(gl.facts(first))) | {"inputs": {"edges": "hourly.parquet"}}
    old.pop("rows", None)
    settings = {"graphlab.manifest": json.dumps(old), "docs.url": "wiki", "comment": "ours"} | (
        {"delta.enableChangeDataFeed": "true", "delta.logRetentionDuration": "interval 90 days"}
        if provider == "delta"
        else {"history.expire.min-snapshots-to-keep": "9"}
    )
    commented = first.withMetadata("label", {"comment": "the class"})
    commented = commented.selectExpr("*", "'by hand' AS note")
    writer = commented.writeTo(table).using(provider).partitionedBy("status")
    for key, value in settings.items():
        writer = writer.tableProperty(key, value)
    writer.create()
    assert manifest_of(spark, table) == old

    def setup():
        stored = properties._unredacted(spark, quoted_table(table), provider)
        described = spark.sql(f"DESCRIBE EXTENDED {table}").collect()
        return [row for row in described if row[0] not in ("Table Properties", "Statistics")], {
            key: value for key, value in stored.items() if not key.startswith("graphlab")
        }

    def run(edges=EDGES, known=KNOWN, previous=f"table:{table}"):
        options = {"out": f"table:{table}", "previous": previous, "overwrite": True}
        return gl.classify(edges, known, CLASSIFIERS[1], **options)

    before = setup()
    with pytest.raises(gl.GateError, match="half-loaded"):
        run(EDGES[::2])
    monkeypatch.setattr(properties, "_LONGEST", 2000)
    result = run()
    assert_agrees(result.toPandas(), CLASSIFIERS[1], 1)
    assert setup() == before
    assert manifest_of(spark, table) == json.loads(json.dumps(gl.facts(result)))

    if provider == "delta":
        changes = spark.sql(f"SELECT * FROM table_changes('{table}', 1)")
        assert changes.count() == 2 * len(TRUTH)
    else:
        # A run that dies before it sets the property has still committed its manifest's gist.
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Replacement, "_alter", lambda *_: 1 / 0)
            run()
        assert manifest_of(spark, table)["run"] != gl.facts(result)["run"]

    # Other classes change a column's metadata.
    result = run(known={node: label + label for node, label in KNOWN.items()}, previous=None)
    assert setup() == before
    if provider == "delta":
        assert result.schema["probabilities"].metadata != first.schema["probabilities"].metadata
    spark.sql(f"DELETE FROM {table} WHERE status = 'given'")
    with pytest.raises(gl.InputError, match="is damaged: it has"):
        run()


@pytest.mark.parametrize(("provider", "place"), [("iceberg", "ice.db"), ("delta", "default")])
def test_a_table_follows_a_result_with_other_columns(spark, provider, place):
    options = {"out": f"table:{place}.changing", "out_format": provider, "overwrite": True}
    gl.rank(EDGES, [0], **options)
    vectors = gl.embed(EDGES, gl.Spectral(dim=2), **options)
    assert (sorted(vectors.columns), vectors.count()) == (["id", "status", "vector"], len(TRUTH))
    assert dict(gl.rank(EDGES.astype(str), ["0"], **options).dtypes)["id"] == "string"


def test_the_constraints_of_a_delta_table_outlive_a_replacement(spark):
    first = gl.embed(EDGES, gl.Spectral(dim=2), out="table:first")
    stored = json.dumps(manifest_of(spark, "first"))
    spark.sql(
        "CREATE TABLE strict (id bigint, vector array<float>, status string NOT NULL) USING delta "
        f"TBLPROPERTIES ('graphlab.manifest' = r'{stored}', "
        "'delta.constraints.small' = 'id < 5000')"
    )
    options = {"out": "table:strict", "overwrite": True}
    gl.embed(EDGES, gl.Spectral(dim=2), **options)
    with pytest.raises(gl.InputError, match="breaks the constraint small"):
        gl.embed(EDGES + 5000, gl.Spectral(dim=2), **options)
    with pytest.raises(Exception, match="status_not_null"):
        spark.sql("INSERT INTO strict VALUES (1, null, null)")
    assert spark.table("strict").count() == first.count()


def test_a_part_of_a_delta_table_does_not_bring_deleted_edges_back(spark, tmp_path):
    edges = spark.range(4).selectExpr("id src", "id + 1 dst", "'d1' day")
    edges.write.format("delta").partitionBy("day").save(f"{tmp_path}/t")
    spark.sql(f"DELETE FROM delta.`{tmp_path}/t` WHERE src = 0")
    for part in ("day=d1", "day=*"):
        with pytest.raises(gl.InputError, match="Delta table"):
            gl.Graph.from_edges(f"{tmp_path}/t/{part}")
    live = gl.Graph.from_edges(f"{tmp_path}/t", where="day = 'd1'")
    assert live.inputs["edges 1"].frame.count() == 3


def test_a_store_that_answers_503_exits_with_1(spark, tmp_path, capsys):
    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        spark.conf.set("fs.s3a.bucket.busy.endpoint", f"http://127.0.0.1:{server.server_port}")
        spark.conf.set("fs.s3a.bucket.busy.retry.throttle.limit", "1")
        status = main(["walk", "--edges", "s3a://busy/edges.parquet", "--out", f"{tmp_path}/out"])
        server.shutdown()
    assert (status, "503" in capsys.readouterr().err) == (1, True)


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
