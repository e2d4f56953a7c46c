"""What is believed before the edges are used: about each node, and about each class's share."""

from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.classification.shared import training
from graphlab_spark.classification.shared.problem import Problem, class_number
from graphlab_spark.engine import Blocks
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import Features, dense_rows, one_row_each
from graphlab_spark.linalg.tall import side_by_side
from graphlab_spark.options import named_numbers


def node_scores(problem: Problem, priors: Chunks, names: list[Any] | None) -> Blocks[Array]:
    """The --priors, as rows that sum to 1 or are NaN. `names` are their classes, if known."""
    graph, classes = problem.graph, problem.classes
    table = one_row_each(graph, graph.match(priors, "priors"), "priors")
    is_score = priors.width == 1 and len(classes) == 2
    if is_score:
        places = [1 if problem.positive is None else problem.positive]
    elif priors.width == len(classes):
        places = [class_number(name, classes) for name in names or classes]
    else:
        raise InputError(
            f"The priors have {priors.width} value(s) a node, but there are {len(classes)} "
            f"classes: {classes[:12]}. Give one for each, or with two classes a single score."
        )
    scores, bad = graph.engine.split(graph.engine.map(_scores, table, graph.keys, places), 2)
    graph.refuse_rows(
        bad,
        "The priors of {count} node(s) are not probabilities, such as those of {examples}. None "
        "may be negative, a row may not be all 0, and a single score may not be above 1.",
    )
    return scores


def _scores(table: pa.Table, keys: pa.Array, places: list[int]) -> tuple[Array, Array]:
    given = dense_rows(table, len(keys), len(places), np.nan)
    scores = np.repeat(1 - given, 2, axis=1) if len(places) == 1 else np.empty_like(given)
    scores[:, places] = given
    totals = scores.sum(axis=1, keepdims=True)
    bad = np.flatnonzero((scores < 0).any(axis=1) | (totals[:, 0] == 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        return (scores / totals).astype(np.float32), bad


def feature_sample(problem: Problem, features: Features | None, seed: int) -> training.Sample:
    row_bytes = 16 * len(problem.classes) + (features.row_bytes if features else 0)
    return training.sample(problem, seed, training.rows_to_fit(row_bytes))


def base_scores(
    problem: Problem, features: Features | None, seed: int, estimator: Any = None
) -> Blocks[Array] | None:
    """The user's --priors, or else a classifier on the features. NaN where a node has neither."""
    if problem.scores is not None or features is None or not problem.labelled:
        return problem.scores
    sample = feature_sample(problem, features, seed)
    has = sample.rows(features.present)
    if not has.any():
        return None
    x = sample.rows(features.rows)[np.flatnonzero(has)]
    model = training.fit(x, sample.targets[has], sample.weights[has], estimator, seed)
    return problem.graph.engine.map(_predict, model, features.rows, features.present)


def or_else(scores: Array, otherwise: Array) -> Array:
    """Fill in the scores that are NaN."""
    return np.where(np.isnan(scores), otherwise, scores).astype(np.float32)


def _predict(model: training.Fitted, rows: Any, present: Array) -> Array:
    return np.where(present[:, None], model.probabilities(rows), np.float32(np.nan))


def priors_by_degree(problem: Problem, seed: int) -> Blocks[Array]:
    """Each node's class probabilities from a logistic regression on `log_degrees`."""
    engine, degrees = problem.graph.engine, log_degrees(problem.graph)
    sample = training.sample(problem, seed, 20_000)
    model = training.fit(sample.rows(degrees) / 8, sample.targets, sample.weights)
    return engine.map(_smoothed, model, degrees)


def _smoothed(model: training.Fitted, degrees: Array) -> Array:
    return 0.99 * model.probabilities(degrees / 8) + np.float32(0.01 / model.classes)


def log_degrees(graph: BlockGraph) -> Blocks[Array]:
    """The logarithm of each node's degree, and the mean of that over its neighbours."""
    engine, links = graph.engine, graph.links
    own = engine.map(_log_degree, links.rows)
    return engine.map(side_by_side, own, links.mean(own))


def _log_degree(csr: Csr) -> Array:
    return np.log1p(csr.sums())[:, None]


def class_shares(given: Any, problem: Problem) -> Array:
    """Read --class-prior: "uniform", "fraud=0.01" or a mapping. Other classes share the rest."""
    if given == "uniform":
        return np.full(len(problem.classes), 1 / len(problem.classes))
    named, shares = named_numbers(given), np.full(len(problem.classes), np.nan)
    for label, share in named:
        shares[class_number(label, problem.classes)] = share
    rest, left = np.isnan(shares), 1 - np.nansum(shares)
    adds_up = left > 0 if rest.any() else abs(left) < 0.01
    if not (named and adds_up and all(0 < share < 1 for _, share in named)):
        raise InputError(
            f"--class-prior must be uniform, or shares such as fraud=0.01 that lie between 0 and "
            f"1 and add up to at most 1, or to 1 if all classes are named. It is {given!r}."
        )
    shares[rest] = left * problem.prior[rest] / problem.prior[rest].sum()
    return shares / shares.sum()


def shift_prior(probabilities: Array, ratios: Array) -> Array:
    """Bayes' rule, for classes that are commoner or rarer than among the labels."""
    shifted = probabilities * ratios.astype(np.float32)
    return shifted / shifted.sum(axis=1, keepdims=True)
