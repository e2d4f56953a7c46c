"""Runs a classifier so that only the nodes with no path to any evidence are left unreached."""

import numpy as np

from graphlab_spark.classification.shared.problem import Classifier, Known, Problem, has_evidence
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.matrix import NO_WEIGHTS, Csr
from graphlab_spark.kernels import Array
from graphlab_spark.methods.reach import nearest_seeds, values_of_nearest


def predict(method: Classifier, problem: Problem) -> Blocks[Array]:
    """Each node's probabilities, or NaN where no path leads to a label or a score.

    A round carries a label one hop, so a method may stop before it has crossed a long path. The
    nodes beyond its last round take the probabilities of the nearest node that it reached.
    """
    graph, engine = problem.graph, problem.graph.engine
    probabilities = method.predict(problem)
    if not getattr(method, "tol", 0):  # The user chose the number of rounds.
        return probabilities
    reached = engine.map(has_evidence, problem.known, probabilities)
    before = engine.total(engine.map(np.count_nonzero, reached))
    if before == graph.node_count:
        return probabilities
    links = graph.links
    ends = links.with_ends(reached, reached)
    if not engine.total(engine.map(_has_border, *ends, method.outward_only)):
        return probabilities
    links = links if method.outward_only else graph.undirected().links
    nearest = nearest_seeds(links, reached, graph.positions())
    probabilities = values_of_nearest(
        links, nearest, engine.map(_with_labels, probabilities, problem.known), np.nan
    )
    reached = engine.map(has_evidence, problem.known, probabilities)
    after = engine.total(engine.map(np.count_nonzero, reached))
    engine.journal.warn(
        f"{after - before:,} nodes lie farther from the labels than {method.name} carried them, so "
        "each took the result of the nearest node that it reached. Use --method auto for a graph "
        "with such long paths."
    )
    return probabilities


def _has_border(csr: Csr, reached: Array, pulled: Array, outward_only: bool) -> bool:
    """Whether an edge leads from an unreached node to a reached one."""
    found = csr.with_weights(NO_WEIGHTS).times(pulled[:, None])[:, 0]
    backwards = not outward_only and (found < csr.counts())[reached].any()
    return bool(found[~reached].any() or backwards)


def _with_labels(probabilities: Array, known: Known) -> Array:
    probabilities = probabilities.copy()
    probabilities[known.rows] = known.targets
    return probabilities
