"""Long paths and directed edges: a node is unreached only if no path leads to it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import shortest_path
from support import adjacency, block_graph, classify, planted, priors_table, rank

import graphlab_spark as gl
from graphlab_spark.classification.reach import HOP, UNREACHED, nearest_others, nearest_seeds
from graphlab_spark.engine import MemoryEngine


def ring(nodes):
    return np.column_stack([np.arange(nodes), (np.arange(nodes) + 1) % nodes])


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("blocks", "memory", "most"), [(1, 1 << 30, None), (3, 1 << 30, 20), (4, 9000, None)]
)
def test_the_nearest_seeds_are_those_of_shortest_paths(directed, blocks, memory, most):
    chords = np.random.default_rng(0).integers(300, size=(8, 2))
    edges = np.vstack([ring(300), chords, ring(30) + 300, ring(30) + 330])
    graph = block_graph(edges, blocks=blocks, directed=directed, memory=memory)
    engine, seeds = graph.engine, [0, 1, 40, 170, 300]
    ids = engine.map(lambda keys: graph.scheme.columns(keys)[0].to_numpy(), graph.keys)
    found = nearest_seeds(graph.links, engine.map(np.isin, ids, seeds), graph.positions(), most)

    order = engine.gather(ids)
    places = np.flatnonzero(np.isin(order, seeds))
    hops = shortest_path(adjacency(edges, directed=directed))[np.ix_(order, order[places])]
    hops[hops > (most or np.inf)] = np.inf

    def expected():
        best = np.nan_to_num(hops.min(axis=1), posinf=-1).astype(int)
        return np.where(best < 0, UNREACHED, best * HOP + places[hops.argmin(axis=1)])

    assert_array_equal(engine.gather(found), expected())
    if not (directed or most):
        hops[hops == 0] = np.inf
        assert_array_equal(engine.gather(nearest_others(graph.links, found)), expected())


@pytest.mark.parametrize("labels", [4, 100])
def test_auto_labels_a_long_ring_in_few_rounds(labels, monkeypatch):
    truth = pd.Series(np.arange(20_000) // 5000 % 2)
    known = truth[2500::5000] if labels == 4 else truth.sample(labels, random_state=0)
    exchanges, exchange = [], MemoryEngine.exchange
    monkeypatch.setattr(
        MemoryEngine, "exchange", lambda *args: exchanges.append(1) or exchange(*args)
    )
    result = classify(ring(20_000), known.to_dict(), gl.Auto(), blocks=2)
    assert "unreached" not in set(result.status)
    assert (result.label == truth).mean() > 0.95
    assert len(exchanges) < 700  # in all 11 passes


@pytest.mark.parametrize(
    "method",
    [
        gl.Relational(max_iter=20),
        gl.LabelSpreading(max_iter=20),
        gl.IterativeClassification(max_iter=10),
        gl.BeliefPropagation(),
        gl.CorrectAndSmooth(),
    ],
    ids=lambda m: m.name,
)
def test_only_nodes_with_no_path_to_a_label_are_unreached(method):
    edges = np.vstack([ring(1000), ring(5) + 1000])
    tables = priors_table({1: [0.9, 0.1]}) if method.name == "correct-smooth" else None
    result = classify(edges, {0: "a", 500: "b"}, method, tables=tables, blocks=3)
    assert list(result.index[result.status == "unreached"]) == list(range(1000, 1005))
    assert (result.label[3], result.label[497]) == ("a", "b")


def test_a_limit_that_the_user_sets_is_kept():
    for method in (gl.Auto(max_hops=12), gl.Relational(max_iter=12, tol=0)):
        result = classify(ring(200), {0: "a", 100: "b"}, method)
        assert (result.status == "inferred").sum() == 4 * 12


def test_rank_puts_far_nodes_last_in_order_of_distance():
    result = rank([(i, i + 1) for i in range(100)], [0], {"max_iter": 10}, blocks=3)
    assert result.attrs["status"]["unreached"] == 0
    assert list(result.hops) == list(range(1, 101))
    assert list(result["rank"][10:]) == list(range(11, 101))


@pytest.mark.parametrize("end", ["src", "dst"])
def test_auto_learns_from_labels_at_one_end_of_the_arrows(end):
    edges, truth = planted(0, nodes=3000)
    edges = edges.query("src < 600 and dst >= 600")
    known = truth[np.unique(edges.src)].to_dict()
    if end == "dst":
        edges = pd.DataFrame({"src": edges.dst, "dst": edges.src})
    auto, bp = (
        (classify(edges, known, method, directed=True).label == truth[np.unique(edges)]).mean()
        for method in (gl.Auto(), gl.BeliefPropagation())
    )
    assert auto > max(bp - 0.02, 0.85)


def test_auto_tells_the_two_directions_apart():
    """Each class points to the next, so without arrows a neighbour has either other class."""
    rng = np.random.default_rng(0)
    src = rng.integers(3000, size=6000)
    edges = np.column_stack([src, rng.integers(1000, size=6000) * 3 + (src + 1) % 3])
    result = classify(edges, {i: i % 3 for i in range(300)}, gl.Auto(), directed=True, blocks=2)
    assert (result.label == result.index % 3).mean() > 0.97
    assert {"beliefs", "spectral"} <= result.attrs["signal_weights"].keys()


def test_a_run_that_infers_nothing_fails():
    with pytest.raises(gl.InputError, match=r"No label was inferred.*--method auto"):
        classify([(0, 2), (1, 3)], {0: "a", 1: "b"}, gl.Relational(), directed=True)
    with pytest.raises(gl.InputError, match="none of the 2 unlabelled"):
        classify([(0, 1), (2, 3)], {0: "a", 1: "b"}, gl.Auto())
