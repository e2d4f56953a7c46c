"""The default classifier: many cheap signals, weighed on labels that they did not see."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphlab_spark.classification.assessment.quality import HeldOut
from graphlab_spark.classification.assessment.surroundings import Distances
from graphlab_spark.classification.auto.feature_signals import REDUCED, Signal, from_features, ridge
from graphlab_spark.classification.auto.signals import (
    Pass,
    Signals,
    nearest_label,
    outward_shares,
    propagate_beliefs,
    spread_labels,
)
from graphlab_spark.classification.auto.stacker import Stacker, TrainingSet, learn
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
from graphlab_spark.methods.reach import NO_PATH, farthest, nearest_seeds, only_reached
from graphlab_spark.options import option

_ENOUGH_HIDDEN = 4000
# The rounds of spreading. If labels lie farther away, the nearest one becomes a signal.
_FEWEST_ROUNDS, _MOST_ROUNDS = 12, 32
_MOST_TRAINING_CELLS = 200_000  # hidden nodes × classes
_MOST_BP_CLASSES = 32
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
        uses_bp = size.classes <= _MOST_BP_CLASSES
        later = Spectral(dim=REDUCED if size.feature_columns else _spectral_dim(size.classes))
        peak = later.footprint(size).or_later(estimate_footprint(size) if uses_bp else Footprint())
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
            problem, self.seed, _MOST_TRAINING_CELLS // len(problem.classes), used / folds
        )
        held, signals, usable = self._from_labels(problem, two_way, sample, folds, used, rounds)
        may_be_negative = set(held)
        reached = np.abs(held["spreading 0.9"]).sum(axis=1) > 0
        if depth > rounds:
            signals["nearest label"] = nearest_label(problem, distances)
            held["nearest label"] = sample.rows(signals["nearest label"])
            reached |= sample.rows(distances.others) != NO_PATH
        if features := problem.features():
            labelled = engine.map(has_evidence, problem.known, None)
            sources = engine.map(np.logical_or, labelled, features.present)
            nearest = nearest_seeds(graph.links, sources, graph.positions(), self.max_hops)
            reached |= sample.rows(nearest) != NO_PATH
        for name, at_sample, everywhere in self._from_vectors(two_way, features, sample):
            held[name], signals[name] = at_sample, everywhere

        degrees = log_degrees(graph)
        if problem.graph.directed:
            degrees = engine.map(side_by_side, degrees, log_degrees(problem.graph))
        own_degrees = sample.rows(degrees)
        start = Stacker.starting(
            problem.prior, problem.multi_label, held, own_degrees, may_be_negative
        )
        data = TrainingSet(
            *start.inputs(own_degrees, *held.values()), sample.targets, sample.weights, sample.draws
        )
        model, tested = learn(start, data.where(usable))
        engine.journal.record(
            signal_weights=dict(zip(held, model.weights.round(3).tolist(), strict=True))
        )
        scores = engine.map(model.predict, degrees, *signals.values())
        scores = engine.map(only_reached, scores, nearest)
        if tested is None:
            return scores, None
        return scores, HeldOut(
            sample, usable & reached, tested[reached[usable]], distances, is_calibrated=True
        )

    def _from_vectors(
        self, problem: Problem, features: Features | None, sample: training.Sample
    ) -> Iterator[Signal]:
        """The signals from features and from the spectral embedding.

        They are cheap to hold out, so they learn from more labels than `sample` has.
        """
        graph, row_bytes = problem.graph, features.row_bytes if features else 0
        wide = training.sample(
            problem, self.seed, min(training.rows_to_fit(row_bytes + 1024), 30_000)
        )
        _, ours, theirs = np.intersect1d(sample.positions, wide.positions, return_indices=True)

        def at_sample(name: str, held_out: Array, everywhere: Blocks[Array]) -> Signal:
            values = sample.rows(everywhere)
            values[ours] = held_out[theirs]
            return name, values, everywhere

        for signal in from_features(problem, features, wide, self.seed) if features else []:
            yield at_sample(*signal)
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
        """The signals at the sample and at all nodes, and which sampled nodes are usable."""
        engine, own_fold = problem.graph.engine, training.fold_of(sample.draws, folds)
        draws = training.label_draws(problem, self.seed)
        shown = [
            engine.map(training.without_fold, problem.known, draws, folds, fold)
            for fold in range(used)
        ]
        counts = engine.total(engine.map(_class_counts, *shown))
        passes = [Pass(*labels, sample) for labels in zip(shown, counts, strict=True)]
        passes.append(Pass(problem.known, problem.counts))
        held: dict[str, Array] = {}
        for fold, signals in enumerate(_signals(problem, two_way, passes, rounds)):
            engine.progress(fold + 1, len(passes), "passes")
            if fold < used:
                rows = np.concatenate(
                    engine.collect(engine.map(layered, *signals.values())), axis=1
                )
                hidden = own_fold == fold
                for name, values in zip(signals, rows, strict=True):
                    held.setdefault(name, np.zeros_like(values))[hidden] = values[hidden]
                signals.clear()
        # A node whose class has no other label says nothing of how good the signals are.
        usable: Any = (sample.targets * counts[own_fold]).any(axis=1)
        return held, signals, usable


def _folds(problem: Problem) -> tuple[int, int]:
    """Into how many folds the labels are cut, and how many of them are hidden in turn."""
    share = training.share_to_hide(problem, _ENOUGH_HIDDEN)
    is_small = problem.graph.arc_count * len(problem.classes) <= _SMALL_GRAPH
    folds = 10 if is_small or share <= 0.1 else 5
    return folds, math.ceil(folds * share)


def _signals(
    problem: Problem, two_way: Problem, passes: list[Pass], rounds: int
) -> Iterator[Signals]:
    """The signals of each pass. `two_way` is the same problem without the edges' directions."""
    graph, engine, classes = problem.graph, problem.graph.engine, len(problem.classes)
    uses_bp = classes <= _MOST_BP_CLASSES and not problem.multi_label
    network = Network(graph) if uses_bp else None
    # A shuffle has a fixed cost, so passes share theirs while they take little memory.
    pass_bytes = classes * graph.node_count * (100 / engine.blocks + 8)
    together = 1 if engine.blocks == 1 else max(int(min(engine.memory / 8, 200e6) / pass_bytes), 1)
    for first in range(0, len(passes), together):
        group = passes[first : first + together]
        found = spread_labels(two_way, group, rounds)
        if graph.directed:
            found = list(map(operator.or_, found, outward_shares(problem, group)))
        if network:
            found = list(map(operator.or_, found, propagate_beliefs(problem, network, group)))
        yield from found


def _spectral_dim(classes: int) -> int:
    return min(max(2 * classes, 48), REDUCED)


def _class_counts(*shown: Known) -> Array:
    return np.array([known.counts()[:-1] for known in shown])
