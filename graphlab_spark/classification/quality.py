"""How good predictions are on labels that they did not see."""

from functools import partial
from typing import Any

import numpy as np

from graphlab_spark.classification.problem import Problem
from graphlab_spark.engine import Array
from graphlab_spark.graph.arrays import degree_bands

_CONFIDENCE_BINS = 10


def scores(
    probabilities: Array, targets: Array, weights: Array, problem: Problem, k: int | None = None
) -> dict[str, float | None]:
    """A node gets as many labels as it has, as in the DeepWalk paper; for most, that is one.

    The ranking figures are of the positive class, or of the rarer of two, or else the mean of all.
    """
    from sklearn import metrics

    truth, weighted = targets > 0, {"sample_weight": weights}
    order = np.argsort(-probabilities, axis=1, kind="stable")
    chosen = order.argsort(axis=1) < truth.sum(axis=1, keepdims=True)
    right = truth[np.arange(len(truth)), order[:, 0]]
    focus = problem.focus
    ranked = [
        c
        for c in (range(truth.shape[1]) if focus is None else [focus])
        if 0 < truth[:, c].sum() < len(truth)
    ]

    def over_ranked(metric: Any) -> float | None:
        each = [metric(truth[:, c], probabilities[:, c], **weighted) for c in ranked]
        return np.mean(each) if each else None

    present = np.flatnonzero(truth.any(axis=0) | chosen.any(axis=0))
    found = {
        "accuracy": np.average(right, weights=weights),
        "micro_f1": metrics.f1_score(truth, chosen, average="micro", zero_division=0, **weighted),
        "macro_f1": metrics.f1_score(
            truth, chosen, labels=present, average="macro", zero_division=0, **weighted
        ),
        "roc_auc": over_ranked(metrics.roc_auc_score),
        "average_precision": over_ranked(metrics.average_precision_score),
        "recall_at_k": over_ranked(partial(recall_at_k, k=k)),
        "calibration_error": calibration_error(probabilities.max(axis=1), right, weights),
    }
    return {
        name: None if value is None else round(float(value), 4) for name, value in found.items()
    }


def held_out_quality(
    probabilities: Array, targets: Array, weights: Array, degrees: Array, problem: Problem
) -> dict[str, Any]:
    """A small summary for the manifest. A prediction is right if its best class is a true one."""
    right = targets[np.arange(len(targets)), probabilities.argmax(axis=1)]
    bands = degree_bands(degrees)

    def accuracy(rows: Array) -> dict[str, Any]:
        share = (
            round(float(np.average(right[rows], weights=weights[rows])), 4) if rows.any() else None
        )
        return {"nodes": int(rows.sum()), "accuracy": share}

    return {
        "nodes": len(right),
        **scores(probabilities, targets, weights, problem),
        "majority_accuracy": round(float(np.average(targets, axis=0, weights=weights).max()), 4),
        "by_class": [accuracy(column > 0) for column in targets.T],
        "by_degree": [accuracy(bands == band) for band in range(bands.max() + 1)],
    }


def calibration_error(confidence: Array, right: Array, weights: Array) -> float:
    """The mean gap between confidence and accuracy, over ten bands of confidence."""
    bins = np.minimum((confidence * _CONFIDENCE_BINS).astype(int), _CONFIDENCE_BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (confidence - right))).sum() / weights.sum())


def recall_at_k(truth: Array, score: Array, sample_weight: Array, k: float | None = None) -> float:
    """The share of the true nodes among the best K. By default, K is how many there are."""
    _, levels = np.unique(-score, return_inverse=True)
    nodes, true = np.bincount(levels, sample_weight), np.bincount(levels, sample_weight * truth)
    # Nodes with one score count in proportion, so that their order does not matter.
    return float(
        np.interp(k or true.sum(), *np.cumsum([[0, *nodes], [0, *true]], axis=1)) / true.sum()
    )
