"""The accuracy to expect on the unlabelled nodes, which may be unlike the labelled ones.

A decision tree is grown to tell hidden labelled nodes from inferred ones by their surroundings. Its
leaves are groups of similar nodes, and a group's accuracy is weighted by its inferred nodes
(post-stratification). If the labels are a random sample, there is just one group. A group with too
few hidden labels for its size is *not covered*: nothing can be told about its nodes.
"""

import operator
from typing import Any

import numpy as np

from graphlab_spark.classification.assessment.quality import HeldOut, held_out_quality
from graphlab_spark.classification.assessment.surroundings import surroundings
from graphlab_spark.classification.shared.problem import INFERRED, Known, Problem
from graphlab_spark.classification.shared.training import log_likelihoods, node_draws
from graphlab_spark.engine import Blocks
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.random_draws import stream

_MOST_INFERRED = 30_000
_MOST_GROUPS = 64
# G statistics. Chance seldom gives the first to any split that is tried, so it shows a bias.
_SIGNIFICANT, _LIKELY = 18, 10
# The effective number of labels at which an accuracy has a standard error of about 2 points.
_ENOUGH = 500
_WELL_COVERED = 0.95


def estimate(
    problem: Problem,
    held: HeldOut | None,
    probabilities: Blocks[Array],
    statuses: Blocks[Array],
    seed: int,
) -> tuple[Blocks[Array], Blocks[Array]]:
    """Record the held-out figures. Return the probabilities to publish, and who is covered."""
    graph, engine = problem.graph, problem.graph.engine
    covered = engine.map(np.ones_like, statuses, bool)
    if held is None or len(held.weights) < 2:
        return probabilities, covered
    described = surroundings(problem, held.distances)
    hidden = held.sample.rows(described)[held.scored]
    chance = _MOST_INFERRED / max(graph.node_count - problem.labelled, 1)
    key = stream(seed, "inferred")
    drawn = engine.map(_draw, statuses, graph.positions(), chance, key)
    inferred = engine.gather(engine.map(operator.getitem, described, drawn))
    tested, targets, weights = held.probabilities, held.targets, held.weights
    if _groups(hidden, inferred, _SIGNIFICANT).get_n_leaves() > 1:
        # The labels are biased, so the groups also tell apart what the method said of a node.
        votes = held.distances.links.times(engine.map(Known.dense, problem.known))
        described = engine.map(_with_prediction, described, probabilities, votes, problem.prior)
        hidden = _with_prediction(
            hidden, tested, held.sample.rows(votes)[held.scored], problem.prior
        )
        del votes
        inferred = engine.gather(engine.map(operator.getitem, described, drawn))
        tree = _groups(hidden, inferred, _LIKELY)
        groups, sizes = tree.apply(hidden), _sizes(tree, inferred)
        is_covered = _covered_groups(np.bincount(groups, minlength=len(sizes)), sizes)
        weights = weights * (sizes * is_covered)[groups] / np.bincount(groups, weights)[groups]
        covered = engine.map(_covered_nodes, tree, is_covered, described, statuses)
        if held.is_calibrated and weights.any():
            sharpness = _sharpness(tested, targets, weights, problem.multi_label)
            tested = _sharpened(tested, sharpness, problem.multi_label)
            probabilities = engine.map(
                _recalibrated, probabilities, statuses, sharpness, problem.multi_label
            )
    count, left_out, confidence = engine.total(engine.map(_sums, probabilities, statuses, covered))
    figures: dict[str, Any] = {"nodes": 0, "accuracy": None}
    if (used := weights > 0).any():
        rows = tested[used], targets[used], weights[used], hidden[used, 0]
        figures = held_out_quality(*rows, problem)
        if held.is_calibrated and count > left_out:
            # The published run saw more labels, and a calibrated confidence says what that gained.
            gain = confidence / (count - left_out) - np.average(tested.max(axis=1), weights=weights)
            figures["accuracy"] = round(float(np.clip(figures["accuracy"] + gain, 0, 1)), 4)
    share = float(1 - left_out / max(count, 1))
    engine.journal.record(held_out=figures | {"covered": round(share, 4)})
    if share < _WELL_COVERED:
        engine.journal.warn(
            f"Nothing can be told about the accuracy of {left_out:,.0f} inferred labels "
            f"({1 - share:.0%}), and their confidence is null. Too few labelled nodes are like "
            "them in degree and in distance to other labels. Label a random sample of them."
        )
    return probabilities, covered


