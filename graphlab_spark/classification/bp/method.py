"""Loopy belief propagation (Pearl, 1988), with a given or a learned potential."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.classification.bp.fading import without_faded
from graphlab_spark.classification.bp.given_potential import parse_potential, potential_matrix
from graphlab_spark.classification.bp.learned_potential import (
    learn_potential,
    path_counts,
    paths_seen,
)
from graphlab_spark.classification.bp.model import Model, State, log_priors
from graphlab_spark.classification.bp.network import Network
from graphlab_spark.classification.bp.schedules import belief_footprint, exact_model, given_model
from graphlab_spark.classification.bp.sum_product import LOG_ZERO, softmax
from graphlab_spark.classification.shared import training
from graphlab_spark.classification.shared.priors import base_scores, or_else, priors_by_degree
from graphlab_spark.classification.shared.problem import Classifier, Known, Problem, has_evidence
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.engine.rounds import Convergence, iterate, report
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import feature_footprint
from graphlab_spark.methods.reach import nearest_seeds, only_reached
from graphlab_spark.options import option

_STRENGTHS = (1, 0.5, 0.25, 0.1, 0.03, 0)
_TRIAL_ROUNDS = 12
_HIDDEN_SHARE = 0.25
_ENOUGH_TO_TRY = 40  # labels
_ENOUGH_PATHS = 12


@dataclass(frozen=True, kw_only=True)
class BeliefPropagation(Classifier):
    """Sum-product messages on every edge. Linked nodes may be alike or opposite."""

    name = "bp"
    takes_priors = True

    potential: Any = option(
        None,
        "How well each class goes with each other across an edge: a matrix as JSON, or a JSON "
        "file. By default it is learned from the labels.",
    )
    damping: float | None = option(
        None,
        "The share of a message that is kept from the last round. By default, none until the "
        "messages stop settling.",
        at_least=0,
        below=1,
    )
    max_iter: int = option(100, "Most rounds to run.", at_least=1)
    tol: float = option(1e-4, "Stop when no message changes this much.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.potential is not None:
            object.__setattr__(self, "potential", parse_potential(self.potential))

    def footprint(self, size: Size) -> Footprint:
        given = self.potential
        may_have_zeros = given is not None and (isinstance(given, dict) or not np.all(given))
        own = belief_footprint(size, may_have_zeros) + feature_footprint(size)
        if self.potential is not None and size.weighted:  # Logarithms take 64 bits, and copies.
            own += belief_footprint(size, True) + Footprint(per_arc=32 * size.classes)
        return own + training.FOOTPRINT if self.potential is None or size.feature_columns else own

    def view(self, graph: BlockGraph) -> BlockGraph:
        return super().view(graph) if self.potential is None else graph

    def declared_classes(self) -> int | list[str] | None:
        given = self.potential
        return None if given is None else list(given) if isinstance(given, dict) else len(given)

    def predict(self, problem: Problem) -> Blocks[Array]:
        graph, engine = problem.graph, problem.graph.engine
        given = self.potential and potential_matrix(self.potential, problem.classes, graph.directed)
        scores = base_scores(problem, problem.features(), self.seed)
        sources = engine.map(has_evidence, problem.known, scores)
        if given is None:
            model = self._learned(problem, Network(graph), scores)
        else:
            flat = np.ones(len(given))
            priors = flat if scores is None else engine.map(or_else, scores, flat / len(flat))
            model = given_model(graph, engine.map(log_priors, problem.known, priors), given)
        logs, outcome = self._settle(model)
        report(engine, outcome)
        graph.refuse_rows(
            engine.map(_impossible, logs),
            "The evidence is impossible under this potential: no class is left for {count} "
            "node(s), such as {examples}. Put small numbers in place of the zeros in --potential "
            "or --priors, or fix the labels.",
        )
        nearest = nearest_seeds(model.network.links, sources, graph.positions(), outcome.rounds)
        beliefs = engine.map(softmax, logs)
        if given is None and outcome.converged:
            nearest = without_faded(engine, nearest, beliefs, outcome.rounds)
        return engine.map(only_reached, beliefs, nearest)

    def _settle(self, model: Model) -> tuple[Blocks[Array], Convergence]:
        """Run rounds until the messages settle, and damp them more whenever that stalls."""
        engine, damping, last = model.network.engine, self.damping or 0.0, np.inf

        def change(before: State, after: State) -> Blocks[float]:
            return engine.map(np.divide, model.change(before, after), 1 - damping)

        def adapt(moved: float) -> None:
            nonlocal damping, last
            if self.damping is None and moved > 0.5 * last:
                damping = min(damping + 0.25, 0.5)
            last = moved

        state, outcome = iterate(
            engine,
            model.start(),
            lambda state: model.advance(state, damping),
            change,
            self.max_iter,
            self.tol,
            on_test=adapt,
        )
        engine.journal.record(damping=damping)
        return model.log_beliefs(state), outcome

    def _learned(self, problem: Problem, network: Network, scores: Blocks[Array] | None) -> Model:
        """The model with a potential that is learned from the labels.

        Real graphs have many triangles, which count evidence twice. So the potential is weakened,
        to the strength that best predicts some labels that are hidden for the purpose.
        """
        graph, engine = problem.graph, problem.graph.engine
        priors = priors_by_degree(problem, self.seed)
        priors = priors if scores is None else engine.map(or_else, scores, priors)
        strength, counts = 1.0, engine.total(path_counts(graph, problem.known))
        # Where the labels lie far apart, the hidden ones would choose a strength by chance.
        if problem.labelled >= _ENOUGH_TO_TRY and paths_seen(counts) >= _ENOUGH_PATHS:
            draws = training.label_draws(problem, self.seed)
            shown, hidden = engine.split(engine.map(_shown_and_hidden, problem.known, draws), 2)
            potential = learn_potential(engine.total(path_counts(graph, shown)), graph.directed)
            trial_priors, best = engine.map(log_priors, shown, priors), np.inf
            for candidate in _STRENGTHS:
                trial = exact_model(network, trial_priors, potential**candidate, True)
                error = engine.total(engine.map(_squared_error, trial.after(_TRIAL_ROUNDS), hidden))
                if error >= best:
                    break
                strength, best = candidate, error
        potential = learn_potential(counts, graph.directed)
        engine.journal.record(potential=potential.round(4).tolist(), potential_strength=strength)
        return exact_model(
            network, engine.map(log_priors, problem.known, priors), potential**strength, True
        )


def _shown_and_hidden(known: Known, draws: Array) -> tuple[Known, Known]:
    return known.where(draws >= _HIDDEN_SHARE), known.where(draws < _HIDDEN_SHARE)


def _squared_error(logs: Array, hidden: Known) -> float:
    return float(((softmax(logs[hidden.rows]) - hidden.targets) ** 2).sum(dtype=np.float64))


def _impossible(logs: Array) -> Array:
    return np.flatnonzero(~(logs > LOG_ZERO / 2).any(axis=1))
