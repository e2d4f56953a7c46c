"""auto, iterative and correct-smooth, with features, priors and several labels."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC
from support import (
    adjacency,
    classify,
    matrix,
    noisy_features,
    one_hot,
    planted,
    priors_table,
    random_edges,
)

import graphlab_spark as gl
from graphlab_spark.classification.assessment.quality import calibration_error
from graphlab_spark.classification.classify import LabelOptions

USE_FEATURES = [
    gl.Auto(),
    gl.IterativeClassification(),
    gl.CorrectAndSmooth(),
    gl.BeliefPropagation(),
]


def accuracy(result, truth):
    return (result.label[truth.index] == truth)[result.status[truth.index] != "given"].mean()


@pytest.mark.parametrize("method", USE_FEATURES, ids=lambda m: m.name)
def test_features_and_edges_together_beat_either(method):
    edges, truth = planted(0, nodes=1500, degree=5, homophily=0.7)
    features, known = noisy_features(truth, noise=0.7), truth[:150].to_dict()
    both = accuracy(classify(edges, known, method, features=features[:-50]), truth)
    features_alone = (matrix(features["values"])[:, :3].argmax(axis=1) == truth).mean()
    assert (
        both
        > max(features_alone, accuracy(classify(edges, known, gl.LabelSpreading()), truth)) + 0.03
    )


@pytest.mark.parametrize("method", USE_FEATURES, ids=lambda m: m.name)
def test_a_node_with_features_and_no_edge_is_labelled_on_any_blocks(method):
    edges, truth = planted(0)
    truth[1000] = 2
    features = noisy_features(truth, noise=0.1)
    one, many = (
        classify(edges, truth[:60].to_dict(), method, features=features, nodes=[2000], blocks=n)
        for n in (1, 5)
    )
    assert (one.label[1000], one.status[2000]) == (2, "unreached")
    assert_allclose(matrix(one.probabilities), matrix(many.probabilities), atol=5e-3)


def test_text_in_scripts_with_and_without_spaces():
    texts = [
        "北京的天气很好",
        "今天北京下雨了",
        "股票市场上涨",
        "股票价格下跌",
        "Straße FREI",
        "strasse gesperrt",
        "हिन्दी भाषा",
        "हिन्दी किताब",
        None,
    ]
    features = pd.DataFrame({"id": range(9), "text": texts})
    result = classify(
        [(100, 101)], {0: "w", 2: "m", 4: "r", 6: "h"}, gl.CorrectAndSmooth(), features=features
    )
    assert "".join(result.label[:8]) == "wwmmrrhh"
    assert result.status[8] == "unreached"


def test_wide_sparse_features_stay_sparse():
    edges, truth = planted(0, homophily=0.34)
    indices = [[10**12 + label, i] for i, label in truth.items()]
    features = pd.DataFrame(
        {"id": truth.index, "indices": indices, "values": [[1.0, 1.0]] * len(truth)}
    )
    assert (
        accuracy(classify(edges, truth[:60].to_dict(), gl.Auto(), features=features), truth) > 0.99
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": [0, 0], "values": [[1.0], [2.0]]}, "repeat 1 id"),
        ({"id": [0, 1], "values": [[1.0], [2.0, 3.0]]}, "arrays of 1 to 2 values"),
        ({"id": [0, 1], "values": [[1.0], [np.inf]]}, "inf at id 1"),
        ({"id": [0, 1], "indices": [[0], [-1]], "values": [[1.0], [2.0]]}, r"indices.*id\(s\) 1"),
    ],
)
def test_unusable_features_are_refused(columns, message):
    with pytest.raises(gl.InputError, match=message):
        classify([(0, 1)], {0: 0, 1: 1}, gl.Auto(), features=pd.DataFrame(columns))


@pytest.mark.parametrize("homophily", [0.02, 0.55])
def test_auto_knows_how_right_it_is(homophily):
    edges, truth = planted(0, nodes=6000, degree=8, homophily=homophily)
    result = classify(edges, truth[:900].to_dict(), gl.Auto())
    right = (result.label == truth)[900:].to_numpy()
    assert right.mean() > 0.5
    assert result.attrs["held_out"]["accuracy"] == pytest.approx(right.mean(), abs=0.04)
    assert calibration_error(result.confidence[900:].to_numpy(), right, np.ones(len(right))) < 0.05


def test_auto_expects_nothing_of_random_labels():
    edges, truth = planted(0, nodes=3000)
    shuffled = pd.Series(np.random.default_rng(0).permutation(truth), truth.index)
    result = classify(edges, shuffled[:900].to_dict(), gl.Auto(), features=noisy_features(truth))
    assert result.attrs["held_out"]["accuracy"] < 0.38
    assert result.confidence[900:].mean() < 0.42


@pytest.mark.parametrize("each", [1, 2, 4])
def test_auto_works_from_a_handful_of_labels(each):
    edges, truth = planted(0, homophily=0.95)
    assert accuracy(classify(edges, truth[: 3 * each].to_dict(), gl.Auto()), truth) > 0.9


@pytest.mark.parametrize(
    "settings",
    [
        {"summary": "counts"},
        {"summary": "mode"},
        {"classifier": LinearSVC()},
        {"classifier": RandomForestClassifier(10), "max_iter": 6},
        {"classifier": "sklearn.neighbors.KNeighborsClassifier"},
    ],
    ids=str,
)
def test_iterative_takes_any_summary_and_classifier(settings):
    edges, truth = planted(0)
    method, features = gl.IterativeClassification(**settings), noisy_features(truth, 0.5)
    first, second = (
        classify(edges, truth[:120].to_dict(), method, features=features) for _ in range(2)
    )
    assert accuracy(first, truth) > 0.85
    assert_allclose(matrix(first.probabilities), matrix(second.probabilities))


def test_iterative_tells_incoming_from_outgoing_edges():
    """Classes 1 and 2 both link to class 0 alone, in opposite directions."""
    edges = [(i, i - 1) if i % 3 == 1 else (i - 2, i) for i in range(300) if i % 3]
    known = {i: i % 3 for i in range(300) if i < 90 or i % 3 == 0}
    result = classify(edges, known, gl.IterativeClassification(), directed=True)
    assert (result.label == result.index % 3).all()


def test_correct_and_smooth_is_its_closed_form():
    edges, known = random_edges(0, weighted=True), {0: 0, 5: 1, 11: 2, 20: 1}
    base, labels, given = (
        np.random.default_rng(0).dirichlet([1] * 3, 40),
        one_hot(known, 40),
        list(known),
    )
    a = adjacency(edges)
    s = a / np.sqrt(np.outer(a.sum(axis=1), a.sum(axis=1)))
    errors = (labels - base) * labels.any(axis=1, keepdims=True)
    spread = np.linalg.solve(np.eye(40) - 0.8 * s, errors)
    guess = base + np.abs(errors).sum() / 4 * spread / np.abs(spread).sum(axis=1, keepdims=True)
    guess[given] = labels[given]
    expected = np.linalg.solve(np.eye(40) - 0.7 * s, guess).clip(0)
    expected[given] = labels[given]
    result = classify(
        edges,
        known,
        gl.CorrectAndSmooth(tol=1e-7),
        tables=priors_table(dict(enumerate(base))),
        blocks=3,
    )
    assert_allclose(
        matrix(result.probabilities), expected / expected.sum(axis=1, keepdims=True), atol=1e-4
    )


def test_correct_and_smooth_needs_a_start():
    with pytest.raises(gl.InputError, match=r"--features.*--priors"):
        classify([(0, 1)], {0: 0, 1: 1}, gl.CorrectAndSmooth())


@pytest.mark.parametrize(
    "method", [gl.Auto(), gl.Relational(), gl.LabelSpreading(alpha=0.5)], ids=lambda m: m.name
)
def test_several_labels_have_independent_probabilities(method):
    edges, truth = planted(0, homophily=0.97)
    sets = {0: ["a", "b"], 1: ["b"], 2: ["c"]}
    rows = [(node, label) for node, group in truth[:150].items() for label in sets[group]]
    result = classify(
        edges,
        pd.DataFrame(rows, columns=["id", "label"]),
        method,
        LabelOptions(multi_label=True),
        nodes=[999],
    )
    assert result.labels[999] is None
    assert (
        np.mean([list(result.labels[node]) == sets[group] for node, group in truth.items()]) > 0.9
    )
    assert matrix(result.probabilities[truth.index[truth == 0]]).sum(axis=1).mean() > 1.6


@pytest.mark.parametrize("class_prior", ["x=0.1", {"x": 0.1, "y": 0.9}])
def test_a_class_prior_follows_bayes_rule(class_prior):
    known = {1: "x", 2: "x", 3: "x", 4: "y", 5: "y", 6: "y"}
    result = classify(
        [(0, 1), (0, 2), (0, 3), (0, 4), (5, 6)],
        known,
        gl.Relational(),
        LabelOptions(class_prior=class_prior),
        nodes=[9],
    )
    assert_allclose(result.probabilities[0], [0.25, 0.75], rtol=1e-5)
    assert_allclose(result.probabilities[9], [0.1, 0.9], rtol=1e-5)


@pytest.mark.parametrize(
    "label_options", [{"class_prior": "x=2"}, {"class_prior": "rare"}, {"positive": "z"}]
)
def test_unusable_class_options_are_refused(label_options):
    with pytest.raises(gl.InputError, match=r"--class-prior must be|No node has the label 'z'"):
        classify([(0, 1)], {0: "x", 1: "y"}, gl.Relational(), LabelOptions(**label_options))


@pytest.mark.parametrize("blocks", [1, 3])
def test_a_totals_row_is_not_taken_for_a_node(blocks):
    edges, values = list(pairwise("abcdefg")), np.random.default_rng(0).uniform(1, 9, (7, 3))

    def with_last_row(last):
        features = pd.DataFrame({"id": [*"abcdefg", "Total"], "values": [*values, last]})
        given = {"features": features, "form": "columns", "blocks": blocks}
        return classify(edges, {"a": 0, "g": 1}, gl.CorrectAndSmooth(), **given)

    with pytest.raises(gl.InputError, match=r"sum of all others.*Total.*--features-where"):
        with_last_row(values.sum(axis=0).round(4))
    assert len(with_last_row(values.sum(axis=0) + 1)) == 8
