"""Draws samples and folds of the labelled nodes, and fits scikit-learn models on a sample."""

import copy
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.classification.shared.problem import Known, Problem
from graphlab_spark.engine import Blocks, Engine, Footprint, Size
from graphlab_spark.kernels import Array, over_spans
from graphlab_spark.kernels.random_draws import stream
from graphlab_spark.linalg.tall import Tall, random_rows

_MOST_ROWS = 200_000
_MOST_BYTES = 128 << 20
_MOST_SCORED = 100_000
_ENOUGH_OF_A_CLASS = 200
FOOTPRINT = Footprint(fixed=150 << 20)  # scikit-learn itself


@dataclass(frozen=True)
class Sample:
    """Some labelled nodes, in node order, few enough to bring to one place."""

    engine: Engine
    known: Blocks[Known]
    targets: Array
    weights: Array  # how many labelled nodes each one stands for, scaled to a mean of 1
    draws: Array  # what `label_draws` gave each
    positions: Array
    scale: float  # turns the weights back into numbers of nodes

    def take(self, tall: Blocks[Tall]) -> Blocks[Tall]:
        return self.engine.map(_rows_of, tall, self.known)

    def rows(self, tall: Blocks[Tall]) -> Tall:
        return stacked(self.engine.collect(self.take(tall)))


def node_draws(positions: Array, key: np.uint64) -> Array:
    """A random number from 0 to under 1 for each node, whatever its block."""
    return np.minimum((random_rows(positions, 1, key)[:, 0] + 1) / 2, 0.999999)


def label_draws(problem: Problem, seed: int, purpose: str = "folds") -> Blocks[Array]:
    """The `node_draws` of the labelled nodes."""
    graph = problem.graph
    return graph.engine.map(_draws, problem.known, graph.positions(), stream(seed, purpose))


def sample(problem: Problem, seed: int, most: int, draws_below: float = 1.0) -> Sample:
    """Up to about `most` of the labelled nodes whose `label_draws` are under `draws_below`.

    The sample keeps every such node of a rare class, and its weights restore the classes' shares.
    """
    engine, counts = problem.graph.engine, problem.counts * draws_below
    ordered = np.sort(counts)
    levels = (most - np.cumsum(ordered) + ordered) / np.arange(len(counts), 0, -1)
    chances = np.minimum(1, levels.max() / np.maximum(counts, 1e-9))
    draws = label_draws(problem, seed), label_draws(problem, seed, "sample")
    known, facts = engine.split(
        engine.map(_choose, problem.known, problem.graph.positions(), *draws, chances, draws_below),
        2,
    )
    targets, weights, drawn, positions = map(
        np.concatenate, zip(*engine.collect(facts), strict=True)
    )
    scale = float(weights.mean()) if len(weights) else 1.0
    return Sample(engine, known, targets, weights / scale, drawn, positions, scale)


def stratified_folds(targets: Array, draws: Array, folds: int) -> Array:
    """Each node's fold, so that every fold has its share of each class.

    Unlike scikit-learn's StratifiedKFold, this works when no class has as many nodes as folds.
    """
    return np.argsort(np.lexsort((draws, targets.argmax(axis=1)))) % folds


