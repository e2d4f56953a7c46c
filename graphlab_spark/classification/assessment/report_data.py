"""A small summary of a classification, for its report."""

import numpy as np

from graphlab_spark.classification.shared.problem import INFERRED, UNREACHED
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array

_MOST_CLASSES, _BINS = 60, 20
_SAMPLED_ARCS = 2_000_000


def record_label_summary(
    graph: BlockGraph,
    probabilities: Blocks[Array],
    statuses: Blocks[Array],
    covered: Blocks[Array],
    counts: Array,
) -> None:
    """The confidence of inferred nodes, and the edges between the commonest classes."""
    shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CLASSES])
    engine, links = graph.engine, graph.links
    summary = engine.map(_summary, probabilities, statuses, covered, shown)
    best, confidence = engine.split(summary, 2)
    step = graph.arc_count // _SAMPLED_ARCS + 1
    mixing = engine.map(_mixing, *links.with_ends(best, best), len(shown), step)

    def keep(found: list[Array]) -> None:
        totals = np.sum(found, axis=0)
        engine.journal.report_data |= {
            "confidence": totals[:_BINS],
            "mixing": (shown, totals[_BINS:].reshape(len(shown), -1) * step),
        }

    engine.collect_later(engine.map(np.append, confidence, mixing), keep)


def _summary(
    probabilities: Array, statuses: Array, covered: Array, shown: Array
) -> tuple[Array, Array]:
    """Each node's place among the `shown` classes or -1, and a histogram of the confidence."""
    best, places = probabilities.argmax(axis=1), np.full(probabilities.shape[1], -1, np.int16)
    places[shown] = np.arange(len(shown))
    inferred = np.flatnonzero((statuses == INFERRED) & covered)
    bins = np.minimum((probabilities[inferred, best[inferred]] * _BINS).astype(int), _BINS - 1)
    own = np.where(statuses == UNREACHED, np.int16(-1), places[best])
    return own, np.bincount(bins, minlength=_BINS)


def _mixing(csr: Csr, own: Array, pulled: Array, classes: int, step: int) -> Array:
    arcs = np.arange(0, len(csr.indices), step)
    first = own[np.searchsorted(csr.indptr, arcs, "right") - 1].astype(int)
    second = pulled[csr.indices[arcs]]
    return np.bincount(
        (first * classes + second)[(first >= 0) & (second >= 0)], minlength=classes**2
    )