def _draw(statuses: Array, positions: Array, chance: float, key: Any) -> Array:
    return np.flatnonzero((statuses == INFERRED) & (node_draws(positions, key) <= chance))


def _with_prediction(described: Array, probabilities: Array, votes: Array, prior: Array) -> Array:
    """Add the confidence, the best class's prior, and its share of the labelled neighbours."""
    best = probabilities.argmax(axis=1)
    agreeing = votes[np.arange(len(best)), best] / np.maximum(votes.sum(axis=1), 1e-30)
    added = probabilities.max(axis=1), prior[best], agreeing
    return np.column_stack([described, *added]).astype(np.float32)


def _groups(hidden: Array, inferred: Array, least_g: float) -> Any:
    """A tree that splits wherever the G-test tells the two kinds of nodes apart."""
    from sklearn.tree import DecisionTreeClassifier

    rows = np.vstack([hidden, inferred])
    return DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=_MOST_GROUPS,
        min_impurity_decrease=least_g / (2 * np.log(2) * len(rows)),
        random_state=0,
    ).fit(rows, np.arange(len(rows)) < len(hidden))


def _sizes(tree: Any, rows: Array) -> Array:
    return np.bincount(tree.apply(rows), minlength=tree.tree_.node_count)


def _covered_groups(labels: Array, sizes: Array) -> Array:
    """Take the groups with the most labels a node, for as long as the estimate stays precise."""
    order = np.flatnonzero(labels)
    order = order[np.argsort(sizes[order] / labels[order], kind="stable")]
    nodes = np.cumsum(sizes[order])
    # Kish's effective sample size, with the noise of a small set of covered nodes added.
    effective = nodes**2 / np.maximum(np.cumsum(sizes[order] ** 2 / labels[order]) + nodes, 1)
    # A figure for most of the nodes is worth having even from few labels.
    enough = np.where(
        nodes >= sizes.sum() / 2, min(_ENOUGH, labels.sum() / 2, sizes.sum() / 4), _ENOUGH
    )
    is_covered = np.zeros(len(sizes), bool)
    is_covered[order[: np.flatnonzero(effective >= enough).max(initial=-1) + 1]] = True
    return is_covered


def _covered_nodes(tree: Any, is_covered: Array, described: Array, statuses: Array) -> Array:
    covered = statuses != INFERRED
    if not covered.all():
        covered[~covered] = is_covered[tree.apply(described[~covered])]
    return covered


def _sums(probabilities: Array, statuses: Array, covered: Array) -> Array:
    """The inferred nodes, those that are not covered, and the total confidence of the others."""
    inferred = statuses == INFERRED
    confidence = probabilities.max(axis=1)[inferred & covered].sum(dtype=np.float64)
    return np.array([inferred.sum(), (~covered).sum(), confidence])


def _sharpness(tested: Array, targets: Array, weights: Array, multi_label: bool) -> float:
    """The inverse temperature at which the hidden labels are likeliest, as they are weighted."""
    from scipy.optimize import minimize_scalar

    def loss(sharpness: float) -> float:
        p = _sharpened(tested, sharpness, multi_label)
        return float(-weights @ log_likelihoods(p, targets, multi_label).sum(axis=1))

    return float(minimize_scalar(loss, bounds=(0.3, 2)).x)


def _sharpened(probabilities: Array, sharpness: float, multi_label: bool) -> Array:
    raised = probabilities**sharpness
    if multi_label:
        return raised / (raised + (1 - probabilities) ** sharpness)
    return raised / raised.sum(axis=1, keepdims=True)


def _recalibrated(scores: Array, statuses: Array, sharpness: float, multi_label: bool) -> Array:
    inferred = (statuses == INFERRED)[:, None]
    return np.where(inferred, _sharpened(scores, sharpness, multi_label), scores)
