from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import classify, embed, labels_table, matrix, noisy_features, planted, run

import graphlab_spark as gl
from graphlab_spark.classification.training import logistic
from graphlab_spark.embedding.job import embed as embed_work
from graphlab_spark.graph.feature_packing import FeaturePacker

EDGES, TRUTH = planted(0, nodes=1500, homophily=0.7)
NEW, GONE = TRUTH.index[-60:], TRUTH.index[:10]
YESTERDAY = EDGES[~EDGES.isin(list(NEW)).any(axis=1)].sample(frac=0.97, random_state=0)
TODAY = EDGES[~EDGES.isin(list(GONE)).any(axis=1)].sample(frac=0.97, random_state=1)


def refreshed(edges, method, old, freeze=False, **options):
    table = pd.DataFrame({"id": old.index, "values": old.vector.to_numpy()})
    return run(
        partial(embed_work, method, freeze=freeze),
        edges,
        {"previous": (table, FeaturePacker, {})},
        **options,
    )


@pytest.mark.parametrize(
    "kind", [gl.Spectral, gl.DeepWalk, partial(gl.DeepWalk, trainer="factorize"), gl.TADW, gl.AANE]
)
@pytest.mark.parametrize(("blocks", "freeze"), [(1, False), (3, True)])
def test_yesterdays_classifier_works_on_todays_vectors(kind, blocks, freeze):
    features = noisy_features(TRUTH, noise=0.5) if kind().needs_features else None
    old = embed(YESTERDAY, kind(dim=12), features=None if features is None else features[:-60])
    new = refreshed(TODAY, kind(dim=12, seed=1), old, freeze, blocks=blocks, features=features)
    model = logistic(0.01, max_iter=999).fit(matrix(old.vector), TRUTH[old.index])

    def accuracy(vectors, nodes):
        return model.score(matrix(vectors.vector[nodes]), TRUTH[nodes])

    assert accuracy(new, old.index) > accuracy(old, old.index) - 0.015
    assert accuracy(new, NEW) > 0.85 * accuracy(old, old.index)
    assert (set(new.status[NEW]), set(new.status[GONE])) == ({"placed"}, {"carried"})
    kept = old.index if freeze else GONE
    assert_array_equal(matrix(new.vector[kept]), matrix(old.vector[kept]))
    assert (new.attrs["previous"]["drift"] < 1e-4) == freeze


def test_many_nights_do_not_flatten_the_vectors():
    first = vectors = embed(EDGES, gl.Spectral(dim=12))
    for night in range(1, 12):
        vectors = refreshed(
            EDGES.sample(frac=0.9, random_state=night), gl.Spectral(dim=12, seed=night), vectors
        )
    assert_allclose(
        *(np.linalg.svd(matrix(v.vector), compute_uv=False) for v in (first, vectors)), rtol=0.02
    )


def test_other_dimensions_are_refused():
    with pytest.raises(gl.InputError, match="Give --dim 4"):
        refreshed(TODAY, gl.Spectral(dim=8), embed(YESTERDAY, gl.Spectral(dim=4)))


def test_changed_labels_are_counted():
    previous = {"previous": labels_table({0: "a", 1: "b", 2: "gone", 3: "b", 99: "a"})}
    result = classify(
        [(0, 1), (2, 3)], {0: "a", 3: "b"}, gl.Relational(), tables=previous, blocks=2
    )
    assert result.attrs["previous"].items() >= {"compared": 4, "changed": 2, "drift": 0.5}.items()


def test_one_command_serves_every_night_and_a_gate_keeps_the_last_output(spark, tmp_path):
    out = tmp_path / "vectors"
    nightly = partial(
        gl.embed, method=gl.Spectral(dim=8), previous_if_exists=out, out=out, overwrite=True
    )
    assert "previous" not in gl.facts(nightly(YESTERDAY))
    assert gl.facts(nightly(TODAY))["status"]["placed"] == 60
    before = (out / "_manifest.json").read_text()
    with pytest.raises(gl.GateError, match="half-loaded"):
        nightly(TODAY[:3000])
    with pytest.raises(gl.GateError, match="over --max-drift"):
        nightly(TODAY[:3000], max_shrink=1, max_drift=0.001)
    assert (out / "_manifest.json").read_text() == before
    assert [path.name for path in tmp_path.iterdir()] == ["vectors"]


@pytest.mark.parametrize(
    ("method", "gates", "message"),
    [
        (
            gl.Auto(),
            {"min_score": "accuracy=0.999,roc-auc=0.6"},
            r"accuracy is 0\.\d+, under --min-score 0.999\.$",
        ),
        (
            gl.LabelSpreading(),
            {"min_score": {"average-precision": 0.999}},
            "average-precision is 0",
        ),
        (
            gl.Relational(max_iter=2),
            {"require_convergence": True, "min_coverage": 0.999},
            "--min-coverage.*not converged",
        ),
    ],
)
def test_gates_on_labels(spark, method, gates, message):
    graph = gl.Graph.from_edges(EDGES, nodes=range(2000, 2010))
    with pytest.raises(gl.GateError, match=message):
        gl.classify(graph, TRUTH[:200], method, **gates)
