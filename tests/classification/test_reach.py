"""Long paths and directed edges: a node is unreached only if no path leads to it."""

import numpy as np
import pandas as pd
import pytest
from support import classify, planted, priors_table

import graphlab_spark as gl
from graphlab_spark.engine import MemoryEngine


def ring(nodes):
    return np.column_stack([np.arange(nodes), (np.arange(nodes) + 1) % nodes])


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
