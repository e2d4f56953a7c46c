"""What is believed of each node before its neighbours are heard."""

from typing import Any

import numpy as np

from graphlab_spark.classification import training
from graphlab_spark.classification.problem import Problem
from graphlab_spark.engine import Blocks
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import Features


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
    return np.where(np.isnan(scores), otherwise, scores).astype(np.float32)


def _predict(model: training.Fitted, rows: Any, present: Array) -> Array:
    return np.where(present[:, None], model.probabilities(rows), np.float32(np.nan))
