"""Keeps a few heavy edges from deciding a result.

A graph holds its weights in the proportions that the user gave. A method works on a view of it:

- Ordinary weights are left alone, except that stray ones are clipped.
- Heavy-tailed weights, such as amounts of money, become exp(steepness · rank), with ranks from 0
  to 1. The steepness is low if heavy edges fit the rest of the graph no better than light ones.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.building import divided_by_mean, to_mean_one
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array, over_spans
from graphlab_spark.kernels.arrays import mix_all, starts
from graphlab_spark.methods.edge_fit import fitted_steepness
from graphlab_spark.methods.method import Method
from graphlab_spark.options import option

_SAMPLE = 20_000
_STRAY_SHARE = 0.005
# How many times the median an ordinary weight may be: for scale-free methods, and for others.
_WIDE_RATIO, _NARROW_RATIO = 10, 3
# Tempering sets in over this further factor, so that a small change of data has a small effect.
_ONSET = 1.4
_LIGHTEST = 1e-3  # of the median
_FEW_EDGES = 200
_KNOTS = 65


@dataclass(frozen=True, kw_only=True)
class WeightedMethod(Method):
    """A method that uses the weights of the edges."""

    # Whether a weight counts only against the others at its node, so that a stray one does no harm.
    scale_free: ClassVar[bool] = False

    raw_weights: bool = option(
        False, "Use the weights in the proportions given, however heavy their tail."
    )

    def view(self, graph: BlockGraph) -> BlockGraph:
        """The graph with the weights that this method works on."""
        if self.raw_weights or not graph.facts["weighted"]:
            return graph
        if self.scale_free and graph.facts["edges"] < _FEW_EDGES:
            return graph
        with graph.engine.journal.stage("weights"):
            return _tempered(graph, self.scale_free)


def weight_range(graph: BlockGraph) -> tuple[float, float]:
    """The lightest and the heaviest weight."""
    ends = graph.engine.gather(graph.engine.map(_extremes, graph.links.parts))
    return float(ends.min()), float(ends.max())


def _tempered(graph: BlockGraph, scale_free: bool) -> BlockGraph:
    engine, links = graph.engine, graph.links
    stride = graph.arc_count // _SAMPLE + 1
    rows = links.parts, links.at_rows(graph.positions()), links.entries_before()
    samples = engine.collect(engine.map(_sample_weights, *rows, stride))
    del rows
    sample, ends = (np.sort(np.concatenate(part)) for part in zip(*samples, strict=True))
    strays = max(int(_STRAY_SHARE * len(sample)), 1 if graph.directed else 2)
    heavy = float(sample[max(len(sample) - 1 - strays, 0)])
    median = min(float(sample[len(sample) // 2]), heavy)
    spread = max(heavy / median, median / float(sample[len(sample) // 4]))
    ordinary = _WIDE_RATIO if scale_free or graph.facts["edges"] < _FEW_EDGES else _NARROW_RATIO
    share = float(np.clip(np.log(spread / ordinary) / np.log(_ONSET), 0, 1))
    low, high = _LIGHTEST * median, ordinary * heavy
    if share < 0.01:
        has_strays = ends[0] < low or ends[-1] > high
        return _with_strays_clipped(graph, low, high, scale_free) if has_strays else graph

    knots, levels = _smooth_ranks(np.log(sample.clip(max=high), dtype=np.float64))
    ranks = engine.map(_ranks, links.parts, knots, levels)
    # The weights never end up further apart than they were.
    steepness = min(fitted_steepness(graph, ranks), float(knots.std() / levels.std()))
    weights = engine.map(_blend, links.parts, ranks, low, high, share, steepness)
    engine.journal.warn(
        "The weights are widely spread, so they were drawn closer together, in the same order. "
        "Give --raw-weights to keep their proportions."
    )
    engine.journal.record(weights={"tempered": round(share, 2), "steepness": round(steepness, 2)})
    return replace(graph, links=to_mean_one(links.reweighted(weights))[0])


def _with_strays_clipped(
    graph: BlockGraph, low: float, high: float, scale_free: bool
) -> BlockGraph:
    engine, links = graph.engine, graph.links
    clipped, mass = to_mean_one(links.reweighted(engine.map(_clipped, links.parts, low, high)))
    if scale_free:  # The strays stay, but they do not set the scale of the others.
        return replace(graph, links=divided_by_mean(links, mass))
    unit = graph.facts["mean_weight"]
    engine.journal.record(weights={"clipped_to": [float(f"{w * unit:.4g}") for w in (low, high)]})
    return replace(graph, links=clipped)


def _clipped(csr: Csr, low: float, high: float) -> Array:
    return csr.weights.clip(low, high)


def _extremes(csr: Csr) -> Array:
    return np.array([csr.weights.min(), csr.weights.max()]) if len(csr.weights) else np.empty(0)


def _sample_weights(
    csr: Csr, positions: Array, before: Array | int, stride: int
) -> tuple[Array, Array]:
    """One weight in `stride`, whatever the blocks, and the extremes."""
    offsets = ((mix_all(positions) % np.uint64(stride)).astype(np.int64) - before) % stride
    counts = (csr.counts() - offsets + stride - 1) // stride
    firsts = csr.indptr[:-1] + offsets - stride * starts(counts)[:-1]
    return csr.weights[np.repeat(firsts, counts) + stride * np.arange(counts.sum())], _extremes(csr)


def _smooth_ranks(logs: Array) -> tuple[Array, Array]:
    """Quantiles of the log weights and their ranks. Nearly equal weights get nearly one rank."""
    knots = np.quantile(logs, np.linspace(0, 1, _KNOTS), method="nearest")
    return knots, (1 + np.tanh(knots[:, None] - knots).mean(axis=1)) / 2


def _ranks(csr: Csr, knots: Array, levels: Array) -> Array:
    ranks = np.empty_like(csr.weights)

    def fill(span: slice) -> None:
        ranks[span] = np.interp(np.log(csr.weights[span]), knots, levels)

    over_spans(fill, len(ranks), 1 << 16)
    return ranks


def _blend(
    csr: Csr, ranks: Array, low: float, high: float, share: float, steepness: float
) -> Array:
    return _clipped(csr, low, high) ** np.float32(1 - share) * np.exp(
        np.float32(share * steepness) * ranks
    )
