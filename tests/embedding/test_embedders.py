"""What must hold for every embedding method, and each objective against dense NumPy."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from support import adjacency, embed, matrix, noisy_features, planted, random_edges, run

import graphlab_spark as gl
from graphlab_spark.walks.walk import Walks, walk

METHODS = {
    "spectral": partial(gl.Spectral),
    "deepwalk": partial(gl.DeepWalk),
    "node2vec": partial(gl.Node2Vec, p=0.5, q=2),
    "sppmi": partial(gl.DeepWalk, trainer="factorize"),
    "hierarchical": partial(gl.DeepWalk, trainer="factorize", loss="hierarchical"),
    "tadw": partial(gl.TADW),
    "tadw-log": partial(gl.TADW, log=True),
    "aane": partial(gl.AANE),
}
every_method = pytest.mark.parametrize("make", METHODS.values(), ids=METHODS)


def vectors_of(edges, method, truth=None, **options):
    if method.needs_features:
        nodes = np.union1d(edges.src, edges.dst)
        options["features"] = noisy_features(pd.Series(nodes % 3, nodes), noise=0.5)
    return embed(edges, method, **options)


def neighbour_accuracy(vectors, truth):
    x = matrix(vectors.vector[truth.index])
    return (
        KNeighborsClassifier(metric="cosine").fit(x[:200], truth[:200]).score(x[200:], truth[200:])
    )


def cosines(x):
    x = x / np.linalg.norm(x, axis=1, keepdims=True)
    return x @ x.T


@every_method
@pytest.mark.parametrize("blocks", [1, 4])
def test_planted_classes_end_up_together(make, blocks):
    edges, truth = planted(0)
    vectors = vectors_of(edges, make(dim=10), blocks=blocks, nodes=[999])
    assert neighbour_accuracy(vectors, truth) > 0.9
    assert vectors.status.value_counts().to_dict() == {"trained": len(truth), "isolated": 1}
    assert list(vectors.vector[999]) == [0] * 10


@every_method
@pytest.mark.parametrize("blocks", [1, 3])
def test_row_order_and_threads_change_no_bit(make, blocks):
    edges, method = random_edges(0, 200, 900, weighted=True), make(dim=12)
    first = vectors_of(edges, method, blocks=blocks)
    second = vectors_of(edges.sample(frac=1, random_state=0), method, blocks=blocks, threads=3)
    assert_array_equal(matrix(first.vector), matrix(second.vector))
    assert (
        matrix(vectors_of(edges[["src", "dst"]], method, blocks=blocks).vector)
        != matrix(first.vector)
    ).any()


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("deepwalk", "node2vec")])
def test_factorizations_agree_across_blocks(name):
    one, many = (vectors_of(planted(0)[0], METHODS[name](dim=8), blocks=n) for n in (1, 5))
    assert_allclose(cosines(matrix(one.vector)), cosines(matrix(many.vector)), atol=0.01)


@every_method
@pytest.mark.parametrize("blocks", [1, 4])
def test_more_dimensions_than_nodes(make, blocks):
    vectors = vectors_of(pd.DataFrame({"src": [0], "dst": [1]}), make(dim=33), blocks=blocks)
    assert matrix(vectors.vector).shape == (2, 33)
    assert np.isfinite(matrix(vectors.vector)).all()
    # Two nodes meet no more often than by chance, which leaves nothing to factorize.
    assert set(vectors.status) == {
        "isolated" if "factorize" in make.keywords.values() else "trained"
    }


@pytest.mark.parametrize("name", ["spectral", "sppmi", "tadw", "aane"])
def test_a_ring_of_200_000_nodes_needs_no_square_matrix(name):
    ring = pd.DataFrame({"src": np.arange(200_000), "dst": np.roll(np.arange(200_000), 1)})
    settings = {"walks": 1, "length": 10} if name == "sppmi" else {}
    vectors = vectors_of(ring, METHODS[name](dim=8, **settings), threads=2)
    assert np.isfinite(matrix(vectors.vector)).all()
    assert (vectors.status == "trained").mean() > 0.999


@pytest.mark.parametrize("loss", ["negative", "hierarchical"])
def test_gensim_trains_on_our_walks(loss):
    edges, truth = planted(0)
    assert (
        neighbour_accuracy(
            embed(edges, gl.DeepWalk(dim=10, walks=5, trainer="gensim", loss=loss)), truth
        )
        > 0.9
    )


def test_spectral_uses_features():
    edges, truth = planted(0, homophily=0.34)
    assert (
        neighbour_accuracy(
            embed(edges, gl.Spectral(dim=8), features=noisy_features(truth, 0.2)), truth
        )
        > 0.9
    )


def test_spectral_is_its_dense_recipe():
    edges = random_edges(0, nodes=22, count=40, weighted=True)
    a = adjacency(edges)
    scale = (a.sum(axis=1) + (a > 0).sum() / 22) ** -0.5

    def unit_factors(m):
        u, s, _ = np.linalg.svd(m, full_matrices=False)
        x = (u * np.sqrt(s))[:, :8]
        return x / np.linalg.norm(x, axis=1, keepdims=True)

    x, p = unit_factors(scale[:, None] * a * scale), a / a.sum(axis=1, keepdims=True)
    expected = unit_factors(0.1 * x + sum(np.linalg.matrix_power(p, t) for t in range(1, 5)) @ x)
    assert_allclose(
        cosines(matrix(embed(edges, gl.Spectral(dim=8), blocks=3).vector)),
        cosines(expected),
        atol=1e-2,
    )


@pytest.mark.parametrize("loss", ["negative", "hierarchical"])
@pytest.mark.parametrize("blocks", [1, 3])
def test_factorize_reaches_the_optimum_of_its_objective(loss, blocks):
    edges, counts = random_edges(0, nodes=90, count=100), np.zeros((90, 90))
    paths = matrix(run(partial(walk, Walks()), edges).walk)
    for gap in (1, 2, 3):
        np.add.at(counts, (paths[:, :-gap], paths[:, gap:]), 1)
    counts += counts.T
    sums = counts.sum(axis=1)
    ratios = (
        counts * counts.sum() / np.outer(sums, sums) / 2
        if loss == "negative"
        else 90 * counts / sums[:, None]
    )
    m = np.log(np.maximum(ratios, 1))
    u, s, vt = np.linalg.svd(m)
    best = u[:, :10] * np.sqrt(s[:10] - 1), vt[:10].T * np.sqrt(s[:10] - 1)

    def objective(w, c):
        return ((m - w @ c.T) ** 2).sum() + (w**2).sum() + (c**2).sum()

    method = gl.DeepWalk(trainer="factorize", loss=loss, negative=2, window=3, dim=10, penalty=2)
    result = embed(edges, method, blocks=blocks)
    w = matrix(result.vector)
    assert objective(w, m.T @ w @ np.linalg.inv(w.T @ w + np.eye(10))) == pytest.approx(
        objective(*best), rel=0.01
    )
    assert result.attrs["objective"] == pytest.approx([objective(*best)], rel=0.01)


def dense_case():
    x = np.random.default_rng(0).random((50, 12)).astype(np.float32) - 0.3
    edges = random_edges(0, nodes=50, weighted=True)
    return edges, adjacency(edges), x, pd.DataFrame({"id": range(50), "values": list(x)})


@pytest.mark.parametrize("blocks", [1, 3])
def test_tadw_matches_dense_alternating_least_squares(blocks):
    edges, a, x, features = dense_case()
    a /= a.sum(axis=1, keepdims=True)
    m, s = (a + a @ a) / 2, np.linalg.svd(x, full_matrices=False)[0][:, :9]
    c = np.random.default_rng(1).normal(size=(4, 9)) / 3
    for _ in range(10):
        right = c @ s.T
        w = m @ right.T @ np.linalg.inv(right @ right.T + 0.1 * np.eye(4))
        system = np.kron(w.T @ w, s.T @ s) + 0.1 * np.eye(36)
        c = np.linalg.solve(system, (w.T @ m @ s).ravel()).reshape(4, 9)
    expected = ((m - w @ c @ s.T) ** 2).sum() + 0.1 * ((w**2).sum() + (c**2).sum())
    result = embed(edges, gl.TADW(dim=8, feature_dim=9), features=features, blocks=blocks)
    gain = (m**2).sum() - expected
    assert result.attrs["objective"][-1] == pytest.approx(expected, abs=0.02 * gain)
    assert (np.diff(result.attrs["objective"]) < 1e-6).all()
    assert_allclose(np.linalg.norm(matrix(result.vector), axis=0), 1, rtol=1e-4)


@pytest.mark.parametrize("blocks", [1, 3])
def test_aane_matches_dense_admm(blocks):
    edges, a, x, features = dense_case()
    s, (u, sigma, _) = cosines(x), np.linalg.svd(x / np.linalg.norm(x, axis=1, keepdims=True))
    h = z = u[:, :5] * sigma[:5]
    dual = np.zeros_like(h)

    def update(own, other, anchor):
        springs = 0.3 * a / (np.linalg.norm(own[:, None] - other, axis=2) + np.eye(50))
        right = 2 * s @ other + springs @ other + 5 * anchor
        return np.array(
            [
                np.linalg.solve(2 * other.T @ other + (k.sum() + 5) * np.eye(5), r)
                for k, r in zip(springs, right, strict=True)
            ]
        )

    h = update(h, z, z)
    for _ in range(2):
        z = update(z, h, h + dual)
        dual += h - z
        h = update(h, z, z - dual)
    result = embed(edges, gl.AANE(dim=5, pull=0.3, max_iter=3), features=features, blocks=blocks)
    ours = matrix(result.vector)
    assert_allclose(ours @ ours.T, h @ h.T, atol=1e-3)
    expected = ((s - h @ h.T) ** 2).sum() + 0.3 * (a * np.linalg.norm(h[:, None] - h, axis=2)).sum()
    assert result.attrs["objective"][-1] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize("kind", ["communities", "cycle", "tiers", "both ways"])
def test_the_default_works_on_directed_graphs(kind, blocks):
    edges, truth = planted(0, homophily=0.85 if kind in ("communities", "both ways") else 1 / 3)
    turned = edges.rename(columns={"src": "dst", "dst": "src"})
    if kind == "both ways":
        edges = pd.concat([edges, turned])
    elif kind != "communities":  # Only the directions tell the classes.
        a, b = edges.src % 3, edges.dst % 3
        edges = edges.mask((a - b) % 3 == 1 if kind == "cycle" else a > b, turned)
    gl.Spectral().require_suitable(directed=True, has_features=False)
    vectors = embed(edges, gl.Spectral(dim=32), directed=True, blocks=blocks)
    x = matrix(vectors.vector[truth.index])
    score = LogisticRegression(C=100).fit(x[:300], truth[:300]).score(x[300:], truth[300:])
    assert score > (0.65 if kind == "tiers" else 0.85)  # Tiers overlap. Chance is a third.


@pytest.mark.parametrize("name", ["sppmi", "tadw-log"])
def test_the_sample_of_pairs_does_not_depend_on_memory(name):
    small, large = (
        vectors_of(planted(0)[0], METHODS[name](dim=8), memory=memory)
        for memory in (16 << 20, 16 << 30)
    )
    assert_array_equal(matrix(small.vector), matrix(large.vector))
