from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier
from support import classify, embed, labels_table, matrix, noisy_features, planted, run

import graphlab_spark as gl
from graphlab_spark.classification.shared.training import logistic
from graphlab_spark.embedding.embed import embed as embed_work
from graphlab_spark.ingest.features import FeatureEncoder

EDGES, TRUTH = planted(0, nodes=1500, homophily=0.7)
NEW, GONE = TRUTH.index[-60:], TRUTH.index[:10]
YESTERDAY = EDGES[~EDGES.isin(list(NEW)).any(axis=1)].sample(frac=0.97, random_state=0)
TODAY = EDGES[~EDGES.isin(list(GONE)).any(axis=1)].sample(frac=0.97, random_state=1)


def refreshed(edges, method, old, freeze=False, **options):
    table = pd.DataFrame({"id": old.index, "values": old.vector.to_numpy()})
    return run(
        partial(embed_work, method, freeze=freeze),
        edges,
        {"previous": (table, FeatureEncoder, {})},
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
    assert 0 < new.attrs["previous"]["drift"] < 0.05
    assert not new.attrs["warnings"]


KINDS = {
    "spectral": gl.Spectral,
    "deepwalk": partial(gl.DeepWalk, walks=5),
    "factorize": partial(gl.DeepWalk, trainer="factorize"),
    "tadw": gl.TADW,
    "aane": gl.AANE,
}
every_kind = pytest.mark.parametrize("name", KINDS)
SMALL, CLASSES = planted(1, nodes=600, classes=15, homophily=0.9)
FEATURES = noisy_features(CLASSES, noise=0.2, width=16)
PERMUTED = np.random.default_rng(0).permutation(600)


def night(name, old=None, ids=None, edges=SMALL, seed=1, **options):
    """With `ids`, each node takes the edges and features of another."""
    method, ids = KINDS[name](dim=32, seed=seed), np.arange(600) if ids is None else ids
    if method.needs_features:
        rows = FEATURES[FEATURES.id.isin(edges.to_numpy().ravel())]
        options.setdefault("features", rows.assign(id=ids[rows.id]))
    edges = edges.apply(lambda column: ids[column])
    if old is None:
        return embed(edges, method, **options)
    return refreshed(edges, method, old, **options)


@cache
def first_night(name):
    return night(name, seed=0)


def share_right(fitted_on, scored, truth=CLASSES[300:]):
    model = KNeighborsClassifier(metric="cosine")
    model.fit(matrix(fitted_on.vector[CLASSES.index[:300]]), CLASSES[:300])
    return model.score(matrix(scored.vector[truth.index]), truth)


@every_kind
@pytest.mark.parametrize("first", ["tiny", "unrelated", "another method"])
def test_a_useless_first_night_leaves_no_trace(name, first):
    if first == "another method":
        old = first_night("deepwalk" if name == "tadw" else "tadw")
    else:
        old = night(name, edges=SMALL[:5]) if first == "tiny" else night(name, ids=PERMUTED)
    new = night(name, old, seed=0)
    ours, fresh = matrix(new.vector), matrix(first_night(name).vector)
    assert_allclose(ours @ ours.T, fresh @ fresh.T, atol=1e-3 * (fresh**2).sum(axis=1).max())
    assert new.attrs["previous"]["drift"] > 0.1 or first == "another method"
    assert "Fit again" in new.attrs["warnings"][0]


@every_kind
@pytest.mark.parametrize(("blocks", "freeze"), [(1, False), (3, True)])
def test_drift_is_large_when_only_the_edges_are_permuted(name, blocks, freeze):
    features = FEATURES if KINDS[name]().needs_features else None
    new = night(name, first_night(name), PERMUTED, freeze=freeze, blocks=blocks, features=features)
    assert new.attrs["previous"]["drift"] > 0.8


@every_kind
@pytest.mark.parametrize("blocks", [1, 3])
def test_nodes_that_change_community_are_followed_in_one_night(name, blocks):
    ids, old = np.arange(600), first_night(name)
    ids[570:] = np.roll(ids[570:], -1)
    new = night(name, old, ids, blocks=blocks)
    assert share_right(old, new, CLASSES[570:].set_axis(ids[570:])) > 0.9
    assert share_right(old, new, CLASSES[300:570]) > share_right(old, old, CLASSES[300:570]) - 0.01
    assert 0.04 < new.attrs["previous"]["drift"] < 0.1


@pytest.mark.parametrize("name", ["tadw", "aane"])
def test_changed_features_are_followed(name):
    ids = np.arange(600)
    ids[570:] = np.roll(ids[570:], -1)
    features, old = FEATURES.assign(id=ids), first_night(name)
    new, fresh = (matrix(night(name, v, features=features).vector) for v in (old, None))
    ours, expected = ((x @ x.T)[570:].ravel() for x in (new, fresh))
    assert np.corrcoef(ours, expected)[0, 1] > 0.95


@pytest.mark.parametrize("name", ["spectral", "deepwalk"])
def test_a_graph_that_grows_from_a_few_edges_is_never_stuck(name):
    vectors = None
    for seed, count in enumerate(np.geomspace(5, len(SMALL), 16).round().astype(int)):
        vectors = night(name, vectors, edges=SMALL[:count], seed=seed)
    assert np.linalg.matrix_rank(matrix(vectors.vector), tol=0.1) == 32
    assert share_right(vectors, vectors) > share_right(*[first_night(name)] * 2) - 0.02


@every_kind
def test_vectors_that_were_stuck_at_a_low_rank_recover(name):
    old = first_night(name)
    u, s, vt = np.linalg.svd(matrix(old.vector), full_matrices=False)
    new = night(name, old.assign(vector=list(u[:, :3] * s[:3] @ vt[:3])))
    assert share_right(new, new) > share_right(old, old) - 0.02


def test_a_new_node_that_only_receives_edges_is_placed():
    old = night("spectral", edges=SMALL[~SMALL.isin([599]).any(axis=1)], directed=True)
    new = night("spectral", old, edges=SMALL[SMALL.src != 599], directed=True, freeze=True)
    assert new.status[599] == "placed"
    assert share_right(old, new, CLASSES[599:]) == 1


def test_many_nights_do_not_flatten_the_vectors():
    first = vectors = embed(EDGES, gl.Spectral(dim=12))
    for night in range(1, 12):
        vectors = refreshed(
            EDGES.sample(frac=0.9, random_state=night), gl.Spectral(dim=12, seed=night), vectors
        )
    then, now = (np.linalg.svd(matrix(v.vector), compute_uv=False) for v in (first, vectors))
    assert (now > 0.95 * then).all()
    assert now @ now == pytest.approx(then @ then, rel=0.01)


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
    with pytest.raises(gl.GateError, match="over max_drift="):
        nightly(TODAY[:3000], max_shrink=1, max_drift=0.001)
    assert (out / "_manifest.json").read_text() == before
    assert [path.name for path in tmp_path.iterdir()] == ["vectors"]


@pytest.mark.parametrize(
    ("method", "gates", "message"),
    [
        (
            gl.Auto(),
            {"min_score": "accuracy=0.999,roc-auc=0.6"},
            r"accuracy is 0\.\d+, under min_score=0.999\.$",
        ),
        (
            gl.LabelSpreading(),
            {"min_score": {"average-precision": 0.999}},
            "average-precision is 0",
        ),
        (
            gl.Relational(max_iter=2),
            {"require_convergence": True, "min_coverage": 0.999},
            "min_coverage=0.999.*not converged",
        ),
    ],
)
def test_gates_on_labels(spark, method, gates, message):
    graph = gl.Graph.from_edges(EDGES, nodes=range(2000, 2010))
    with pytest.raises(gl.GateError, match=message):
        gl.classify(graph, TRUTH[:200], method, **gates)
