"""The scoring protocols of the papers."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC


def as_arrays(vectors: pd.DataFrame, labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Vectors and a 0/1 matrix of classes, for the nodes that have both."""
    classes = pd.get_dummies(labels.set_index("id").label, dtype=int).groupby("id").max()
    classes = classes[classes.index.isin(vectors.index)]
    return np.stack(vectors.vector[classes.index]), classes.to_numpy()


def fit_scorer(x: np.ndarray, y: np.ndarray, svm: float | None = None) -> Callable[..., np.ndarray]:
    """One-vs-rest. A class that training lacks is ranked last."""
    slopes, offsets = np.zeros((x.shape[1], y.shape[1])), np.full(y.shape[1], -np.inf)
    for c in np.flatnonzero(y.any(axis=0)):
        model = LinearSVC(C=svm) if svm else LogisticRegression(solver="newton-cholesky")
        with warnings.catch_warnings(action="ignore"):
            model.fit(x, y[:, c])
        slopes[:, c], offsets[c] = model.coef_[0], model.intercept_[0]
    return lambda rows: rows @ slopes + offsets


def top_k(scores: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Micro- and Macro-F1 in percent, when each node gets as many labels as it has."""
    chosen = (-scores).argsort(axis=1).argsort(axis=1) < y.sum(axis=1, keepdims=True)
    micro, macro = (f1_score(y, chosen, average=a, zero_division=0) for a in ("micro", "macro"))
    return 100 * micro, 100 * macro


def top_k_f1(
    x: np.ndarray, y: np.ndarray, share: float, splits: int = 3, svm: float | None = None
) -> tuple[float, float]:
    results = []
    for seed in range(splits):
        train, test = np.split(
            np.random.default_rng(seed).permutation(len(x)), [int(share * len(x))]
        )
        results.append(top_k(fit_scorer(x[train], y[train], svm)(x[test]), y[test]))
    micro, macro = np.mean(results, axis=0)
    return float(micro), float(macro)
