"""Personalised PageRank, which scores nodes by how close they are to some seeds."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.engine.rounds import iterate, report
from graphlab_spark.graph.assembly import transpose
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr, power
from graphlab_spark.kernels import Array
from graphlab_spark.methods.propagation import keep_above_zero, largest_relative_change
from graphlab_spark.methods.reach import HOP, NO_PATH, nearest_seeds
from graphlab_spark.methods.weights import WeightedMethod
from graphlab_spark.options import option

_FAR_SCORE = 1e-34


@dataclass(frozen=True, kw_only=True)
class PageRank(WeightedMethod):
    """How often a walk that keeps restarting at the seeds visits a node, for its degree."""

    name = "rank"
    scale_free = True

    top: int | None = option(None, "Keep only this many of the best nodes.", at_least=1)
    type: str | None = option(None, "Rank only the nodes of this type.")
    alpha: float = option(0.85, "The chance that the walk goes on.", above=0, below=1)
    degree_correction: float = option(
        1.0, "Divide by the degree to this power. 0 is plain PageRank.", at_least=0, at_most=1
    )
    max_iter: int = option(200, "Most rounds to run.", at_least=1)
    tol: float = option(1e-5, "Stop when no score changes by this share.", at_least=0)

    def footprint(self, size: Size) -> Footprint:
        return Footprint(per_node=200, per_pulled_node=8, per_arc=40 * size.directed)

    def scores(
        self, graph: BlockGraph, is_seed: Blocks[Array]
    ) -> tuple[Blocks[Array], Blocks[Array]]:
        """Each node's score, and what `nearest_seeds` says of it."""
        engine = graph.engine
        inward = transpose(graph.links) if graph.directed else graph.links
        shares = engine.map(_passed_on, graph.links.rows, self.alpha)
        seeds = engine.map(np.flatnonzero, is_seed)

        def advance(visits: Blocks[Array]) -> Blocks[Array]:
            pulled = inward.pull(engine.map(np.multiply, visits, shares))
            return engine.map(_step, inward.rows, pulled, seeds, self.alpha)

        change = partial(engine.map, largest_relative_change)
        visits, outcome = iterate(
            engine, engine.map(_start, is_seed), advance, change, self.max_iter, self.tol
        )
        report(engine, outcome)
        # A walk at a dead end restarts, which only scales the visits.
        total = engine.total(engine.map(np.sum, visits, None, np.float64))
        scores = engine.map(_corrected, visits, total, inward.sums(), self.degree_correction)
        most_hops = None if self.tol else outcome.rounds
        nearest = nearest_seeds(inward, is_seed, graph.positions(), most_hops)
        return engine.map(_beyond_last_round, scores, nearest, outcome.rounds), nearest


def _start(is_seed: Array) -> Array:
    return is_seed[:, None].astype(np.float32)


def _passed_on(csr: Csr, alpha: float) -> Array:
    """The share of a node's visits that goes along each unit of its edges' weight."""
    return np.float32(alpha) * power(csr.sums(), -1)[:, None]


def _step(csr: Csr, pulled: Array, seeds: Array, alpha: float) -> Array:
    visits = csr.times(pulled)
    keep_above_zero(visits)
    visits[seeds] += 1 - alpha
    return visits


def _corrected(visits: Array, total: float, degrees: Array, exponent: float) -> Array:
    return (visits[:, 0] / total * power(degrees, -exponent)).astype(np.float32)


def _beyond_last_round(scores: Array, nearest: Array, rounds: int) -> Array:
    """Nodes that are too far for the rounds come last, and the nearer of them first."""
    far = np.flatnonzero((nearest // HOP > rounds) & (nearest != NO_PATH))
    scores = scores.copy()
    scores[far] = _FAR_SCORE / (nearest[far] // HOP)
    return scores
