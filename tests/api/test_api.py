"""The Python interface, on real Spark."""

import gc
import json
import sys
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import support
from numpy.testing import assert_allclose, assert_array_equal
from pyspark.sql import functions as F
from support import matrix, random_edges

import graphlab_spark as gl

KNOWN = {0: "a", 5: "b", 11: "c", 20: "b"}
FEW_ROUNDS = gl.Relational(max_iter=3)


def by_id(frame):
    return frame.toPandas().set_index("id").sort_index()


@pytest.fixture
def known(spark):
    return spark.createDataFrame(list(KNOWN.items()), ["id", "label"])


@pytest.mark.parametrize(("blocks", "mounted"), [(1, True), (1, False), (3, False), (8, True)])
def test_spark_gives_what_the_memory_engine_gives(spark, known, remote, blocks, mounted):
    edges = random_edges(0, weighted=True)
    graph = gl.Graph.from_edges(spark.createDataFrame(edges).repartition(3))
    execution = gl.Execution(blocks=blocks, work_dir=None if mounted else remote)
    result = gl.classify(graph, known, FEW_ROUNDS, execution=execution)
    expected = support.classify(edges, KNOWN, FEW_ROUNDS)
    assert result.columns == ["id", "label", "confidence", "probabilities", "status"]
    assert result.schema["probabilities"].metadata == {"classes": ["a", "b", "c"]}
    assert_allclose(matrix(by_id(result).probabilities), matrix(expected.probabilities), atol=1e-6)
    assert gl.facts(result)["execution"]["blocks"] == blocks
    assert gl.facts(result)["convergence"]["stopped_by"] == "max_iter"


def test_a_published_result_opens_in_spark_and_pandas(spark, known, tmp_path):
    graph, out = gl.Graph.from_edges(spark.createDataFrame(random_edges(0))), tmp_path / "a b%20c"
    gl.classify(graph, known, FEW_ROUNDS, out=out, positive="b")
    assert spark.read.parquet(str(out)).schema["probabilities"].metadata["classes"] == [
        "a",
        "b",
        "c",
    ]
    table = pd.read_parquet(out)
    assert_array_equal(table.score, matrix(table.probabilities)[:, 1])
    assert json.loads((out / "_manifest.json").read_text())["parameters"]["max_iter"] == 3
    assert [path.name for path in tmp_path.iterdir()] == [out.name]


def test_embedding_through_spark_is_the_same_as_without(spark):
    edges, method = random_edges(0), gl.DeepWalk(dim=8)
    vectors = gl.embed(gl.Graph.from_edges(spark.createDataFrame(edges)), method)
    assert_array_equal(matrix(by_id(vectors).vector), matrix(support.embed(edges, method).vector))


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("string", ["Ana Lima", "北京", "a,b", "NA", "null", "7", "007"]),
        ("int", [-5, 0, 7]),
        ("decimal(22,0)", [Decimal(10**21), Decimal(10**21 + 1), Decimal(3)]),
    ],
)
def test_a_saved_graph_keeps_ids_and_results(spark, tmp_path, kind, names):
    rows = [(a, b, 2.5 * (i + 1)) for i, (a, b) in enumerate(pairwise(names))]
    graph = gl.Graph.from_edges(
        spark.createDataFrame(rows, f"src {kind}, dst {kind}, weight double")
    )
    graph.save(tmp_path / "g", execution=gl.Execution(blocks=2 if kind == "string" else 1))
    stored = spark.read.parquet(str(tmp_path / "g/edges")).collect()
    assert {(frozenset(row[:2]), row[2]) for row in stored} == {
        (frozenset(r[:2]), r[2]) for r in rows
    }

    known = spark.createDataFrame([(names[0], 0), (names[-1], 1)], f"id {kind}, label int")
    execution = gl.Execution(blocks=2 if kind == "int" else 1)
    result = gl.classify(gl.Graph.load(tmp_path / "g"), known, FEW_ROUNDS, execution=execution)
    assert result.dtypes[:2] == [("id", kind), ("label", "int")]
    assert sorted(result.collect()) == sorted(gl.classify(graph, known, FEW_ROUNDS).collect())


