"""Accelerated attributed network embedding (Huang, Li and Hu, 2017)."""

from dataclasses import dataclass

import numpy as np

from graphlab_spark.embedding.method import Embedder
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array, kernel, over_rows, over_spans, prefetch, uint64
from graphlab_spark.kernels.lanes import fma, load_first, repeat, total
from graphlab_spark.linalg.features import feature_footprint, features_of
from graphlab_spark.linalg.svd import OVERSAMPLE, right_vectors, squared_norm
from graphlab_spark.linalg.tall import Tall, row_norms, times, total_inner, unit_rows
from graphlab_spark.options import option

_SAME_PLACE = 1e-5  # Nearer than this, an edge does not pull: the norm has no slope at 0.


@dataclass(frozen=True, kw_only=True)
class AANE(Embedder):
    """Minimises ‖S − H Hᵀ‖² + λ Σ w_ij ‖h_i − h_j‖, with S the features' cosine similarity.

    ADMM splits H into two copies. S is only ever applied, as X Xᵀ with X the unit feature rows.
    """

    name = "aane"
    undirected_only = True
    needs_features = True

    pull: float | None = option(
        None, "λ, how strongly edges pull. By default, from the scale of the data.", at_least=0
    )
    rho: float = option(5.0, "ADMM's penalty.", above=0)
    max_iter: int = option(2, "Most rounds to run.", at_least=1)

    def footprint(self, size: Size) -> Footprint:
        row = 4 * (self.dim + OVERSAMPLE)
        own = Footprint(per_node=(7 if size.has_hubs else 5) * row, per_pulled_node=row, per_arc=16)
        return own + feature_footprint(size)

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        engine, links, features = graph.engine, graph.links, features_of(graph)
        assert features is not None
        x, width = engine.map(unit_rows, features.rows), features.width
        del features
        values, vectors = right_vectors(engine, x, width, self.dim, self.seed)
        h = z = engine.map(times, x, vectors)
        constant = squared_norm(
            graph, lambda v: engine.map(times, x, total_inner(engine, x, v)), self.seed
        )

        def edge_lengths(h: Blocks[Array]) -> float:
            return engine.total(engine.map(_weighted_length, *links.with_ends(h, h)))

        pull = _default_pull(graph, h, values, edge_lengths(h)) if self.pull is None else self.pull

        def update(
            own: Blocks[Array], other: Blocks[Array], dual: Blocks[Array] | None, sign: int
        ) -> Blocks[Array]:
            small = total_inner(engine, x, other), np.linalg.eigh(total_inner(engine, other, other))
            springs = engine.split(engine.map(_springs, *links.with_ends(own, other), pull), 2)
            springs = list(map(links.combined, springs))
            return engine.map(_solve, *springs, x, other, dual, sign, *small, self.rho)

        dual, objectives = None, []
        for done in range(self.max_iter):
            if done:
                z = update(z, h, dual, 1)
                dual = engine.map(_next_dual, dual, h, z)
            h = update(h, z, dual, -1)
            cross, own = ((total_inner(engine, tall, h) ** 2).sum() for tall in (x, h))
            misfit = constant - 2 * cross + own
            objectives.append(float(misfit + pull * edge_lengths(h)))
            engine.progress(done + 1, self.max_iter, "rounds")
        engine.journal.record(objective=objectives, pull=pull)
        return h


def _default_pull(graph: BlockGraph, h: Blocks[Array], values: Array, edge_lengths: float) -> float:
    """The edges weigh on a node about as a middle direction of S does, and more where linked
    nodes have like features."""
    engine, nodes, mean_length = graph.engine, graph.node_count, edge_lengths / graph.arc_count
    if not mean_length:
        return 0.0
    moments = engine.total(engine.map(_edge_moments, graph.links.rows, h, graph.links.pull(h)))
    across, own, *centre = moments / graph.arc_count
    chance = np.dot(centre, centre)
    agreement = (across - chance) / max(own - chance, 1e-12)  # the correlation across an edge
    scale = np.median(values[values > 0] ** 2) * mean_length * nodes / graph.arc_count
    return float(np.clip(8 * agreement, 0.7, 2) * scale)


def _edge_moments(csr: Csr, own: Array, pulled: Array) -> Array:
    """Over all arcs: Σ w h_i·h_j, Σ w h_i·h_i, and Σ w h_i."""
    degrees = csr.sums().astype(np.float64)
    across = np.einsum("ij,ij->", own, csr.times(pulled), dtype=np.float64)
    return np.array([across, degrees @ row_norms(own) ** 2, *np.einsum("i,ij->j", degrees, own)])


def _lengths(csr: Csr, own: Array, pulled: Array) -> Array:
    out = np.empty(len(csr.indices), np.float32)
    over_rows(_fill_lengths, csr.indptr, csr.indices, own, pulled, out)
    return out


def _weighted_length(csr: Csr, own: Array, pulled: Array) -> float:
    return float((_lengths(csr, own, pulled) * csr.entry_weights()).sum(dtype=np.float64))


def _next_dual(dual: Array | None, h: Array, z: Array) -> Array:
    return h - z if dual is None else dual + h - z


def _springs(csr: Csr, own: Array, pulled: Array, pull: float) -> tuple[Array, Array]:
    """Σ_j a_ij z_j and Σ_j a_ij, with Z the other copy and a_ij = λ w_ij / ‖own_i − z_j‖."""
    lengths = _lengths(csr, own, pulled)
    springs = csr.with_weights(
        pull * csr.entry_weights() / np.where(lengths > _SAME_PLACE, lengths, np.inf)
    )
    return springs.times(pulled), springs.sums()


def _solve(
    out: Array,
    sums: Array,
    x: Tall,
    other: Array,
    dual: Array | None,
    sign: int,
    x_other: Array,
    eigen: tuple[Array, Array],
    rho: float,
) -> Array:
    """own_i = (2 S_i Z + Σ_j a_ij z_j + ρ (z_i ± u_i)) (2 ZᵀZ + (Σ_j a_ij + ρ) I)^-1,
    from the two sums that `_springs` gives."""
    stiffness = sums[:, None] + np.float32(rho)
    values, vectors, twice = (a.astype(np.float32) for a in (*eigen, 2 * x_other))

    def solve(span: slice) -> None:
        anchor = other[span] if dual is None else other[span] + sign * dual[span]
        right = out[span] + x[span] @ twice + np.float32(rho) * anchor
        out[span] = (right @ vectors / (2 * values + stiffness[span])) @ vectors.T

    over_spans(solve, len(out))
    return out


@kernel
def _fill_lengths(
    start: int, stop: int, indptr: Array, indices: Array, own: Array, pulled: Array, out: Array
) -> None:
    dim = own.shape[1]
    for i in range(start, stop):
        for e in range(indptr[i], indptr[i + 1]):
            coming = np.int64(indices[uint64(min(e + 4, len(indices) - 1))]) * dim
            at, squares = np.int64(indices[uint64(e)]) * dim, repeat(0)
            for d in range(0, dim, 8):
                prefetch(pulled, coming + d)
                gap = load_first(own, i * dim + d, dim - d) - load_first(pulled, at + d, dim - d)
                squares = fma(gap, gap, squares)
            out[uint64(e)] = np.sqrt(total(squares))
