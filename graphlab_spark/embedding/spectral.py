"""Sparse factorization, then smoothing over the graph, in the family of ProNE and SketchNE."""

import math
from dataclasses import dataclass, replace

import numpy as np

from graphlab_spark.embedding.method import Embedder
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.graph.assembly import both_ways
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr, Matrix, power
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import feature_footprint, features_of
from graphlab_spark.linalg.products import product, product_footprint
from graphlab_spark.linalg.svd import OVERSAMPLE, axes, dominant_basis, principal
from graphlab_spark.linalg.tall import side_by_side, times, total_inner, unit_rows
from graphlab_spark.options import option

_OWN_SHARE = 0.1
_FLOW_DIM, _FLOW_LENGTH = 8, 0.25


@dataclass(frozen=True, kw_only=True)
class Spectral(Embedder):
    """The top singular vectors of the normalised graph, smoothed along its edges."""

    name = "spectral"

    steps: int | None = option(
        None,
        "Sparse products spent on the factorization. By default 8, and 2 more for each fourfold "
        "above 100,000 nodes.",
        at_least=2,
        at_most=200,
    )
    hops: int = option(4, "How far vectors are smoothed.", at_least=0, at_most=50)

    def footprint(self, size: Size) -> Footprint:
        own = product_footprint(size, self.dim + OVERSAMPLE, 5 if size.feature_columns else 4.2)
        return own + Footprint(per_arc=60 if size.directed else 4) + feature_footprint(size)

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        engine, undirected = graph.engine, graph.undirected()
        vectors = across_types(undirected, self.structure(undirected), self.dim)
        # With node types, the direction of an edge seldom says more than the types of its ends.
        if graph.directed and not graph.scheme.typed:
            vectors = engine.map(side_by_side, vectors, self._flow(graph, undirected))
            vectors = engine.map(unit_rows, principal(engine, vectors, self.dim, 1))
        del undirected
        if features := features_of(graph, tf_idf=True):
            reduced = engine.map(unit_rows, features.reduced(self.dim, self.seed)[0])
            vectors = engine.map(side_by_side, vectors, reduced)
            del reduced
            vectors = principal(engine, vectors, self.dim, 1)
            vectors = engine.map(unit_rows, vectors)
        return vectors

    def structure(self, graph: BlockGraph) -> Blocks[Array]:
        """Unit vectors from the edges alone."""
        engine = graph.engine
        x = principal(engine, self._factorized(graph, graph.links), self.dim, 0.25)
        smooth = x = engine.map(unit_rows, x)
        mean = product(graph, graph.links, self.dim, Csr.mean)
        # Horner's rule for 0.1 X + P X + P² X + …
        for hop in range(self.hops, 0, -1):
            smooth = engine.map(_add_to, mean(smooth), x, _OWN_SHARE if hop == 1 else 1.0)
        del x
        smooth = principal(engine, smooth, self.dim, 0.5)
        return engine.map(unit_rows, smooth)

    def _flow(self, graph: BlockGraph, undirected: BlockGraph) -> Blocks[Array]:
        """The top singular vectors of A − Aᵀ, which show direction (Cucuringu et al., 2020)."""
        engine, net = graph.engine, both_ways(graph.links, 1, -1)
        flow = replace(self, dim=_FLOW_DIM)._factorized(undirected, net)
        values, vectors = axes(total_inner(engine, flow, flow), _FLOW_DIM)
        scale = _FLOW_LENGTH * power(values @ values / graph.node_count, -0.5)
        return engine.map(times, flow, scale * vectors)

    def _factorized(self, graph: BlockGraph, matrix: Matrix) -> Blocks[Array]:
        """About U Σ², for the top singular vectors of (D + τ)^-½ `matrix` (D + τ)^-½."""
        engine = graph.engine
        # τ, the mean degree, keeps whiskers and small components from taking the top vectors.
        scale = engine.map(_regularised, graph.links.rows, graph.arc_count / graph.node_count)
        normalised = matrix.reweighted(engine.map(_both_ends, *matrix.with_ends(scale, scale)))

        width = self.dim + OVERSAMPLE
        once = product(graph, normalised, width)

        def twice(x: Blocks[Array]) -> Blocks[Array]:
            x = once(x)
            return once(x)

        # A random start has 1/√n of each top vector, and each step multiplies that share.
        steps = self.steps or 8 + 2 * int(math.log(max(graph.node_count / 100_000, 1), 4))
        return twice(dominant_basis(graph, [twice] * (steps // 2 - 1), width, self.seed))


def _regularised(csr: Csr, mean_degree: float) -> Array:
    return (csr.sums() + np.float32(mean_degree)) ** np.float32(-0.5)


def _both_ends(csr: Csr, own: Array, pulled: Array) -> Array:
    return csr.entry_weights() * np.repeat(own, csr.counts()) * pulled[csr.indices]


def _add_to(out: Array, x: Array, share: float) -> Array:
    out += x if share == 1 else share * x
    return out


def across_types(graph: BlockGraph, vectors: Blocks[Array], dim: int) -> Blocks[Array]:
    """With node types, put each node where its neighbours and theirs are.

    Users and items then share one space, in which a rare item is no nearer by mere chance.
    """
    engine = graph.engine
    if not graph.scheme.typed or graph.directed or graph.walks:
        return vectors
    mean = product(graph, graph.links, dim, Csr.mean)
    near = engine.map(unit_rows, mean(engine.map(unit_rows, vectors)))
    far = engine.map(unit_rows, mean(near))
    return engine.map(unit_rows, engine.map(np.add, near, far))
