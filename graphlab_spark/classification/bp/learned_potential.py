"""Learns from the labels which classes link to which.

The potential is ψ(a,c) = P(a,c) / (P(a) P(c)) over the two ends of an edge. It is estimated as
M = P^½ (ψ − 1) P^½, because paths of length l then give M^l, and so labels that do not touch still
count (Kumar et al., 2020).
"""

import numpy as np

from graphlab_spark.classification.shared.problem import Known
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import layered

_LENGTHS = 3
_PAIRS_PER_CELL = 20  # With this many labelled neighbours, longer paths are not used.
_WEAKEST = 0.01


def path_counts(graph: BlockGraph, known: Blocks[Known]) -> Blocks[Array]:
    """Each block's share of what `learn_potential` needs."""
    engine, links = graph.engine, graph.links
    # Paths go from one half of the labels to the other, so that none returns to its start.
    halves = engine.map(_halves, known, graph.positions())
    counts, reach = [], engine.map(_side_by_side, known, halves)
    for length in range(1, _LENGTHS + 1):
        reach = links.mean(reach)
        counts.append(engine.map(_count, links.rows, known, halves, reach, length))
    return engine.map(layered, *counts)


def paths_seen(counts: Array) -> float:
    """About how many short paths join two labels, from the total of `path_counts`."""
    return float(counts[:, -2].sum())


def learn_potential(counts: Array, directed: bool) -> Array:
    """The potential whose powers best fit `counts`, which is the total of `path_counts`."""
    from scipy.optimize import minimize

    pairs, samples, ends = counts[:, :-2], counts[:, -2].sum(axis=1), counts[0, -1]
    pairs = pairs if directed else pairs + pairs.transpose(0, 2, 1)
    k = pairs.shape[1]
    root = np.sqrt((ends / ends.sum() if ends.any() else 0) * 0.99 + np.full(k, 0.01 / k))
    seen = [_centred(counted, root) for counted in pairs]
    lacking = max(_PAIRS_PER_CELL * k * k - samples[0], 0)
    weights = [samples[0] / (1 if directed else 2), *np.minimum(samples[1:], lacking)]
    weights[1:] = np.array(weights[1:]) * lacking / (_PAIRS_PER_CELL * k * k)
    alike = np.eye(k) - np.outer(root, root)

    def misfit(m: Array) -> tuple[float, Array]:
        powers = [np.eye(k), m, m @ m, m @ m @ m]
        loss, slope = 0.0, np.zeros((k, k))
        for length in range(1, _LENGTHS + 1):
            gap = powers[length] - seen[length - 1]
            loss += weights[length - 1] * (gap**2).sum()
            for i in range(length):
                slope += 2 * weights[length - 1] * powers[i].T @ gap @ powers[length - 1 - i].T
        return loss, slope

    # First the best single level of homophily. With no evidence, linked nodes are alike.
    levels = np.linspace(-1 / (k - 1), 0.99, 100)
    simple = alike * min(levels, key=lambda d: misfit(d * alike)[0] + 4 * (d - 0.6) ** 2)
    # Then each cell, as far as the data differ from that by more than chance.
    excess = ((seen[0] - simple) ** 2).sum() / (k - 1) ** 2 - 1 / max(weights[0], 1)
    penalty = 1 / np.clip(excess, 0.002 / k, 0.2 / k)

    def objective(flat: Array) -> tuple[float, Array]:
        m = flat.reshape(k, k)
        loss, slope = misfit(m)
        gap = m - simple
        return loss + penalty * (gap**2).sum(), (slope + 2 * penalty * gap).ravel()

    fitted = minimize(objective, simple.ravel(), jac=True, method="L-BFGS-B").x.reshape(k, k)
    fitted = fitted if directed else (fitted + fitted.T) / 2
    return np.maximum(1 + alike @ fitted @ alike / np.outer(root, root), _WEAKEST)


def _centred(pairs: Array, root: Array) -> Array:
    if not pairs.any():
        return np.zeros_like(pairs)
    joint = pairs / pairs.sum()
    margins = joint.sum(axis=1), joint.sum(axis=0)
    spreads = (np.sqrt(np.maximum(margin, root**2 / 2)) for margin in margins)
    return (joint - np.outer(*margins)) / np.outer(*spreads)


def _halves(known: Known, positions: Array) -> Array:
    return positions[known.rows] % 2 == 0


def _side_by_side(known: Known, halves: Array) -> Array:
    return np.hstack([known.where(halves).dense(), known.where(~halves).dense()])


def _count(csr: Csr, known: Known, halves: Array, reach: Array, length: int) -> Array:
    """A classes × classes table of the labels at the two ends of paths, and two more rows.

    Those hold, for each class, the number of samples behind the table, and the total degree.
    """
    first, second = np.hsplit(reach[known.rows].astype(np.float64), 2)
    ends = first + second if length == 1 else np.where(halves[:, None], second, first)
    mass, samples = ends.sum(axis=1), (ends > 0).any(axis=1) * 1.0
    if length == 1:
        samples = np.maximum(samples, mass * csr.counts()[known.rows])
    degrees = csr.sums()[known.rows].astype(np.float64)
    pairs = known.targets.T @ (ends * degrees[:, None])
    return np.vstack([pairs, samples @ known.targets, degrees @ known.targets])
