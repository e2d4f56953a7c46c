"""Spark 3.5, which also has the GraphFrames jar."""

import subprocess
import sys

import pytest
from every_method import *  # noqa: F403
from every_method import CLASSIFIERS, EDGES, KNOWN, assert_agrees
from graphframes import GraphFrame
from services import jars

import graphlab_spark as gl


@pytest.fixture(scope="session")
def spark_settings():
    names = ("graphframes-spark3_2.12", "graphframes-graphx-spark3_2.12")
    return {"spark.jars": jars(*(f"io.graphframes:{name}:0.11.0" for name in names))}


def test_state_in_a_remote_store(spark, remote):
    assert spark.version.startswith("3.5")
    result = gl.classify(
        EDGES, KNOWN, CLASSIFIERS[1], execution=gl.Execution(blocks=3, work_dir=remote)
    )
    assert_agrees(result.toPandas(), CLASSIFIERS[1], 3)


def test_vectors_become_gensims(spark):
    vectors = gl.embed(EDGES, gl.Spectral(dim=4))
    first = vectors.first()
    assert gl.to_keyed_vectors(vectors)[first.id].tolist() == first.vector


def test_a_text_file_with_a_field_too_many(spark, tmp_path):
    (tmp_path / "e.csv").write_text("n,src,dst\n0,a,b,\n1,b,c\n2,c,d\n3,d,e,f\n")
    assert gl.walk(gl.Source(tmp_path / "e.csv", where="n != '3'"), walks=1).count() == 4
    with pytest.raises(gl.InputError, match="more than 3 fields"):
        gl.walk(tmp_path / "e.csv")


def test_graphframes_in_and_out(spark, tmp_path):
    vertices = spark.createDataFrame([("a", 1), ("b", 2), ("c", 3), ("alone", 4)], ["id", "age"])
    frame = GraphFrame(vertices, spark.createDataFrame([("a", "b"), ("b", "c")], ["src", "dst"]))
    result = gl.classify(frame, {"a": "x", "c": "y"}, gl.Relational())
    back = gl.Graph.from_edges(frame).to_graphframe(result)
    assert {row.id: row.status for row in back.vertices.collect()} == {
        "a": "given",
        "b": "inferred",
        "c": "given",
        "alone": "unreached",
    }
    gl.Graph.from_edges([(7, 7), (8, 7)], src_type="user", dst_type="item").save(tmp_path / "g")
    degrees = gl.Graph.load(tmp_path / "g").to_graphframe().inDegrees.collect()
    assert dict(map(tuple, degrees)) == {"user:7": 1, "user:8": 1, "item:7": 2}


def test_an_undirected_graphframe_goes_both_ways_and_comes_back_unchanged(spark):
    frame = gl.Graph.from_edges([(1, 2, 3.0), (2, 3, 5.0)]).to_graphframe()
    both_ways = [(1, 2, 3.0), (2, 1, 3.0), (2, 3, 5.0), (3, 2, 5.0)]
    assert sorted(frame.edges.collect()) == both_ways
    assert sorted(gl.Graph.from_edges(frame).to_graphframe().edges.collect()) == both_ways


def test_without_the_jar_the_coordinates_are_given():
    code = "import graphlab_spark as gl; gl.Graph.from_edges([(1, 2)]).to_graphframe()"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "--packages io.graphframes:graphframes-spark3_2.12:" in said.splitlines()[-1]
