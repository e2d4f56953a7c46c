"""What must hold for every classifier that needs only edges and labels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from support import classify, matrix, planted, random_edges

from graphlab_spark import CorrectAndSmooth, InputError, LabelSpreading, Relational
from graphlab_spark.classification import CLASSIFIERS
from graphlab_spark.classification.classify import LabelOptions

every_method = pytest.mark.parametrize(
    "method", [kind() for kind in CLASSIFIERS if kind is not CorrectAndSmooth], ids=lambda m: m.name
)
KNOWN = {0: "a", 1: "a", 2: "a", 5: "b", 11: "c", 20: "b"}


@every_method
def test_planted_classes_are_found(method):
    edges, truth = planted(0)
    result = classify(edges, truth[:60].to_dict(), method)
    assert (result.label == truth).mean() > 0.9
    assert_allclose(matrix(result.probabilities).sum(axis=1), 1, atol=1e-4)
    assert_allclose(result.confidence, matrix(result.probabilities).max(axis=1), rtol=1e-5)


@every_method
@pytest.mark.parametrize("blocks", [1, 3])
def test_every_node_gets_one_row_and_unreached_ones_the_prior(method, blocks):
    edges = [(1, 2, 1), (2, 3, 1), (3, 4, 1), (10, 11, 1), (1, 20, 0)]
    result = classify(
        edges, {1: "b", 2: "b", 4: "a", 31: "b"}, method, nodes=[30, 31], blocks=blocks
    )
    assert result.status.to_dict() == {
        **dict.fromkeys([1, 2, 4, 31], "given"),
        3: "inferred",
        **dict.fromkeys([10, 11, 20, 30], "unreached"),
    }
    unreached = result[result.status == "unreached"]
    assert unreached.label.isna().all()
    assert_allclose(matrix(unreached.probabilities), [[0.25, 0.75]] * 4)


@every_method
def test_row_order_and_threads_change_no_bit(method):
    edges = random_edges(0, count=600, weighted=True)
    shuffled = edges.sample(frac=1, random_state=1)
    first = classify(edges, KNOWN, method)
    second = classify(shuffled, dict(reversed(KNOWN.items())), method, threads=3)
    assert_array_equal(matrix(first.probabilities), matrix(second.probabilities))


@every_method
@pytest.mark.parametrize("blocks", [3, 8])
def test_block_counts_agree(method, blocks):
    edges, truth = planted(1, homophily=0.6)
    results = [classify(edges, truth[:90].to_dict(), method, blocks=n) for n in (1, blocks)]
    assert_allclose(*(matrix(result.probabilities) for result in results), atol=2e-3)


@every_method
def test_weights_matter_but_their_unit_does_not(method):
    edges = random_edges(0, weighted=True)
    plain = matrix(classify(edges, KNOWN, method).probabilities)
    for unit in (1e-30, 1e30):
        scaled = classify(edges.assign(weight=edges.weight * unit), KNOWN, method)
        assert_allclose(matrix(scaled.probabilities), plain, atol=2e-3)
    unweighted = classify(edges[["src", "dst"]], KNOWN, method)
    assert np.abs(matrix(unweighted.probabilities) - plain).max() > 0.01


@every_method
def test_repeats_count_once(method):
    clean, known = [("a", "b"), ("a", "c")], {"b": 0, "c": 1}
    results = [
        classify(edges, known, method) for edges in (clean, [*clean, ("a", "b"), ("b", "a")])
    ]
    assert_array_equal(*(matrix(result.probabilities) for result in results))


@pytest.mark.parametrize("method", [Relational(), LabelSpreading()], ids=lambda m: m.name)
def test_a_tie_goes_to_the_first_class(method):
    for blocks in (1, 2, 3):
        assert classify([(1, 2), (2, 3)], {1: "z", 3: "y"}, method, blocks=blocks).label[2] == "y"


@every_method
def test_rare_positives_are_ranked_from_few_labels(method):
    rng, nodes = np.random.default_rng(0), 100_000
    src = rng.integers(nodes, size=400_000)
    stays_in_ring = (src < 1000) & (rng.random(len(src)) < 0.9)
    dst = rng.integers(np.where(stays_in_ring, 1000, nodes))
    known = {3: True} | dict.fromkeys(range(5000, 5099), False)
    result = classify(np.stack([src, dst], axis=1), known, method, LabelOptions(positive="true"))
    others = result[result.status == "inferred"]
    # iterative has to train a classifier on the one positive.
    floor = 0.7 if method.name == "iterative" else 0.85
    assert roc_auc_score(others.index < 1000, others.score) > floor


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            [(0, "a"), (0, "b"), (1, "a")],
            r"1 node\(s\) have more than one label, such as 0.*--multi-label",
        ),
        ([(0, "a"), (1, "a"), (999, "b")], "use `rank`"),
        ([(i, f"name {i}") for i in range(30)], "nearly unique"),
        ([(100, "a"), (101, "b")], "None of the 2 ids.*such as 10[01], 10[01]; the graph has"),
        ([("1", "a"), ("01", "b")], "text ids, but the graph's are integers.*'01'"),
    ],
)
def test_unusable_labels_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        classify(
            random_edges(0), pd.DataFrame(rows, columns=["id", "label"]), Relational(), blocks=2
        )


def test_labels_as_text_match_integers_and_strangers_are_left_out():
    rows = [("0", "a"), ("0", "a"), ("5", "b"), ("7", None), ("999", "c"), ("nobody", "c")]
    result = classify(random_edges(0), pd.DataFrame(rows, columns=["id", "label"]), Relational())
    assert result.attrs["classes"] == ["a", "b"]
    assert list(result.index[result.status == "given"]) == [0, 5]
    assert "Left out 2 row(s) of the labels" in result.attrs["warnings"][0]
    assert "999, 'nobody'" in result.attrs["warnings"][0]
