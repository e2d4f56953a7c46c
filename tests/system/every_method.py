"""Tests that any kind of Spark must pass: each method agrees with the in-memory engine."""

import pandas as pd
import pytest
import support
from numpy.testing import assert_allclose
from support import matrix

import graphlab_spark as gl
from graphlab_spark.cli import main

EDGES, TRUTH = support.planted(0, nodes=150, homophily=0.7)
FEATURES, KNOWN = support.noisy_features(TRUTH), TRUTH[:30].to_dict()
CLASSIFIERS = [
    gl.Auto(max_hops=3),
    gl.Relational(max_iter=3),
    gl.LabelSpreading(max_iter=3),
    gl.IterativeClassification(max_iter=2),
    gl.BeliefPropagation(max_iter=3),
    gl.CorrectAndSmooth(max_iter=2),
]
EMBEDDERS = [
    gl.Spectral(dim=8, steps=2, hops=1),
    gl.DeepWalk(dim=8, walks=2, length=4, trainer="factorize"),
    gl.Node2Vec(dim=8, walks=2, length=4, q=2),
    gl.TADW(dim=8),
    gl.AANE(dim=4, max_iter=1),
]


def run(graph, method, execution=None):
    if method in EMBEDDERS:
        return gl.embed(graph, method, execution=execution)
    return gl.classify(graph, KNOWN, method, execution=execution)


def as_step(method, labels, out):
    """The keys of a pipeline's step."""
    labelled = {"command": "classify", "labels": labels}
    command = {"command": "embed"} if hasattr(method, "dim") else labelled
    return command | method.parameters() | {"out": out}


def write_inputs(directory):
    EDGES.to_parquet(directory / "edges.parquet")
    FEATURES.to_parquet(directory / "features.parquet")
    pd.DataFrame(KNOWN.items(), columns=["id", "label"]).to_parquet(directory / "labels.parquet")


def assert_agrees(found, method, blocks):
    found = found.set_index("id").sort_index()
    if hasattr(method, "dim"):
        expected = support.embed(EDGES, method, features=FEATURES, blocks=blocks)
        ours, theirs = (matrix(frame.vector) for frame in (found, expected))
        assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=5e-3)
    else:
        expected = support.classify(EDGES, KNOWN, method, features=FEATURES)
        assert_allclose(matrix(found.probabilities), matrix(expected.probabilities), atol=5e-3)


@pytest.fixture(scope="module")
def graph(spark):
    return gl.Graph.from_edges(EDGES, features=FEATURES)


@pytest.mark.parametrize("method", CLASSIFIERS + EMBEDDERS, ids=lambda method: method.name)
def test_every_method_in_one_task(graph, method):
    assert_agrees(run(graph, method).toPandas(), method, 1)


@pytest.mark.parametrize("method", [CLASSIFIERS[4], EMBEDDERS[2]], ids=lambda method: method.name)
@pytest.mark.parametrize(("transport", "runner"), [("direct", "resident"), ("shuffle", "shuffle")])
def test_two_workers(graph, method, transport, runner):
    result = run(graph, method, gl.Execution(workers=2, transport=transport))
    ran = gl.facts(result)["execution"]
    assert (ran["runner"], ran["workers"]) == (runner, 2)
    assert_agrees(result.toPandas(), method, 2)


def test_rank_walk_and_evaluate(graph):
    assert gl.rank(graph, [0, 3], top=5).count() == 5
    assert gl.walk(graph, walks=1).count() == len(TRUTH)
    assert gl.evaluate(graph, TRUTH, [gl.LabelSpreading()]).to_pandas().accuracy["spreading"] > 0.8


def test_the_command_line_from_csv_to_a_refreshed_output(spark, tmp_path):
    EDGES.to_csv(tmp_path / "edges.csv", index=False)
    assert main(f"build --edges {tmp_path}/edges.csv --out {tmp_path}/g".split()) == 0
    out = tmp_path / "vectors"
    nightly = f"--previous-if-exists {out} --out {out} --overwrite"
    for _ in range(2):
        assert main(f"embed --graph {tmp_path}/g --dim 8 {nightly}".split()) == 0
    assert sorted(pd.read_parquet(out).id) == sorted(map(str, TRUTH.index))
    (tmp_path / "edges.csv").write_text("src,dst\n1,2\n3,4,5\n")
    with pytest.raises(gl.InputError, match="more than 2 fields"):
        gl.walk(tmp_path / "edges.csv")
