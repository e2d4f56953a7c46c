from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from support import classify, labels_table, noisy_features, planted, run

import graphlab_spark as gl
from graphlab_spark.classification import CLASSIFIERS
from graphlab_spark.classification.assessment.quality import ranking
from graphlab_spark.embedding import EMBEDDERS
from graphlab_spark.evaluation.evaluate import Protocol, evaluate

EDGES, TRUTH = planted(0, nodes=900, homophily=0.6)


def scores(edges, known, methods, tables=None, settings=None, **options):
    tables = ({} if known is None else {"labels": labels_table(known)}) | (tables or {})
    return run(
        partial(evaluate, methods, Protocol(**settings or {})), edges, tables, **options
    ).set_index("method")


@pytest.mark.parametrize("blocks", [1, 3])
def test_figures_on_a_given_split_match_scikit_learn(blocks):
    truth = TRUTH.clip(upper=1)
    parts = {
        node: "s:train" if node < 200 else "s:test" if node < 700 else "s:val"
        for node in truth.index
    }
    found = scores(
        EDGES,
        truth.to_dict(),
        [gl.LabelSpreading()],
        {"splits": labels_table(parts)},
        blocks=blocks,
    )
    result, test = (
        classify(EDGES, truth[:200].to_dict(), gl.LabelSpreading())[200:700],
        truth[200:700],
    )
    expected = {
        "accuracy": accuracy_score(test, result.label),
        "macro_f1": f1_score(test, result.label, average="macro"),
        "roc_auc": roc_auc_score(test == 0, [p[0] for p in result.probabilities]),
    }
    assert found.loc["spreading", list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)
    assert found.accuracy["majority"] == pytest.approx(test.mean(), abs=1e-4)


def test_splits_are_stratified_seeded_and_differ():
    known = TRUTH.clip(upper=1)[:150].to_dict()
    first, again = (scores(EDGES, known, [gl.Relational()], blocks=n) for n in (1, 2))
    assert (first.accuracy["majority"], first.accuracy_std["majority"]) == (0.6667, 0)
    assert first.roc_auc_std["relational"] > 0
    assert first.roc_auc["relational"] == again.roc_auc["relational"]


def test_with_shuffled_labels_every_method_scores_at_chance():
    methods = (
        [kind() for kind in CLASSIFIERS] + [kind(dim=16) for kind in EMBEDDERS] + [gl.PageRank()]
    )
    settings, features = (
        {"repeats": 1, "train_share": 0.3, "positive": 0},
        noisy_features(TRUTH, 0.5),
    )
    shuffled = dict(zip(TRUTH.index, np.random.default_rng(0).permutation(TRUTH), strict=True))
    chance, real = (
        scores(EDGES, known, methods, settings=settings, features=features)
        for known in (shuffled, TRUTH.to_dict())
    )
    assert len(chance) == len(methods) + 2
    assert (chance.roc_auc - 0.5).abs().max() < 0.08
    assert chance.accuracy.max() < 0.4
    assert real.roc_auc.drop("majority").min() > 0.8


def test_several_labels_follow_the_top_k_protocol():
    edges, truth = planted(0, homophily=0.99)
    rows = [(node, label) for node, group in truth.items() for label in ("ab", "b", "cde")[group]]
    known = pd.DataFrame(rows, columns=["id", "label"])
    found = scores(
        edges,
        known,
        [gl.Spectral(dim=8), gl.Relational()],
        settings={"multi_label": True, "repeats": 1},
    )
    assert found.micro_f1.drop("majority").min() > 0.99


@pytest.mark.parametrize("blocks", [1, 3])
def test_link_prediction_finds_structure_only_where_there_is_some(blocks):
    methods, settings = [gl.Spectral(dim=16), gl.DeepWalk(dim=16, walks=2)], {"repeats": 1}
    even = list(nx.random_regular_graph(10, 2000, seed=0).edges)
    assert (
        scores(even, None, methods, settings=settings, blocks=blocks).roc_auc - 0.5
    ).abs().max() < 0.04
    ring = list(nx.watts_strogatz_graph(1000, 10, 0.05, seed=0).edges)
    assert scores(ring, None, methods, settings=settings, blocks=blocks).roc_auc.min() > 0.9


def test_types_do_not_give_links_away():
    pairs = np.random.default_rng(0).integers(1000, size=(10_000, 2))
    edges = pd.DataFrame(pairs, columns=["src", "dst"]).assign(src_type="user", dst_type="item")
    assert scores(edges, None, [gl.Spectral(dim=16)]).roc_auc.iloc[0] == pytest.approx(
        0.5, abs=0.03
    )


def test_recall_at_k_shares_out_ties():
    truth, score = np.array([1, 0, 1, 0, 1], bool), np.array([9, 8, 5, 5, 1])
    assert [ranking(truth, score, np.ones(5), k)[2] for k in (1, None, 5)] == pytest.approx(
        [1 / 3, 0.5, 1]
    )


def test_a_split_by_date_trains_on_the_past(spark, tmp_path):
    """The later labels are all wrong, so a method that saw only the earlier ones fails them all."""
    edges, truth = planted(0, homophily=0.99)
    is_late = truth.index >= 450
    known = pd.DataFrame(
        {
            "id": truth.index,
            "kind": (truth + is_late) % 3,
            "seen": np.where(is_late, "2027-01-02", "2026-12-01"),
        }
    )
    graph = gl.Graph.from_edges(edges)
    for options in ({"test_from": "2027-01-01", "out": tmp_path / "o"}, {"train_share": 0.5}):
        found = gl.evaluate(
            graph, known, [gl.LabelSpreading(alpha=0.5)], date_column="seen", **options
        )
        assert found.to_pandas().accuracy["spreading(alpha=0.5)"] < 0.02
    assert list(pd.read_parquet(tmp_path / "o").method) == ["majority", "spreading(alpha=0.5)"]
    assert "Macro-F1" in repr(found)
    assert "<td>majority</td>" in found._repr_html_()
    assert "600 nodes" in graph._repr_html_()


@pytest.mark.parametrize("seed", range(5))
def test_ranking_figures_match_scikit_learn_with_ties_and_weights(seed):
    from sklearn.metrics import average_precision_score, roc_auc_score

    rng = np.random.default_rng(seed)
    truth, weights = rng.random(300) < 0.2, rng.uniform(0.5, 9, 300)
    score = (rng.normal(size=300) + truth).round(seed)
    theirs = [
        f(truth, score, sample_weight=weights) for f in (roc_auc_score, average_precision_score)
    ]
    assert ranking(truth, score, weights)[:2] == pytest.approx(theirs)
