"""DeepWalk (Perozzi et al., 2014) and node2vec (Grover and Leskovec, 2016)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from graphlab_spark.embedding.method import Embedder
from graphlab_spark.embedding.skipgram import cooccurrence, sharded, with_gensim
from graphlab_spark.embedding.skipgram import training as skipgram
from graphlab_spark.embedding.skipgram.gradients import padded
from graphlab_spark.embedding.spectral import across_types
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array
from graphlab_spark.options import option
from graphlab_spark.walks.batches import corpus_batches, walking_footprint
from graphlab_spark.walks.walking import BiasedWalking, Walking


@dataclass(frozen=True, kw_only=True)
class DeepWalk(skipgram.Training, Walking, Embedder):
    """Nodes that meet on random walks get similar vectors."""

    name = "deepwalk"
    uses_features = False

    trainer: Literal["skipgram", "factorize", "gensim"] = option(
        "skipgram", "What turns walks into vectors."
    )
    penalty: float = option(0.2, "λ, the penalty on the size of the factors.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.loss == "hierarchical" and self.trainer == "skipgram":
            raise InputError("--loss hierarchical needs --trainer gensim or --trainer factorize.")

    @property
    def reach(self) -> int:
        # Far pairs are rare, and the logarithm of a count of 0 or 1 is mostly noise.
        return self.window or (2 if self.trainer == "factorize" else 10)

    def footprint(self, size: Size) -> Footprint:
        if self.trainer == "factorize":
            return cooccurrence.footprint(self, size, self.reach, self.dim)
        if self.trainer == "gensim":
            words = Footprint(
                per_node=12 * self.dim + 400 * (1 + 2 * (self.loss == "hierarchical")),
                fixed=100 << 20,
            )
            return words + walking_footprint(self, size, 0)
        steps = size.nodes * self.walks * self.length * self.epochs
        start = skipgram.start_footprint(size, self.dim)
        start += Footprint(seconds=4e-9 * steps * self.dim)
        if size.blocks > 1:
            return start.or_later(sharded.footprint(self, size, self.dim))
        model = Footprint(per_node=12 * padded(self.dim) + 64, fixed=150 << 20)
        return start.or_later(model + walking_footprint(self, size, 0))

    def one_task_reason(self) -> str | None:
        return "--trainer gensim holds the whole model" if self.trainer == "gensim" else None

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        self.require_onward_edges(graph)
        if self.trainer == "factorize":
            counts = cooccurrence.count_pairs(graph, self, self.reach)
            if self.loss == "hierarchical":
                log = cooccurrence.log_probabilities(counts, graph.node_count)
            else:
                log = cooccurrence.shifted_pmi(counts, self.negative or 1)
            del counts
            return cooccurrence.factorize(graph, log, self.dim, self.penalty, self.seed)
        if self.trainer == "gensim":
            return self._in_one_task(graph, with_gensim.train, self.dim, self.seed)
        return self._train(graph, skipgram.spectral_start(graph, self.dim, self.seed))

    def _train(self, graph: BlockGraph, start: Blocks[Array]) -> Blocks[Array]:
        train = sharded.train if graph.engine.blocks > 1 else skipgram.train
        vectors = train(graph, self, self, start, self.dim)
        return across_types(graph, vectors, self.dim)

    def _in_one_task(
        self, graph: BlockGraph, train: Callable[..., Any], *args: Any
    ) -> Blocks[Array]:
        engine, (corpus,) = graph.engine, corpus_batches(graph, self, 0)
        vectors, losses = engine.split(engine.map(train, corpus, self, *args), 2)
        engine.journal.record(loss=engine.collect(losses)[0])
        return vectors


@dataclass(frozen=True, kw_only=True)
class Node2Vec(BiasedWalking, DeepWalk):
    """DeepWalk, on walks that lean towards staying close or moving away."""

    name = "node2vec"
