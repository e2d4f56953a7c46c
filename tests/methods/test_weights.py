"""Heavy-tailed weights, and outliers and mixed units in features, spoil no default."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeClassifier
from support import block_graph, build, classify, embed, matrix, noisy_features, planted, rank

import graphlab_spark as gl
from graphlab_spark.linalg.features import features_of

EDGES, TRUTH = planted(0, nodes=900, homophily=0.75)
ON_FEATURES = [gl.CorrectAndSmooth(), gl.TADW(dim=32), gl.AANE(dim=4)]
METHODS = [
    *(gl.Auto(), gl.Relational(), gl.LabelSpreading(), gl.IterativeClassification()),
    *(gl.BeliefPropagation(), gl.PageRank(), gl.Spectral(dim=8), *ON_FEATURES),
    *(gl.DeepWalk(dim=8, walks=3), gl.Node2Vec(dim=8, walks=3, q=2)),
    gl.DeepWalk(dim=8, trainer="factorize"),
]


def accuracy(method, edges, truth=TRUTH, **options):
    known, rest = truth[:150], truth[150:]
    if method in ON_FEATURES:
        options.setdefault("features", noisy_features(truth))
    if isinstance(method, gl.PageRank):
        scores = rank(edges, known.index[known == 0]).score[rest.index]
        return (rest[scores.nlargest((rest == 0).sum()).index] == 0).mean()
    if hasattr(method, "dim"):
        x = matrix(embed(edges, method, **options).vector[truth.index])
        return RidgeClassifier(0.01).fit(x[:150], known).score(x[150:], rest)
    return (classify(edges, known.to_dict(), method, **options).label[rest.index] == rest).mean()


def with_stray(edges, weight):
    return pd.concat([edges, pd.DataFrame({"src": [-1], "dst": [-2], "weight": [weight]})])


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_weights_that_say_nothing_do_no_harm(method):
    rng, clean = np.random.default_rng(0), accuracy(method, EDGES)
    for edges in (
        with_stray(EDGES.assign(weight=1.0), 1e9),
        EDGES.assign(weight=rng.lognormal(0, 4, len(EDGES))),
        EDGES.assign(weight=1 + rng.pareto(0.5, len(EDGES))),
    ):
        assert accuracy(method, edges) > clean - 0.025


@pytest.mark.parametrize(
    "method", [gl.Spectral(dim=8), gl.BeliefPropagation()], ids=["spectral", "bp"]
)
def test_milder_noise_in_the_weights_does_no_harm_either(method):
    rng, clean = np.random.default_rng(0), accuracy(method, EDGES)
    for weights in (
        1 + rng.pareto(2.2, len(EDGES)),
        rng.choice([1, 1e9], len(EDGES), p=[0.4, 0.6]),
    ):
        assert accuracy(method, EDGES.assign(weight=weights)) > clean - 0.01


@pytest.mark.parametrize(
    ("method", "directed"),
    [(gl.Relational(), False), (gl.Spectral(dim=8), False), (gl.BeliefPropagation(), True)],
)
def test_classes_that_only_the_weights_show_are_found(method, directed):
    edges, truth = planted(0, nodes=1500, degree=16, homophily=1 / 3)
    noise = np.random.default_rng(0).lognormal(0, 1, len(edges))
    edges["weight"] = noise * np.where(edges.src % 3 == edges.dst % 3, 100, 1)
    assert accuracy(method, with_stray(edges, 1e12), truth, directed=directed) > 0.93


@pytest.mark.parametrize("directed", [False, True])
def test_tempering_depends_on_neither_unit_nor_blocks(directed):
    edges, truth = planted(1, nodes=4200)
    noise = np.random.default_rng(0).lognormal(0, 3, len(edges))
    weights = noise * np.where(edges.src % 3 == edges.dst % 3, 100, 1)
    method, known = gl.Relational(max_iter=5), truth[:400].to_dict()
    first, second = (
        classify(edges.assign(weight=weights * unit), known, method, blocks=n, directed=directed)
        for unit, n in [(1, 1), (1e-30, 5)]
    )
    assert first.attrs["weights"]["tempered"] == 1
    assert_allclose(matrix(first.probabilities), matrix(second.probabilities), atol=1e-3)


def test_given_proportions_hold_where_they_can_do_no_harm_or_are_asked_for():
    heavy = np.random.default_rng(0).lognormal(0, 4, len(EDGES))
    between = pd.DataFrame({"src": [-5, -5], "dst": [-6, -7], "weight": [999, 1]})
    for others, method in [
        (with_stray(EDGES.assign(weight=1.0), 1e9), gl.Relational()),
        (EDGES.assign(weight=heavy), gl.Relational(raw_weights=True)),
    ]:
        result = classify(pd.concat([others, between]), {-6: 0, -7: 1}, method)
        assert_allclose(result.probabilities[-5], [0.999, 0.001], atol=1e-5)


def test_a_stray_weight_does_not_move_the_scores_of_rank():
    edges = EDGES.assign(weight=1.0)
    clean, spoilt = (rank(table, [0, 3]).score for table in (edges, with_stray(edges, 1e9)))
    assert_allclose(spoilt, clean, rtol=0.01)


def test_a_saved_graph_keeps_heavy_tailed_weights():
    weights = np.sort(np.random.default_rng(0).lognormal(0, 5, 500))
    edges = pd.DataFrame({"src": range(500), "dst": range(1, 501), "weight": weights})
    assert_allclose(np.sort(build(edges)["edges"].weight), weights, rtol=1e-6)


def test_a_stray_weight_isolates_no_node_of_a_small_graph():
    ring = pd.DataFrame({"src": range(12), "dst": np.roll(range(12), 1), "weight": 1.0})
    assert set(embed(with_stray(ring, 1e9), gl.Spectral(dim=4)).status) == {"trained"}


SPARSE_EDGES, CLASSES = planted(0, nodes=1500, degree=6, homophily=0.5)


def as_features(x, form):
    if form != "sparse":
        return pd.DataFrame({"id": CLASSES.index, "values": list(x)})
    indices, values = [np.flatnonzero(row) for row in x], [row[row != 0] for row in x]
    return pd.DataFrame({"id": CLASSES.index, "indices": indices, "values": values})


@cache
def clean_values(form):
    if form != "sparse":
        return matrix(noisy_features(CLASSES, noise=0.35)["values"]).astype(float)
    chances = np.where(np.arange(90) % 3 == CLASSES.to_numpy()[:, None], 0.25, 0.03)
    return (np.random.default_rng(0).random(chances.shape) < chances) * 1.0


@pytest.mark.parametrize("form", ["dense", "columns", "sparse"])
@pytest.mark.parametrize(
    "method", [gl.IterativeClassification(), gl.Spectral(dim=8), *ON_FEATURES], ids=lambda m: m.name
)
def test_a_wild_row_or_an_amount_among_the_features_does_no_harm(method, form):
    x = clean_values(form)
    wild = np.where(np.arange(len(x))[:, None] == 7, 99999, x)
    amount = np.random.default_rng(0).lognormal(6, 2, len(x))
    clean, *spoilt = (
        accuracy(method, SPARSE_EDGES, CLASSES, features=as_features(values, form), form=form)
        for values in (x, wild, np.column_stack([x, amount]))
    )
    assert min(spoilt) > clean - 0.01


def prepared(x, form="dense", blocks=1):
    graph = block_graph(SPARSE_EDGES, features=as_features(x, form), form=form, blocks=blocks)
    rows = graph.engine.gather(features_of(graph).rows)
    return rows[np.argsort(graph.engine.gather(graph.keys))]


@pytest.mark.parametrize("form", ["dense", "columns"])
def test_an_amount_that_tells_the_class_is_still_heard(form):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(len(CLASSES), 6)), rng.lognormal(5 + 4 * CLASSES)])
    rows = prepared(x, form)
    assert np.corrcoef(rows[:, -1], CLASSES)[0, 1] > 0.75
    assert_allclose(prepared(x, form, blocks=4), rows, atol=1e-6)


def test_an_embedding_keeps_its_shape():
    x = np.random.default_rng(0).normal(size=(len(CLASSES), 64)) / np.arange(1, 65)
    assert_allclose(prepared(x), x / np.sqrt((x**2).sum(axis=1).mean()), atol=1e-5)


def test_what_text_features_bring_to_the_driver_does_not_grow_with_the_blocks(monkeypatch):
    text = pd.DataFrame({"id": TRUTH.index, "text": [f"word{i % 50} other" for i in TRUTH.index]})
    graph = block_graph(EDGES, features=text, blocks=16)
    collect, sizes = graph.engine.collect, []

    def measured(small):
        values = collect(small)
        sizes.extend(getattr(value, "nbytes", 0) for value in values)
        return values

    monkeypatch.setattr(graph.engine, "collect", measured)
    features_of(graph)
    assert sum(sizes) < 3 << 20
