"""Where each node lies in the graph, and how near the labels are.

A labelled node is described as if its own label were missing. So if the labels are a random sample
of the nodes, labelled and unlabelled nodes have the same surroundings.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphlab_spark.classification.shared.problem import Problem, has_evidence
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.matrix import NO_WEIGHTS, Csr, Matrix
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.tall import side_by_side
from graphlab_spark.methods.reach import HOP, nearest_others, nearest_seeds


@dataclass(frozen=True)
class Distances:
    """How far the labels are, along edges in either direction."""

    links: Matrix
    nearest: Blocks[Array]  # as `nearest_seeds` gives it
    others: Blocks[Array]  # as `nearest_others` gives it

    @staticmethod
    def of(problem: Problem, most_hops: int | None = None) -> "Distances":
        graph = problem.graph.undirected()
        labelled = graph.engine.map(has_evidence, problem.known, None)
        nearest = nearest_seeds(graph.links, labelled, graph.positions(), most_hops)
        return Distances(graph.links, nearest, nearest_others(graph.links, nearest))


def surroundings(problem: Problem, distances: Distances) -> Blocks[Array]:
    """Describe each node by a row of numbers.

    A row holds the degree, the hops to the nearest label, the neighbours' mean degree, and the
    share of labelled nodes at one hop and at two. A directed graph adds the out-degree, and the
    share of labelled nodes among those that a node points to.
    """
    graph, engine, links = problem.graph, problem.graph.engine, distances.links
    labelled = engine.map(has_evidence, problem.known, None)
    near = _over_neighbours(links, _neighbours, labelled)
    rows = engine.map(
        _describe, labelled, distances.others, near, _over_neighbours(links, _sums, near)
    )
    if not graph.directed:
        return rows
    outward = _over_neighbours(graph.links, _neighbours, labelled)
    return engine.map(side_by_side, rows, engine.map(_degree_and_share, outward))


def _over_neighbours(
    links: Matrix, add_up: Callable[[Csr, Array], Array], values: Blocks[Array]
) -> Blocks[Array]:
    return links.combined(links.engine.map(add_up, links.parts, links.at_columns(values)))


def _sums(csr: Csr, pulled: Array) -> Array:
    return csr.with_weights(NO_WEIGHTS).times(pulled)


def _neighbours(csr: Csr, labelled: Array) -> Array:
    """How many neighbours a node has, and how many of them have a label."""
    return np.column_stack([csr.counts().astype(np.float32), _sums(csr, labelled[:, None])])


def _degree_and_share(counts: Array) -> Array:
    return np.column_stack([counts[:, 0], counts[:, 1] / np.maximum(counts[:, 0], 1)])


def _describe(labelled: Array, others: Array, near: Array, sums: Array) -> Array:
    degrees = near[:, 0]
    # The paths of two edges, without those that come back to the node.
    far = _degree_and_share(sums - np.column_stack([degrees, degrees * labelled]))
    far[:, 0] /= np.maximum(degrees, 1)
    return np.column_stack([_degree_and_share(near), far, (others // HOP).astype(np.float32)])
