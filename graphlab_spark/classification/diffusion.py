"""The base of the classifiers in which mass flows out from the labelled nodes.

The mass has a row for each node and a column for each class. A row's total tells how much of the
labels has reached the node, and 0 that none has. If a node may have several labels, the total is
kept in an extra last column.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlab_spark.classification.shared.problem import Classifier, Known, Problem
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.engine.rounds import Convergence, iterate, report
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array
from graphlab_spark.methods.propagation import keep_above_zero, largest_relative_change
from graphlab_spark.options import option


@dataclass(frozen=True, kw_only=True)
class Diffusion(Classifier):
    """A classifier that repeats one step over the neighbours' mass until that settles."""

    takes_multi_label = True
    scale_free = True
    outward_only = True

    max_iter: int = option(200, "Most rounds to run.", at_least=1)
    tol: float = option(
        1e-4, "Stop when a round changes the result by less. 0 runs every round.", at_least=0
    )

    def footprint(self, size: Size) -> Footprint:
        row = 4 * (size.classes + 1)
        seconds = 2e-10 * size.arcs * row * min(self.max_iter, 50)
        return Footprint(per_node=5 * row + 48, per_pulled_node=row, seconds=seconds)

    def diffuse(
        self, problem: Problem, step: Callable[..., Array]
    ) -> tuple[Blocks[Array], Convergence]:
        """Repeat `mass = step(csr, pulled mass, sources)`, from `start`."""
        engine, links = problem.graph.engine, problem.graph.links
        sources = engine.map(sources_of, problem.known, problem.multi_label)
        mass, outcome = iterate(
            engine,
            engine.map(self.start, links.rows, sources),
            lambda mass: engine.map(step, links.rows, links.pull(mass), sources),
            partial(engine.map, largest_relative_change),
            self.max_iter,
            self.tol,
        )
        report(engine, outcome)
        return mass, outcome

    def start(self, csr: Csr, sources: Known) -> Array:
        return sources.dense()


def sources_of(known: Known, multi_label: bool) -> Known:
    """The mass of the labelled nodes."""
    if not multi_label:
        return known
    return Known(known.size, known.rows, np.pad(known.targets, ((0, 0), (0, 1)), constant_values=1))


def neighbour_mean(csr: Csr, pulled: Array, factor: float = 1.0) -> Array:
    mass = csr.mean(pulled, factor)
    keep_above_zero(mass)
    return mass


def with_total(mass: Array, multi_label: bool) -> tuple[Array, Array]:
    """The classes' mass, and the total as a column."""
    if multi_label:
        return mass[:, :-1], mass[:, -1:]
    return mass, mass @ np.ones((mass.shape[1], 1), np.float32)


def shares(mass: Array, multi_label: bool) -> Array:
    """Each class's share of what reached a node, or NaN."""
    with np.errstate(invalid="ignore"):
        return np.divide(*with_total(mass, multi_label))
