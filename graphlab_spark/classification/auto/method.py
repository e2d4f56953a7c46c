"""The default classifier: many cheap signals, weighed on labels that they did not see."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphlab_spark.classification.assessment.quality import HeldOut
from graphlab_spark.classification.assessment.surroundings import Distances
from graphlab_spark.classification.auto.feature_signals import REDUCED, Opinion, opinions, ridge
from graphlab_spark.classification.auto.signals import (
    Signals,
    View,
    follow_arrows,
    nearest_label,
    propagate_beliefs,
    spread_labels,
)
from graphlab_spark.classification.auto.stacker import Evidence, Stacker, learn
from graphlab_spark.classification.bp.network import Network
from graphlab_spark.classification.bp.schedules import estimate_footprint
from graphlab_spark.classification.shared import training
from graphlab_spark.classification.shared.priors import log_degrees
from graphlab_spark.classification.shared.problem import Classifier, Known, Problem, has_evidence
from graphlab_spark.embedding.spectral import Spectral
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import layered
from graphlab_spark.linalg.features import Features
from graphlab_spark.linalg.tall import side_by_side
from graphlab_spark.methods.reach import UNREACHED, farthest, nearest_seeds, only_reached
from graphlab_spark.options import option

_ENOUGH_HIDDEN = 4000
# Of spreading. Beyond them, the label of the nearest labelled node is a signal.
_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 32
_MOST_EVIDENCE = 200_000  # hidden nodes × classes
_MOST_BELIEF_CLASSES = 32
_SMALL_GRAPH = 30_000_000  # arcs × classes


@dataclass(frozen=True, kw_only=True)
class Auto(Classifier):
    """Stacks propagation, belief propagation and features, and says how right it expects to be."""

    name = "auto"
    takes_multi_label = True

    max_hops: int | None = option(
        None, "How far a label may travel. By default, any distance.", at_least=3
    )

    def footprint(self, size: Size) -> Footprint:
        own = Footprint(per_node=64 * size.classes + 80, per_pulled_node=8 * size.classes)
        own += Footprint(seconds=4e-8 * size.arcs * size.classes)
        if size.directed:
            own += Footprint(per_node=8 * size.classes, per_arc=16)
        believes = size.classes <= _MOST_BELIEF_CLASSES
        later = Spectral(dim=REDUCED if size.feature_columns else _spectral_dim(size.classes))
        peak = later.footprint(size).or_later(estimate_footprint(size) if believes else Footprint())
        return own + peak.or_later(Footprint(per_arc=80 * size.directed)) + training.FOOTPRINT

    def predict(self, problem: Problem) -> Blocks[Array]:
        return self.predict_and_test(problem)[0]

    def predict_and_test(self, problem: Problem) -> tuple[Blocks[Array], HeldOut | None]:
        """The probabilities of all nodes, and those that hidden labels got, if there are enough."""
        engine, two_way = problem.graph.engine, replace(problem, graph=problem.graph.undirected())
        graph, distances = two_way.graph, Distances.of(two_way, self.max_hops)
        nearest = distances.nearest
        depth = max(engine.total(engine.map(farthest, nearest), max) + 4, _FEWEST_ROUNDS)
        rounds = min(depth, _MOST_ROUNDS, self.max_hops or depth)
        folds, used = _folds(two_way)
        sample = training.sample(
            problem, self.seed, _MOST_EVIDENCE // len(problem.classes), used / folds
        )
        held, signals, fair = self._from_labels(problem, two_way, sample, folds, used, rounds)
        may_be_negative = set(held)
        reached = np.abs(held["spreading 0.9"]).sum(axis=1) > 0
        if depth > rounds:
            signals["nearest label"] = nearest_label(problem, distances)
            held["nearest label"] = sample.rows(signals["nearest label"])
            reached |= sample.rows(distances.others) != UNREACHED
        if features := problem.features():
            labelled = engine.map(has_evidence, problem.known, None)
            sources = engine.map(np.logical_or, labelled, features.present)
            nearest = nearest_seeds(graph.links, sources, graph.positions(), self.max_hops)
            reached |= sample.rows(nearest) != UNREACHED
        for name, at_sample, everywhere in self._from_vectors(two_way, features, sample):
            held[name], signals[name] = at_sample, everywhere

        degrees = log_degrees(graph)
        if problem.graph.directed:
            degrees = engine.map(side_by_side, degrees, log_degrees(problem.graph))
        own_degrees = sample.rows(degrees)
        start = Stacker.starting(
            problem.prior, problem.multi_label, held, own_degrees, may_be_negative
        )
        evidence = Evidence(
            *start.inputs(own_degrees, *held.values()), sample.targets, sample.weights, sample.draws
        )
        model, tested = learn(start, evidence.where(fair))
        engine.journal.record(
            signal_weights=dict(zip(held, model.weights.round(3).tolist(), strict=True))
        )
        scores = engine.map(model.predict, degrees, *signals.values())
        scores = engine.map(only_reached, scores, nearest)
        if tested is None:
            return scores, None
        return scores, HeldOut(
            sample, fair & reached, tested[reached[fair]], distances, is_calibrated=True
        )

    def _from_vectors(
        self, problem: Problem, features: Features | None, sample: training.Sample
    ) -> Iterator[Opinion]:
        """These are cheap to hold out, so they learn from more labels than `sample` has."""
        graph, row_bytes = problem.graph, features.row_bytes if features else 0
        wide = training.sample(
            problem, self.seed, min(training.rows_to_fit(row_bytes + 1024), 30_000)
        )
        _, ours, theirs = np.intersect1d(sample.positions, wide.positions, return_indices=True)

        def at_sample(name: str, held_out: Array, everywhere: Blocks[Array]) -> Opinion:
            values = sample.rows(everywhere)
            values[ours] = held_out[theirs]
            return name, values, everywhere

        for opinion in opinions(problem, features, wide, self.seed) if features else []:
            yield at_sample(*opinion)
        spectral = Spectral(dim=_spectral_dim(len(problem.classes)), seed=self.seed)
        yield at_sample("spectral", *ridge(spectral.structure(graph), wide))

    def _from_labels(
        self,
        problem: Problem,
        two_way: Problem,
        sample: training.Sample,
        folds: int,
        used: int,
        rounds: int,
    ) -> tuple[dict[str, Array], Signals, Array]:
        """The signals at the sample and at all nodes, and which of the sample could be right."""
        engine, fold_of = problem.graph.engine, (sample.draws * folds).astype(int)
        draws = training.label_draws(problem, self.seed)
        shown = [
            engine.map(training.without_fold, problem.known, draws, folds, fold)
            for fold in range(used)
        ]
        counts = engine.total(engine.map(_class_counts, *shown))
        views = [View(*view, sample) for view in zip(shown, counts, strict=True)]
        views.append(View(problem.known, problem.counts))
        held: dict[str, Array] = {}
        for fold, signals in enumerate(_signals(problem, two_way, views, rounds)):
            engine.progress(fold + 1, len(views), "passes")
            if fold < used:
                rows = np.concatenate(
                    engine.collect(engine.map(layered, *signals.values())), axis=1
                )
                hidden = fold_of == fold
                for name, values in zip(signals, rows, strict=True):
                    held.setdefault(name, np.zeros_like(values))[hidden] = values[hidden]
                signals.clear()
        # A node whose class has no other label says nothing of how good the signals are.
        return held, signals, (sample.targets * counts[fold_of]).any(axis=1)


def _folds(problem: Problem) -> tuple[int, int]:
    """Into how many folds the labels are cut, and how many of them are hidden in turn."""
    share = training.share_to_hide(problem, _ENOUGH_HIDDEN)
    is_small = problem.graph.arc_count * len(problem.classes) <= _SMALL_GRAPH
    folds = 10 if is_small or share <= 0.1 else 5
    return folds, math.ceil(folds * share)


def _signals(
    problem: Problem, two_way: Problem, views: list[View], rounds: int
) -> Iterator[Signals]:
    """`two_way` is the same problem on the graph without its arrows."""
    graph, engine, classes = problem.graph, problem.graph.engine, len(problem.classes)
    believes = classes <= _MOST_BELIEF_CLASSES and not problem.multi_label
    network = Network(graph) if believes else None
    # A shuffle has a fixed cost, so views share theirs while they take little memory.
    view_bytes = classes * graph.node_count * (100 / engine.blocks + 8)
    together = 1 if engine.blocks == 1 else max(int(min(engine.memory / 8, 200e6) / view_bytes), 1)
    for first in range(0, len(views), together):
        group = views[first : first + together]
        found = spread_labels(two_way, group, rounds)
        if graph.directed:
            found = list(map(operator.or_, found, follow_arrows(problem, group)))
        if network:
            found = list(map(operator.or_, found, propagate_beliefs(problem, network, group)))
        yield from found


def _spectral_dim(classes: int) -> int:
    return min(max(2 * classes, 48), REDUCED)


def _class_counts(*views: Known) -> Array:
    return np.array([view.targets.sum(axis=0, dtype=np.float64) for view in views])
