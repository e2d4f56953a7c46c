"""How good predictions are on labels that they did not see."""

from typing import Any

import numpy as np

from graphlab_spark.engine import Array

_CONFIDENCE_BINS = 10


def held_out_quality(
    probabilities: Array, targets: Array, weights: Array, degrees: Array
) -> dict[str, Any]:
    """A small summary for the manifest. A prediction is right if its best class is a true one."""
    from sklearn.metrics import average_precision_score

    best = probabilities.argmax(axis=1)
    right = targets[np.arange(len(best)), best]
    bands = np.frexp(np.round(degrees))[1]  # Band b holds degrees from 2^(b-1) to 2^b - 1.
    precision = [
        round(float(average_precision_score(y, p, sample_weight=weights)), 4) if y.any() else None
        for y, p in zip(targets.T, probabilities.T, strict=True)
    ]

    def accuracy(rows: Array) -> dict[str, Any]:
        share = (
            round(float(np.average(right[rows], weights=weights[rows])), 4) if rows.any() else None
        )
        return {"nodes": int(rows.sum()), "accuracy": share}

    return accuracy(np.ones(len(best), bool)) | {
        "majority_accuracy": round(float(np.average(targets, axis=0, weights=weights).max()), 4),
        "calibration_error": round(calibration_error(probabilities.max(axis=1), right, weights), 4),
        "average_precision": precision,
        "by_class": [accuracy(column > 0) for column in targets.T],
        "by_degree": [accuracy(bands == band) for band in range(bands.max() + 1)],
    }


def calibration_error(confidence: Array, right: Array, weights: Array) -> float:
    """The mean gap between confidence and accuracy, over ten bands of confidence."""
    bins = np.minimum((confidence * _CONFIDENCE_BINS).astype(int), _CONFIDENCE_BINS - 1)
    return float(np.abs(np.bincount(bins, weights * (confidence - right))).sum() / weights.sum())
