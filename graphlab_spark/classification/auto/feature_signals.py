"""Signals from features and vectors. At a labelled node, each is computed without its label."""

from collections.abc import Iterator

import numpy as np

from graphlab_spark.classification.auto.signals import log_ratio
from graphlab_spark.classification.shared import training
from graphlab_spark.classification.shared.problem import Problem
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.matrix import Csr, power
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import Features
from graphlab_spark.linalg.products import product
from graphlab_spark.linalg.tall import Tall, scale_rows, times

REDUCED = 128
_PAGERANK_ROUNDS, _PAGERANK_ALPHA = 8, 0.85
_PENALTIES = np.logspace(-3, 2, 11)
_FOLDS = 5

# A name, the signal at the sample's nodes, and the signal at every node.
Signal = tuple[str, Array, Blocks[Array]]


def from_features(
    problem: Problem, features: Features, sample: training.Sample, seed: int
) -> Iterator[Signal]:
    engine, links = problem.graph.engine, problem.graph.links
    if not problem.multi_label:
        yield "features", *_logistic(problem, features, sample)
    own = near = features.reduced(REDUCED, seed)[0]
    summed = product(problem.graph, links, REDUCED)
    for hops in range(3):
        near = engine.map(_with_neighbours, links.rows, summed(near), near) if hops else near
        yield f"features at {hops} hops", *ridge(near, sample)
    for _ in range(_PAGERANK_ROUNDS):
        near = engine.map(_restart, links.rows, summed(near), own)
    yield "features by PageRank", *ridge(near, sample)


def _with_neighbours(csr: Csr, sums: Array, own: Array) -> Array:
    """The mean over a node's neighbours and itself."""
    return scale_rows(sums + own, 1 / (csr.sums() + 1))


def _restart(csr: Csr, sums: Array, own: Array) -> Array:
    return (
        scale_rows(sums, _PAGERANK_ALPHA * power(csr.sums(), -1))
        + np.float32(1 - _PAGERANK_ALPHA) * own
    )


def ridge(tall: Blocks[Array], sample: training.Sample) -> tuple[Array, Blocks[Array]]:
    """Leave-one-out predictions at the sample, which pick the penalty, and predictions everywhere.

    scikit-learn's RidgeCV is slower, and keeps the predictions of every penalty.
    """
    x, weights = sample.rows(tall).astype(np.float64), sample.weights
    centre, mean = (np.average(a, axis=0, weights=weights) for a in (x, sample.targets))
    root = np.sqrt(weights)[:, None]
    u, s, vt = np.linalg.svd(root * (x - centre), full_matrices=False)
    y = sample.targets - mean
    projected, best = u.T @ (root * y), None
    for penalty in _PENALTIES * max((s**2).mean(), 1e-12):
        kept = s**2 / (s**2 + penalty)
        leverage = (u**2 @ kept)[:, None]
        left_out = (u @ (kept[:, None] * projected) / root - leverage * y) / (
            1 - leverage - 1 / max(len(x), 3)
        )
        error = ((root * (left_out - y)) ** 2).sum()
        if best is None or error < best[0]:
            best = error, left_out, vt.T @ ((s / (s**2 + penalty))[:, None] * projected)
    assert best is not None
    return best[1], sample.engine.map(_affine, tall, best[2], -centre @ best[2])


def _affine(x: Array, slopes: Array, offset: Array) -> Array:
    return times(x, slopes) + offset.astype(np.float32)


def _logistic(
    problem: Problem, features: Features, sample: training.Sample
) -> tuple[Array, Blocks[Array]]:
    x, held_out = sample.rows(features.rows), np.zeros_like(sample.targets)
    folds = training.stratified_folds(sample.targets, sample.draws, _FOLDS)
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        model = training.fit(x[train], sample.targets[train], sample.weights[train])
        held_out[test] = _model_signal(model, x[test], problem.prior)
    model = training.fit(x, sample.targets, sample.weights)
    return held_out, sample.engine.map(_model_signal, model, features.rows, problem.prior)


def _model_signal(model: training.Fitted, x: Tall, prior: Array) -> Array:
    return log_ratio(model.probabilities(x), prior)
