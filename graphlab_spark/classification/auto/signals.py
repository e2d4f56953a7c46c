"""Signals from the labels. A signal is a cheap score for each node and class, which `auto` weighs.

The signals are computed in several passes. In all but the last, one fold of the labels is hidden
and the signals are read at the hidden nodes, to learn how far to trust them. The last pass sees all
the labels, and its signals give the prediction.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.classification.assessment.surroundings import Distances
from graphlab_spark.classification.bp.learned_potential import learn_potential, path_counts
from graphlab_spark.classification.bp.local_messages import EstimatedModel
from graphlab_spark.classification.bp.model import log_priors
from graphlab_spark.classification.bp.network import Network
from graphlab_spark.classification.bp.sum_product import softmax
from graphlab_spark.classification.diffusion import neighbour_mean, sources_of, with_total
from graphlab_spark.classification.shared.problem import Known, Problem
from graphlab_spark.classification.shared.training import Sample
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.matrix import power
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import layered
from graphlab_spark.linalg.tall import scale_rows
from graphlab_spark.methods.reach import values_of_nearest

_ALPHAS = (0.5, 0.9)
_BELIEF_ROUNDS = 10


@dataclass(frozen=True)
class Pass:
    """The labels that one pass sees, and the nodes at which its signals are read."""

    known: Blocks[Known]
    counts: Array  # its labelled nodes in each class
    sample: Sample | None = None  # the only nodes at which its signals are read

    def where_read(self, tall: Blocks[Array]) -> Blocks[Array]:
        return self.sample.take(tall) if self.sample else tall


Signals = dict[str, Blocks[Array]]


def spread_labels(problem: Problem, passes: list[Pass], rounds: int) -> list[Signals]:
    """Label counts at one hop, shares at one to three, and spreading at two strengths.

    The graph is undirected. The passes advance together, so that they share their shuffles.
    """
    graph, multi = problem.graph, problem.multi_label
    engine, links, prior = graph.engine, graph.links, problem.prior
    masses = [_mass_of(problem, labels) for labels in passes]
    found: list[Signals] = [
        {"counts": engine.map(_log_counts, labels.where_read(links.times(mass)), multi)}
        for labels, mass in zip(passes, masses, strict=True)
    ]
    scale = engine.map(power, links.sums(), -0.5)  # so that a labelled hub counts for less
    masses = [engine.map(scale_rows, mass, scale) for mass in masses]
    sums: list[Any] = [None] * len(passes)
    for hop in range(1, rounds + 1):
        for v, signals in enumerate(found):
            masses[v] = engine.map(neighbour_mean, links.rows, links.pull(masses[v]))
            read = passes[v].where_read(masses[v])
            sums[v] = engine.map(_add_terms, sums[v], read, hop)
            if hop <= 3:
                signals[f"hop {hop}"] = engine.map(_shares, read, prior, multi)
    for signals, series in zip(found, sums, strict=True):
        for alpha, mass in zip(_ALPHAS, engine.split(series, len(_ALPHAS)), strict=True):
            signals[f"spreading {alpha}"] = engine.map(_shares, mass, prior, multi)
        signals["log spreading"] = engine.map(_log_shares, signals[f"spreading {alpha}"], prior)
    return found


def outward_shares(problem: Problem, passes: list[Pass]) -> list[Signals]:
    """Label shares among the nodes that a node points to, which tells the two directions apart."""
    engine, links, multi = problem.graph.engine, problem.graph.links, problem.multi_label
    means = (labels.where_read(links.mean(_mass_of(problem, labels))) for labels in passes)
    return [{"outward": engine.map(_shares, mean, problem.prior, multi)} for mean in means]


def nearest_label(problem: Problem, distances: Distances) -> Blocks[Array]:
    """The label of the nearest other labelled node, however far it is."""
    engine, prior = problem.graph.engine, problem.prior
    labels = engine.map(Known.dense, problem.known)
    nearest = values_of_nearest(distances.links, distances.others, labels, prior)
    return engine.map(log_ratio, nearest, prior)


def propagate_beliefs(problem: Problem, network: Network, passes: list[Pass]) -> list[Signals]:
    """A few rounds of approximate belief propagation, with a potential learned for each pass."""
    graph, engine = problem.graph, problem.graph.engine
    paths = (path_counts(graph, labels.known) for labels in passes)
    counted = engine.total(engine.map(layered, *paths))
    models = [
        EstimatedModel(
            network,
            engine.map(log_priors, labels.known, problem.prior),
            learn_potential(counts, graph.directed) ** 0.5,
            True,
        )
        for labels, counts in zip(passes, counted, strict=True)
    ]
    states = [model.start() for model in models]
    for _ in range(_BELIEF_ROUNDS):
        for v, model in enumerate(models):
            states[v] = model.advance(states[v], damping=0)
    beliefs = [
        engine.map(softmax, labels.where_read(model.log_beliefs(state)))
        for labels, model, state in zip(passes, models, states, strict=True)
    ]
    return [{"beliefs": engine.map(log_ratio, b, problem.prior)} for b in beliefs]


def log_ratio(probabilities: Array, prior: Array) -> Array:
    """The logarithm of probability over prior, scaled to about the size of the other signals."""
    return np.log(probabilities / prior.astype(np.float32) + np.float32(0.01)) / 4


def _log_shares(shares: Array, prior: Array) -> Array:
    return log_ratio(np.maximum(shares + prior.astype(np.float32), 0), prior)


def _mass_of(problem: Problem, labels: Pass) -> Blocks[Array]:
    # Hiding a node must not make its class rarer, or rarity would give it away.
    scale = problem.counts / np.maximum(labels.counts, 1)
    return problem.graph.engine.map(_mass, labels.known, scale, problem.multi_label)


def _mass(known: Known, scale: Array, multi_label: bool) -> Array:
    mass = sources_of(known, multi_label).dense()
    mass[:, : len(scale)] *= scale.astype(np.float32)
    return mass


def _log_counts(counts: Array, multi_label: bool) -> Array:
    return np.log1p(with_total(counts, multi_label)[0])


def _add_terms(sums: list[Array] | None, mass: Array, hop: int) -> list[Array]:
    terms = [mass * np.float32(alpha**hop) for alpha in _ALPHAS]
    return (
        terms if sums is None else [np.add(t, s, out=t) for t, s in zip(terms, sums, strict=True)]
    )


def _shares(mass: Array, prior: Array, multi_label: bool) -> Array:
    """Each class's share less its prior, or 0 where nothing arrived."""
    classes, total = with_total(mass, multi_label)
    arrived = total > 1e-36
    return (classes / np.where(arrived, total, 1) - prior.astype(np.float32)) * arrived
