"""The stated accuracy is about the unlabelled nodes, however the labels were chosen."""

import numpy as np
import pytest
from biased_labels import choose, covered_nodes, grid, measured, passes, power_law
from support import classify, matrix, noisy_features, planted

import graphlab_spark as gl
from graphlab_spark.classification.classify import LabelOptions
from graphlab_spark.report.verdict import verdict

two_methods = pytest.mark.parametrize(
    "method", [gl.Auto(), gl.LabelSpreading(max_iter=20)], ids=lambda m: m.name
)


def headline(result):
    return verdict({"command": "classify", "parameters": {}, **result.attrs})[:2]


@two_methods
@pytest.mark.parametrize(("graph", "how"), [(power_law(1, 6000), "hubs"), (grid(60), "region")])
def test_nothing_is_claimed_for_nodes_unlike_the_labelled_ones(method, graph, how):
    edges, truth = graph
    result = measured(edges, choose(how, edges, truth, 500, 1), method)
    assert result.attrs["held_out"] == {"nodes": 0, "accuracy": None, "covered": 0}
    inferred = result[result.status == "inferred"]
    assert inferred.confidence.isna().all()
    assert inferred.label.notna().all()
    assert not passes(result, 0.01)
    assert "Nothing can be told" in result.attrs["warnings"][-1]
    assert headline(result)[0] == "doubtful"


@two_methods
@pytest.mark.parametrize("how", ["leaves", "part of a region", "by degree", "random"])
def test_the_stated_accuracy_holds_on_the_covered_nodes(method, how):
    edges, truth = power_law(1, degree=4)
    result = measured(edges, choose(how, edges, truth, 1500, 1), method)
    held, covered = result.attrs["held_out"], covered_nodes(result, truth)
    true = covered.right.mean()
    assert held["covered"] == pytest.approx(
        len(covered) / (result.status == "inferred").sum(), abs=1e-4
    )
    assert held["covered"] > (0.95 if how == "random" else 0.02)
    assert held["accuracy"] == pytest.approx(true, abs=0.03 if how == "random" else 0.05)
    assert not passes(result, true + 0.1)
    assert passes(result, true - 0.1) == (held["covered"] >= 0.5)
    assert (held["covered"] < 1) == ("can be told for" in headline(result)[1])
    if method.name == "auto":
        assert covered.confidence.mean() == pytest.approx(true, abs=0.05)


def test_blocks_do_not_change_who_is_covered():
    edges, truth = grid(70)
    known = choose("part of a region", edges, truth, 1000, 1)
    one, many = (classify(edges, known.to_dict(), gl.Auto(), blocks=n) for n in (1, 3))
    assert 0 < one.attrs["held_out"]["covered"] < 1
    assert one.confidence.isna().equals(many.confidence.isna())


def test_a_class_prior_enters_the_estimate():
    edges, truth = planted(0, nodes=8000, classes=2, degree=4, homophily=0.7)
    truth = truth.where(truth.index % 10 < 2, 0)  # One node in ten keeps the class 1.
    known = truth.groupby(truth).sample(300, random_state=0)
    result = measured(edges, known, gl.Auto(), LabelOptions(class_prior={1: 0.07}))
    true = covered_nodes(result, truth).right.mean()
    assert result.attrs["held_out"]["accuracy"] == pytest.approx(true, abs=0.03)


@pytest.mark.parametrize("method", [gl.Auto(), gl.CorrectAndSmooth()], ids=lambda m: m.name)
def test_the_memory_of_the_machine_changes_nothing(method):
    edges, truth = planted(0, homophily=0.6)
    given = {"features": noisy_features(truth)}
    small, large = (
        matrix(classify(edges, truth[:300].to_dict(), method, memory=n, **given).probabilities)
        for n in (100_000, 1 << 34)
    )
    np.testing.assert_array_equal(small, large)
