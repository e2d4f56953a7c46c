"""Iterative classification (Neville and Jensen, 2000; Lu and Getoor, 2003)."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from graphlab_spark.classification.shared import training
from graphlab_spark.classification.shared.priors import base_scores, feature_sample
from graphlab_spark.classification.shared.problem import Classifier, Known, Problem
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.engine.rounds import iterate, report
from graphlab_spark.errors import InputError
from graphlab_spark.graph.assembly import transpose
from graphlab_spark.graph.matrix import Csr, power
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import feature_footprint
from graphlab_spark.linalg.tall import Tall, scale_rows, side_by_side
from graphlab_spark.options import option

# Against feature rows of length 1. At full weight, the neighbours drown the features.
_NEIGHBOUR_WEIGHT = 0.5


@dataclass(frozen=True, kw_only=True)
class IterativeClassification(Classifier):
    """A classifier sees a node's features and its neighbours' labels, until the labels settle."""

    name = "iterative"

    summary: Literal["fractions", "counts", "mode"] = option(
        "fractions", "How the neighbours' labels are summarised."
    )
    classifier: Any = option(
        None, "A scikit-learn classifier, or its dotted name. By default, logistic regression."
    )
    max_iter: int = option(50, "Most rounds to run.", at_least=1)
    tol: float = option(1e-3, "Stop when a smaller share of the labels would change.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._estimator()

    def footprint(self, size: Size) -> Footprint:
        row = 4 * size.classes * (1 + size.directed)
        own = Footprint(per_node=5 * row + 32, per_pulled_node=row, per_arc=40 * size.directed)
        return own + feature_footprint(size) + training.FOOTPRINT

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {"classifier": self.classifier and str(self.classifier)}

    def predict(self, problem: Problem) -> Blocks[Array]:
        graph, engine = problem.graph, problem.graph.engine
        features, estimator = problem.features(), self._estimator()
        sides = [graph.links, transpose(graph.links)] if graph.directed else [graph.links]
        sample = feature_sample(problem, features, self.seed)
        own_rows, own = (sample.rows(features.rows), features.rows) if features else (None, None)
        present, mean_degree = features and features.present, graph.arc_count / graph.node_count
        # Without features, the commonest class would soon hold every vote.
        lift = (problem.prior ** (0 if features else -1)).astype(np.float32)

        model: training.Fitted | None = None

        def advance(state: tuple[Any, Any]) -> tuple[Any, Any]:
            nonlocal model
            summaries = (
                engine.map(_summarise, side.rows, side.pull(state[0]), self.summary, mean_degree)
                for side in sides
            )
            z = engine.map(side_by_side, *summaries)
            rows = training.beside(own_rows, sample.rows(z)), sample.targets, sample.weights
            x, targets, weights = rows if features else _with_pseudo_examples(*rows)
            model = training.fit(x, targets, weights, estimator, self.seed, model)
            scores = engine.map(_relabel, model, own, present, z)
            return engine.map(_update, state[0], scores, problem.known, lift), scores

        def unsettled(before: tuple[Any, Any], after: tuple[Any, Any]) -> Blocks[float]:
            return engine.map(_unsettled, before[0], after[0], graph.node_count)

        first = base_scores(problem, features, self.seed, estimator)
        start: tuple[Any, Any] = engine.map(_update, None, first, problem.known, lift), None
        del first
        (_, scores), outcome = iterate(
            engine, start, advance, unsettled, self.max_iter, self.tol, every=1, combine=np.add
        )
        report(engine, outcome)
        return scores

    def _estimator(self) -> Any:
        from pkgutil import resolve_name

        estimator = self.classifier
        try:
            estimator = resolve_name(estimator) if isinstance(estimator, str) else estimator
        except (ImportError, AttributeError, ValueError):
            estimator = ""
        if estimator is not None and not all(
            hasattr(estimator, n) for n in ("fit", "predict", "get_params")
        ):
            raise InputError(
                "classifier (--classifier) must be a scikit-learn classifier, such as "
                f"sklearn.ensemble.RandomForestClassifier, not {self.classifier!r}."
            )
        return estimator() if isinstance(estimator, type) else estimator


def _summarise(csr: Csr, pulled: Array, summary: str, mean_degree: float) -> Array:
    counts = csr.times(pulled)
    if summary == "counts":
        return counts * np.float32(_NEIGHBOUR_WEIGHT / mean_degree)
    if summary == "mode":
        counts = ((counts == counts.max(axis=1, keepdims=True)) & (counts > 0)).astype(np.float32)
    return scale_rows(counts, _NEIGHBOUR_WEIGHT * power(counts.sum(axis=1), -1))


def _with_pseudo_examples(z: Array, targets: Array, weights: Array) -> tuple[Array, Array, Array]:
    """Add a made-up node for each class, whose neighbours have that class.

    Without them there would be nothing to learn from where no two labelled nodes are linked.
    """
    each = np.eye(targets.shape[1], dtype=np.float32)
    alike = np.tile(each, z.shape[1] // len(each)) * _NEIGHBOUR_WEIGHT
    return np.vstack([z, alike]), np.vstack([targets, each]), np.append(weights, each.diagonal())


def _relabel(model: training.Fitted, own: Tall | None, present: Array | None, z: Array) -> Array:
    scores = model.probabilities(training.beside(own, z))
    scores[~(z.any(axis=1) if present is None else z.any(axis=1) | present)] = np.nan
    return scores


def _update(before: Array | None, scores: Array | None, known: Known, lift: Array) -> Array:
    """What each node passes to its neighbours: a row that sums to 1, or zeros if it has no label.

    With hard labels the iteration can oscillate. So a node passes on its squared probabilities,
    averaged with what it passed on in the last round.
    """
    votes = np.zeros_like(known.dense()) if scores is None else (np.nan_to_num(scores) * lift) ** 2
    votes = scale_rows(votes, power(votes.sum(axis=1), -1))
    if before is not None:
        votes = np.where(before.any(axis=1, keepdims=True), (before + votes) / 2, votes)
    votes[known.rows] = known.targets
    return votes


def _unsettled(before: Array, after: Array, nodes: int) -> float:
    """The share of labels that changed, or 1 while labels still reach new nodes."""
    if (before.any(axis=1) != after.any(axis=1)).any():
        return 1.0
    return np.count_nonzero(before.argmax(axis=1) != after.argmax(axis=1)) / nodes
