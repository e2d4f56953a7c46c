"""Scores classifiers, embeddings and rank on held-out labels."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from graphlab_spark.classification.assessment.quality import RANKING, scores
from graphlab_spark.classification.shared import training
from graphlab_spark.classification.shared.prediction import predict
from graphlab_spark.classification.shared.priors import feature_sample, or_else
from graphlab_spark.classification.shared.problem import Classifier, Known
from graphlab_spark.embedding.method import Embedder
from graphlab_spark.engine import Blocks
from graphlab_spark.errors import InputError
from graphlab_spark.evaluation.splits import Split
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import Features
from graphlab_spark.linalg.tall import Tall
from graphlab_spark.methods.weights import WeightedMethod
from graphlab_spark.ranking.pagerank import PageRank

Scores = dict[str, Any]
_MOST_TRAINING_ROWS = 50_000


def score_method(method: WeightedMethod, splits: list[Split], k: int | None) -> list[Scores]:
    """The figures on each split. An embedding sees no labels, so it is made only once."""
    graph, started, found = splits[0].train.graph, time.perf_counter(), []
    graph = method.view(graph)
    splits = [replace(split, train=replace(split.train, graph=graph)) for split in splits]
    vectors = method.vectors(graph) if isinstance(method, Embedder) else None
    graph.engine.flush()
    embedding_seconds = time.perf_counter() - started
    for done, split in enumerate(splits, 1):
        started = time.perf_counter()
        if isinstance(method, PageRank):
            figures = _ranking(method, split, k)
        elif isinstance(method, Classifier):
            probabilities = split.test.rows(predict(method, split.train))
            figures = _score(or_else(probabilities, split.train.prior), split, k)
        else:
            assert vectors is not None
            sample = training.sample(split.train, method.seed, _MOST_TRAINING_ROWS)
            figures = _score(_linear_model(vectors, sample, split, penalty=1), split, k)
        found.append(figures | {"seconds": embedding_seconds + time.perf_counter() - started})
        graph.engine.progress(done, len(splits), "splits")
    return found


def majority(split: Split, k: int | None) -> Scores:
    """The baseline that gives every node the classes' shares among the training labels."""
    return _score(np.tile(split.train.prior, (len(split.test.draws), 1)), split, k)


def features_alone(features: Features, split: Split, k: int | None) -> Scores:
    started, sample = time.perf_counter(), feature_sample(split.train, features, 0)
    figures = _score(_linear_model(features.rows, sample, split, penalty=0.1), split, k)
    return figures | {"seconds": time.perf_counter() - started}


def _score(probabilities: Array, split: Split, k: int | None) -> Scores:
    return scores(
        probabilities, split.test.targets, split.test.weights * split.test.scale, split.train, k
    )


def _linear_model(
    tall: Blocks[Tall], sample: training.Sample, split: Split, penalty: float
) -> Array:
    """Logistic regression; with several labels, one for each class, as in the DeepWalk paper."""
    x, test = sample.rows(tall), split.test.rows(tall)
    model = training.logistic(penalty, max_iter=300)
    if not split.train.multi_label:
        return training.fit(x, sample.targets, sample.weights, model).probabilities(test)
    each = (
        training.fit(x, np.stack([1 - y, y], axis=1), sample.weights, model)
        for y in sample.targets.T
    )
    return np.stack([fitted.probabilities(test)[:, 1] for fitted in each], axis=1)


def _ranking(method: PageRank, split: Split, k: int | None) -> Scores:
    problem, graph = split.train, split.train.graph
    if (wanted := problem.focus) is None or not problem.counts[wanted]:
        raise InputError("To evaluate rank, name with --positive a class that has training labels.")
    ranked = split.test.rows(
        method.scores(graph, graph.engine.map(_seeds, problem.known, wanted))[0]
    )
    figures = _score(np.tile(ranked[:, None], len(problem.classes)), split, k)
    return {name: figures[name] for name in RANKING}


def _seeds(known: Known, wanted: int) -> Array:
    return known.dense()[:, wanted] > 0
