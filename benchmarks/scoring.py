"""The scoring protocols of the papers."""

import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC


def as_arrays(vectors: pd.DataFrame, labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Vectors and a 0/1 matrix of classes, for the nodes that have both."""
    classes = pd.crosstab(labels.id, labels.label).clip(upper=1)
    classes = classes[classes.index.isin(vectors.index)]
    return np.stack(vectors.vector[classes.index]), classes.to_numpy()


def top_k_f1(
    x: np.ndarray, y: np.ndarray, share: float, splits: int = 3, svm: float | None = None
) -> tuple[float, float]:
    """Micro- and Macro-F1 in percent: one-vs-rest, and each node gets as many labels as it has."""
    results = []
    for seed in range(splits):
        order = np.random.default_rng(seed).permutation(len(x))
        train, test = np.split(order, [int(share * len(x))])
        scores = np.full((len(test), y.shape[1]), -np.inf)
        for c in np.flatnonzero(y[train].any(axis=0)):
            model = LinearSVC(C=svm) if svm else LogisticRegression(solver="newton-cholesky")
            with warnings.catch_warnings(action="ignore"):
                scores[:, c] = model.fit(x[train], y[train, c]).decision_function(x[test])
        chosen = (-scores).argsort(axis=1).argsort(axis=1) < y[test].sum(axis=1, keepdims=True)
        kinds = ("micro", "macro")
        results.append([f1_score(y[test], chosen, average=a, zero_division=0) for a in kinds])
    micro, macro = 100 * np.mean(results, axis=0)
    return float(micro), float(macro)