def test_a_damaged_or_newer_store_is_refused(spark, known, tmp_path):
    path = tmp_path / "g"
    gl.Graph.from_edges(spark.createDataFrame(random_edges(0))).save(
        path, execution=gl.Execution(blocks=2)
    )
    for table in ("arcs", "vertices"):
        next((path / table).glob("part-00001*")).unlink()
        with pytest.raises(gl.InputError, match="damaged"):
            gl.classify(gl.Graph.load(path), known, FEW_ROUNDS)
    (path / "._manifest.json.crc").unlink(missing_ok=True)
    manifest = json.loads((path / "_manifest.json").read_text())
    (path / "_manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(gl.InputError, match="format version 99"):
        gl.Graph.load(path)


def test_user_and_item_columns_need_types_when_their_ids_overlap(spark):
    edges = spark.createDataFrame([(7, 7), (8, 7)], ["user_id", "item_id"])
    with pytest.raises(gl.InputError, match=r"such as 7.*`src_type`.*same_type=True"):
        gl.embed(gl.Graph.from_edges(edges))
    assert gl.embed(gl.Graph.from_edges(edges, same_type=True)).count() == 2
    typed = gl.embed(gl.Graph.from_edges(edges, src_type="user", dst_type="item"))
    assert sorted(row[:2] for row in typed.collect()) == [(7, "item"), (7, "user"), (8, "user")]


def test_unstable_edges_are_read_once(spark):
    unstable = F.udf(lambda: __import__("random").randrange(10**9), "long").asNondeterministic()
    graph = gl.Graph.from_edges(
        spark.range(30).select(unstable().alias("src"), unstable().alias("dst"))
    )
    first, second = (by_id(gl.embed(graph, gl.DeepWalk(dim=4))) for _ in range(2))
    assert len(first) == 60
    assert list(first.index) == list(second.index)


def test_runs_leave_only_what_live_results_need(spark, known, tmp_path):
    execution, edges = gl.Execution(work_dir=tmp_path), spark.createDataFrame(random_edges(0))
    results = [
        gl.classify(gl.Graph.from_edges(edges), known, FEW_ROUNDS, execution=execution)
        for _ in range(3)
    ]
    with pytest.raises(gl.InputError, match="use `rank`"):
        gl.classify(gl.Graph.from_edges(edges), known.limit(1), execution=execution)
    gc.collect()
    derived = results[2].select("id")
    gl.release(results[0])
    gl.release(results[1])
    del results
    (root,) = Path(tmp_path).iterdir()
    left = [path.name for path in root.iterdir() if path.name != "graphlab-owner"]
    assert [name.partition("-")[0] for name in left] == ["result"]
    assert derived.count() == 40


@pytest.mark.parametrize(
    ("schema", "rows", "message"),
    [
        ("src long, dst long", [], "no rows"),
        ("src double, dst double", [(1.5, 2.0)], "'src' that are floats.*1.5"),
        ("a long, b long, c long", [(1, 2, 3)], r"\(a, b, c\). Give `src_column` and `dst_column`"),
        ("src long, dst long", [(1, None)], r"1 null or blank id.*\(1, None\)"),
    ],
)
def test_unusable_edges_are_refused(spark, schema, rows, message):
    with pytest.raises(gl.InputError, match=message):
        gl.embed(gl.Graph.from_edges(spark.createDataFrame(rows, schema)))


def test_priors_alone_drive_belief_propagation(spark):
    graph = gl.Graph.from_edges(spark.createDataFrame([(1, 2), (2, 3)], ["src", "dst"]))
    priors = spark.createDataFrame([(1, 0.1, 0.9)], ["id", "yes", "no"])
    result = gl.classify(
        graph, None, gl.BeliefPropagation(potential="[[3, 1], [1, 3]]"), priors=priors
    )
    assert result.schema["probabilities"].metadata["classes"] == ["no", "yes"]
    assert_allclose(matrix(by_id(result).probabilities)[:, 0], [0.9, 0.7, 0.6], rtol=1e-5)


@pytest.mark.parametrize("blocks", [1, 2])
def test_rank_of_one_type(spark, blocks):
    edges = spark.createDataFrame([(1, 1), (2, 1), (2, 2), (3, 2), (4, 2)], ["user_id", "item_id"])
    graph = gl.Graph.from_edges(edges, src_type="user", dst_type="item")
    seeds = gl.Source(spark.createDataFrame([(1,)], ["id"]), node_type="user")
    ranked = gl.rank(
        graph, seeds, type="user", top=1, max_iter=5, execution=gl.Execution(blocks=blocks)
    )
    assert [row.asDict() | {"score": 0} for row in ranked.collect()] == [
        {
            "id": 2,
            "type": "user",
            "score": 0,
            "rank": 1,
            "nearest_seed": 1,
            "nearest_seed_type": "user",
            "hops": 2,
        }
    ]


def test_every_form_of_features_gives_the_same_result(spark, tmp_path):
    from pyspark.ml.linalg import Vectors

    edges, truth = support.planted(0, nodes=90)
    values = matrix(support.noisy_features(truth)["values"]).astype(float)
    values = ((values - values.mean(axis=0)) / values.std(axis=0)).tolist()
    width, rows = len(values[0]), list(zip(truth.index.tolist(), values, strict=True))
    sparse = [
        Vectors.sparse(width, range(width), v) if i % 2 else Vectors.dense(v) for i, v in rows
    ]
    forms = [
        spark.createDataFrame(rows, ["id", "embedding"]),
        spark.createDataFrame(
            list(zip(truth.index.tolist(), sparse, strict=True)), ["id", "features"]
        ),
        spark.createDataFrame(
            [(i, list(range(width)), v) for i, v in rows], ["id", "indices", "values"]
        ),
        spark.createDataFrame(
            [(i, "x", i % 3, *(1e9 + 7 * x for x in v)) for i, v in rows],
            ["id", "name", "label", *(f"f.{j}" for j in range(width))],
        ),
    ]
    graphs = [gl.Graph.from_edges(spark.createDataFrame(edges), features=form) for form in forms]
    graphs[-1].save(tmp_path / "g")
    known = spark.createDataFrame(list(truth[:20].items()), ["id", "label"])
    first, *others = (
        matrix(by_id(gl.classify(graph, known, gl.CorrectAndSmooth())).probabilities)
        for graph in [*graphs, gl.Graph.load(tmp_path / "g")]
    )
    for other in others:
        assert_allclose(other, first, atol=1e-3)


def test_the_labels_column_is_no_feature_whatever_its_name(spark, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": range(400), "noise": rng.random(400), "Is Fraud": rng.integers(2, size=400)}
    )
    graph = gl.Graph.from_edges(random_edges(0, 400, 800), features=table)
    graph.save(tmp_path / "g")
    for each in (graph, gl.Graph.load(tmp_path / "g")):
        result = gl.classify(each, table[["id", "Is Fraud"]][:300])
        assert gl.facts(result)["held_out"]["accuracy"] < 0.65


def test_one_edge_gives_a_result_and_no_labels_an_error(spark):
    graph = gl.Graph.from_edges(spark.createDataFrame([(1, 2)], ["src", "dst"]))
    assert [len(row.vector) for row in gl.embed(graph).collect()] == [128, 128]
    with pytest.raises(gl.InputError, match="has no labels"):
        gl.classify(graph, spark.createDataFrame([(1, None)], "id long, label string"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gl.LabelSpreading(alpha=1), r"^alpha must be below 1"),
        (lambda: gl.Relational(max_iter=2.5), "must be a whole number"),
        (lambda: gl.Relational(tol=float("nan")), "must be a number"),
        (lambda: gl.Execution(memory="lots"), "such as 512m"),
        (lambda: gl.Graph.from_edges("x", src_colum="a"), "Did you mean 'src_column'"),
    ],
)
def test_options_are_checked_when_they_are_given(make, message):
    with pytest.raises(gl.InputError, match=message):
        make()


def test_a_local_session_needs_no_activated_environment(spark, monkeypatch, tmp_path):
    monkeypatch.setattr(spark.sparkContext, "pythonExec", "python3")
    execution = gl.Execution(work_dir=str(tmp_path))
    assert gl.walk([(1, 2)], walks=1, execution=execution).count() == 2
    assert spark.sparkContext.pythonExec == sys.executable
