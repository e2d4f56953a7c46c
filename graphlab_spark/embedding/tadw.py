"""Text-associated DeepWalk (Yang et al., 2015)."""

from dataclasses import dataclass

import numpy as np

from graphlab_spark.embedding.method import Embedder
from graphlab_spark.embedding.skipgram import cooccurrence
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr, power
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import feature_footprint, features_of
from graphlab_spark.linalg.products import Operator, product, product_footprint
from graphlab_spark.linalg.svd import OVERSAMPLE, squared_norm
from graphlab_spark.linalg.tall import side_by_side, times, total_inner
from graphlab_spark.options import option
from graphlab_spark.walks.walking import Walking


@dataclass(frozen=True, kw_only=True)
class TADW(Embedder):
    """Minimises ‖M − W C Sᵀ‖² + λ/2 (‖W‖² + ‖C‖²), with S the reduced features.

    S is orthonormal, so after one product M S both least-squares steps are on small matrices.
    """

    name = "tadw"
    needs_features = True

    order: int = option(2, "t, in M = (A + … + Aᵗ) / t.", at_least=1, at_most=20)
    log: bool = option(False, "Factorize the logarithm of M, sampled from walks.")
    feature_dim: int = option(
        200, "The size that the features are reduced to.", at_least=1, at_most=4096
    )
    penalty: float = option(0.2, "λ, the penalty on the size of the factors.", at_least=0)
    max_iter: int = option(10, "Most rounds to run.", at_least=1)

    def footprint(self, size: Size) -> Footprint:
        width = min(self.feature_dim, size.feature_columns) + OVERSAMPLE
        own = product_footprint(size, width, 4) + Footprint(per_node=4 * self.dim)
        if self.log:
            own += cooccurrence.footprint(Walking(), size, self.order, self.feature_dim)
        return own + feature_footprint(size)

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        engine, features = graph.engine, features_of(graph, tf_idf=True)
        assert features is not None
        reduced, values = features.reduced(self.feature_dim, self.seed)
        del features
        apply = self._operator(graph, len(values))
        constant, moved = squared_norm(graph, apply, self.seed), apply(reduced)
        to_basis = power(values, -1)  # S is `reduced` with its columns so scaled.
        gram = total_inner(engine, moved, moved) * np.outer(to_basis, to_basis)
        to_w, c, objectives = self._alternate(gram)
        engine.journal.record(objective=[constant + value for value in objectives])
        # As its authors do: [W, T Cᵀ] with T the features before scaling, and columns of length 1.
        to_w *= power(np.einsum("ij,ik,kj->j", to_w, gram, to_w), -0.5)
        to_text = c.T[:, : self.dim // 2]
        to_text = to_text * power(values**2 @ to_text**2, -0.5)
        return engine.map(
            side_by_side,
            engine.map(times, moved, to_basis[:, None] * to_w),
            engine.map(times, reduced, to_text),
        )

    def _operator(self, graph: BlockGraph, width: int) -> Operator:
        """M, which is never formed unless it is sampled."""
        if self.log:
            counts = cooccurrence.count_pairs(graph, Walking(seed=self.seed), self.order)
            return product(graph, cooccurrence.log_probabilities(counts, graph.node_count), width)
        engine, mean = graph.engine, product(graph, graph.links, width, Csr.mean)

        def by_horners_rule(x: Blocks[Array]) -> Blocks[Array]:
            total = mean(x)
            for _ in range(self.order - 1):
                total = engine.map(np.add, total, x)
                total = mean(total)
            return engine.map(np.divide, total, np.float32(self.order))

        return by_horners_rule

    def _alternate(self, gram: Array) -> tuple[Array, Array, list[float]]:
        """With B = M S and gram = BᵀB: Q such that W = B Q, C, and the objective less ‖M‖²."""
        rank = self.dim - self.dim // 2
        ridge, objectives = (self.penalty / 2 + 1e-9) * np.eye(rank), []
        c = np.random.default_rng(self.seed).standard_normal((rank, len(gram))) / np.sqrt(len(gram))
        for _ in range(self.max_iter):
            to_w = np.linalg.solve(c @ c.T + ridge, c).T
            w_gram = to_w.T @ gram @ to_w
            c = np.linalg.solve(w_gram + ridge, to_w.T @ gram)
            misfit = (w_gram * (c @ c.T)).sum() - 2 * (to_w.T @ gram * c).sum()
            objectives.append(float(misfit + self.penalty / 2 * (np.trace(w_gram) + (c**2).sum())))
        return to_w, c, objectives
