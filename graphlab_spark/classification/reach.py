"""Which nodes the seeds reach, in how many hops, and from which seed."""

from functools import partial

import numpy as np

from graphlab_spark.classification.problem import Known
from graphlab_spark.engine import Array, Blocks, kernel, over_rows, uint64
from graphlab_spark.engine.rounds import iterate
from graphlab_spark.graph.matrix import Csr, Matrix

UNREACHED = np.iinfo(np.int64).max
HOP = 1 << 32


def nearest_seeds(
    links: Matrix, is_seed: Blocks[Array], positions: Blocks[Array], most_hops: int
) -> Blocks[Array]:
    """hops · 2³² + the seed's position, or UNREACHED. A node looks along its own row."""
    engine = links.engine

    def advance(found: Blocks[Array]) -> Blocks[Array]:
        return engine.map(_step, links.rows, found, links.pull(found))

    start, differ = engine.map(_start, is_seed, positions), partial(engine.map, _differ)
    return iterate(engine, start, advance, differ, most_hops, tol=0.5, every=3)[0]


def has_evidence(known: Known, scores: Array | None) -> Array:
    """Whether a node has a label, or scores of its own."""
    found = np.zeros(known.size, bool) if scores is None else ~np.isnan(scores[:, 0])
    found[known.rows] = True
    return found


def farthest(nearest: Array) -> int:
    return int(nearest[nearest != UNREACHED].max(initial=0) // HOP)


def only_reached(probabilities: Array, nearest: Array) -> Array:
    return np.where((nearest == UNREACHED)[:, None], np.float32(np.nan), probabilities)


def _start(is_seed: Array, positions: Array) -> Array:
    return np.where(is_seed, positions, UNREACHED)


def _step(csr: Csr, found: Array, pulled: Array) -> Array:
    found = found.copy()
    over_rows(_relax, csr.indptr, csr.indices, pulled, found)
    return found


def _differ(before: Array, after: Array) -> bool:
    return not np.array_equal(before, after)


@kernel
def _relax(
    start: int, stop: int, indptr: Array, indices: Array, pulled: Array, found: Array
) -> None:
    for i in range(start, stop):
        if found[i] == UNREACHED:
            best = UNREACHED
            for e in range(indptr[i], indptr[i + 1]):
                best = min(best, pulled[uint64(indices[uint64(e)])])
            found[i] = best if best == UNREACHED else best + HOP