def rows_to_score(problem: Problem) -> int:
    return min(_MOST_SCORED, 20 * _MOST_SCORED // len(problem.classes))


def rows_to_fit(row_bytes: float) -> int:
    """How many rows a model is fitted on. It is fixed, so that the machine changes no result."""
    return int(min(_MOST_ROWS, _MOST_BYTES / row_bytes))


def sample_footprint(size: Size) -> Footprint:
    """Fitting holds a few copies of the sample's features."""
    return Footprint(fixed=3 * min(size.feature_bytes, _MOST_BYTES))


def share_to_hide(problem: Problem, enough: int) -> float:
    """The share of the labels that makes `enough` of them, and enough of every class."""
    rarest = max(problem.counts.min(), 1)
    return min(max(enough / problem.labelled, _ENOUGH_OF_A_CLASS / rarest), 1)


def fold_of(draws: Array, folds: int) -> Array:
    """Each node's fold, which a block can tell without seeing the other blocks' labels."""
    return (draws * folds).astype(int)


def without_fold(known: Known, draws: Array, folds: int, fold: int) -> Known:
    return known.where(fold_of(draws, folds) != fold)


def stacked(parts: list[Tall]) -> Tall:
    from scipy.sparse import vstack

    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else vstack(parts, "csr")


def beside(first: Tall | None, second: Array) -> Tall:
    from scipy.sparse import csr_array, hstack

    if first is None:
        return second
    if isinstance(first, np.ndarray):
        return np.hstack([first, second])
    return hstack([first, csr_array(second)], "csr")


@dataclass(frozen=True)
class Fitted:
    """A trained scikit-learn classifier, which may not have seen every class."""

    model: Any  # None if the rows had one class
    seen: Array  # the classes that the rows had
    classes: int

    def probabilities(self, x: Tall) -> Array:
        out = np.zeros((x.shape[0], self.classes), np.float32)

        def predict(span: slice) -> None:
            if self.model is None:
                out[span, self.seen] = 1
            elif hasattr(self.model, "predict_proba"):
                out[span, self.seen] = self.model.predict_proba(_for_sklearn(x[span]))
            else:
                out[span] = np.eye(self.classes)[self.model.predict(_for_sklearn(x[span]))]

        over_spans(predict, x.shape[0], 1 << 15)
        return out


def log_likelihoods(probabilities: Array, targets: Array, multi_label: bool) -> Array:
    """The terms of the log loss, negated: one for each node and class."""
    others = 1 - probabilities if multi_label else 1
    return np.log(np.where(targets > 0, probabilities, others) + 1e-30)


def logistic(penalty: float, **settings: Any) -> Any:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(**settings)
    # scikit-learn 1.10 replaces C with its inverse.
    strength = {"alpha": penalty} if "alpha" in model.get_params() else {"C": 1 / penalty}
    return model.set_params(**strength)


def fit(
    x: Tall,
    targets: Array,
    weights: Array,
    estimator: Any = None,
    seed: int = 0,
    last: Fitted | None = None,
) -> Fitted:
    """By default, logistic regression for rows of about unit length, which starts from `last`."""
    from sklearn.base import clone
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.validation import has_fit_parameter

    labels = targets.argmax(axis=1)
    seen = np.unique(labels)
    if len(seen) == 1:
        return Fitted(None, seen, targets.shape[1])
    if estimator is not None:
        model = clone(estimator)
    elif last:
        model = copy.deepcopy(last.model)
    else:
        model = logistic(0.1, max_iter=200, warm_start=True)
    unseeded = (name for name, value in model.get_params().items() if value is None)
    model.set_params(**{name: seed for name in unseeded if name.endswith("random_state")})
    weighted = np.ptp(weights) > 0 and has_fit_parameter(model, "sample_weight")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(_for_sklearn(x), labels, **({"sample_weight": weights} if weighted else {}))
    return Fitted(model, seen, targets.shape[1])


def _for_sklearn(x: Tall) -> Tall:
    """In float64, so that a solver stops at the same place whatever the rounding of its input."""
    x = x.astype(np.float64)
    if not isinstance(x, np.ndarray):
        x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    return x


def _draws(known: Known, positions: Array, key: np.uint64) -> Array:
    return node_draws(positions[known.rows], key)


def _choose(
    known: Known, positions: Array, draws: Array, others: Array, chances: Array, draws_below: float
) -> tuple[Known, tuple[Array, ...]]:
    chance = (known.targets * chances).max(axis=1)
    keep = (draws < draws_below) & (others < chance)
    chosen = known.where(keep)
    return chosen, (chosen.targets, 1 / chance[keep], draws[keep], positions[chosen.rows])


def _rows_of(tall: Tall, known: Known) -> Tall:
    return tall[known.rows]
