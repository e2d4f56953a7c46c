"""How good predictions are on labels that they did not see."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlab_spark.classification.assessment.surroundings import Distances
from graphlab_spark.classification.shared.priors import shift_prior
from graphlab_spark.classification.shared.problem import Problem
from graphlab_spark.classification.shared.training import Sample
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import degree_bands

RANKING = ("roc_auc", "average_precision", "recall_at_k")
_CONFIDENCE_BINS = 10


@dataclass(frozen=True)
class HeldOut:
    """What a method said of labelled nodes while their labels were hidden from it."""

    sample: Sample
    scored: Array  # which of the sample's nodes got a result
    probabilities: Array  # of those nodes
    distances: Distances
    is_calibrated: bool = False
    ratios: Array | None = None  # how much commoner each class is in truth than among the labels

    @property
    def targets(self) -> Array:
        return self.sample.targets[self.scored]

    @property
    def weights(self) -> Array:
        weights = self.sample.weights[self.scored]
        return weights if self.ratios is None else weights * (self.targets @ self.ratios)

    def with_prior(self, ratios: Array) -> "HeldOut":
        return replace(self, probabilities=shift_prior(self.probabilities, ratios), ratios=ratios)


def scores(
    probabilities: Array, targets: Array, weights: Array, problem: Problem, k: int | None = None
) -> dict[str, float | None]:
    """Accuracy, F1, the figures of RANKING, and the calibration error.

    For F1, a node is given as many labels as it truly has, as in the DeepWalk paper. The ranking
    figures are of the positive class, or of the rarer of two, or else the mean of all.
    """
    from sklearn.metrics import f1_score

    truth, weighted = targets > 0, {"sample_weight": weights, "zero_division": 0}
    right = truth[np.arange(len(truth)), probabilities.argmax(axis=1)]
    given: Array
    chosen: Array
    if problem.multi_label:
        places = np.argsort(-probabilities, axis=1, kind="stable").argsort(axis=1)
        given, chosen = truth, places < truth.sum(axis=1, keepdims=True)
        present = np.flatnonzero((given | chosen).any(axis=0))
    else:
        given, chosen, present = truth.argmax(axis=1), probabilities.argmax(axis=1), None
    rankings = [
        ranking(truth[:, c], probabilities[:, c], weights, k)
        for c in (range(truth.shape[1]) if problem.focus is None else [problem.focus])
        if 0 < truth[:, c].sum() < len(truth)
    ]
    found = {
        "accuracy": np.average(right, weights=weights),
        "micro_f1": f1_score(given, chosen, average="micro", **weighted),
        "macro_f1": f1_score(given, chosen, labels=present, average="macro", **weighted),
        **dict(zip(RANKING, np.mean(rankings, axis=0) if rankings else [None] * 3, strict=True)),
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
        "effective_nodes": round(float(weights.sum() ** 2 / (weights**2).sum())),
        **scores(probabilities, targets, weights, problem),
        "majority_accuracy": round(float(np.average(targets, axis=0, weights=weights).max()), 4),
        "by_class": [accuracy(column > 0) for column in targets.T],
        "by_degree": [accuracy(bands == band) for band in range(bands.max() + 1)],
    }


def calibration_error(confidence: Array, right: Array, weights: Array) -> float:
    """The mean gap between confidence and accuracy, over ten bands of confidence."""
    bins = np.minimum((confidence * _CONFIDENCE_BINS).astype(int), _CONFIDENCE_BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (confidence - right))).sum() / weights.sum())


def ranking(truth: Array, score: Array, weights: Array, k: float | None = None) -> list[float]:
    """The figures of RANKING, from one sort. By default, K is how many nodes are true.

    Nodes with one score count in proportion, so that their order does not matter. The first two
    figures equal scikit-learn's, whose functions take ten times as long.
    """
    _, levels = np.unique(-score, return_inverse=True)
    nodes, true = np.bincount(levels, weights), np.bincount(levels, weights * truth)
    seen, found, false = np.cumsum(nodes), np.cumsum(true), nodes - true
    area = false @ (found - true / 2) / false.sum()
    in_top = np.interp(k or found[-1], np.append(0, seen), np.append(0, found))
    return [float(figure / found[-1]) for figure in (area, true @ (found / seen), in_top)]
