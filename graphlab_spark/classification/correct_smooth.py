"""Correct and Smooth (Huang et al., 2021)."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphlab_spark.classification.shared import training
from graphlab_spark.classification.shared.priors import base_scores, or_else
from graphlab_spark.classification.shared.problem import Classifier, Known, Problem, has_evidence
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.engine.rounds import Convergence, iterate, report
from graphlab_spark.errors import InputError
from graphlab_spark.graph.matrix import Csr, power
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import feature_footprint
from graphlab_spark.linalg.tall import scale_rows
from graphlab_spark.methods.propagation import largest_change
from graphlab_spark.methods.reach import nearest_seeds, only_reached
from graphlab_spark.options import option


@dataclass(frozen=True, kw_only=True)
class CorrectAndSmooth(Classifier):
    """Spread a base classifier's errors to correct it, then smooth its predictions."""

    name = "correct-smooth"
    undirected_only = True
    takes_priors = True
    scale_free = True

    correct_alpha: float = option(0.8, "How far errors spread.", above=0, below=1)
    smooth_alpha: float = option(0.7, "How far predictions spread.", above=0, below=1)
    max_iter: int = option(100, "Most rounds to run.", at_least=1)
    tol: float = option(1e-4, "Stop when a round changes the result by less.", at_least=0)

    def footprint(self, size: Size) -> Footprint:
        own = Footprint(per_node=32 * size.classes, per_pulled_node=4 * size.classes)
        return own + feature_footprint(size) + training.FOOTPRINT

    def predict(self, problem: Problem) -> Blocks[Array]:
        graph, engine = problem.graph, problem.graph.engine
        scores = base_scores(problem, problem.features(), self.seed)
        if scores is None:
            raise InputError(
                "correct-smooth starts from a score for each node. Give --features that the "
                "labelled nodes have, or your own model's scores in --priors."
            )
        sources = engine.map(has_evidence, problem.known, scores)
        scores = engine.map(or_else, scores, problem.prior)
        errors = engine.map(_errors, scores, problem.known)
        total_error = engine.total(engine.map(np.sum, engine.map(np.abs, errors), None, np.float64))
        mean_error = float(total_error) / problem.labelled
        errors, first = self._spread(problem, errors, self.correct_alpha)
        scores = engine.map(_corrected, scores, errors, mean_error, problem.known)
        scores, second = self._spread(problem, scores, self.smooth_alpha)
        slower = second if first.converged else first
        report(engine, replace(slower, rounds=first.rounds + second.rounds))
        nearest = nearest_seeds(graph.links, sources, graph.positions(), second.rounds)
        return engine.map(only_reached, engine.map(_as_probabilities, scores), nearest)

    def _spread(
        self, problem: Problem, start: Blocks[Array], alpha: float
    ) -> tuple[Blocks[Array], Convergence]:
        """X ← α D^-½ A D^-½ X + (1 − α) X₀"""
        engine, links = problem.graph.engine, problem.graph.links
        scale = engine.map(power, links.sums(), -0.5)

        def advance(x: Blocks[Array]) -> Blocks[Array]:
            pulled = links.pull(engine.map(scale_rows, x, scale))
            return engine.map(_step, links.rows, pulled, scale, start, alpha)

        return iterate(
            engine, start, advance, partial(engine.map, largest_change), self.max_iter, self.tol
        )


def _step(csr: Csr, pulled: Array, scale: Array, start: Array, alpha: float) -> Array:
    return csr.times(pulled, np.float32(alpha) * scale) + np.float32(1 - alpha) * start


def _errors(scores: Array, known: Known) -> Array:
    errors = np.zeros_like(scores)
    errors[known.rows] = known.targets - scores[known.rows]
    return errors


def _corrected(scores: Array, errors: Array, mean_error: float, known: Known) -> Array:
    """The paper's autoscale: each node's error is made as large as a labelled node's on average."""
    sizes = np.abs(errors).sum(axis=1, keepdims=True)
    # As in the authors' code, an error that has all but vanished is not blown up.
    scale = np.divide(mean_error, sizes, out=np.ones_like(sizes), where=sizes > mean_error / 1000)
    corrected = scores + scale * errors
    corrected[known.rows] = known.targets
    return corrected


def _as_probabilities(scores: Array) -> Array:
    scores = np.maximum(scores, np.float32(1e-30))
    return scores / scores.sum(axis=1, keepdims=True)
