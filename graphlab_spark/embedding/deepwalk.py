"""DeepWalk (Perozzi et al., 2014) and node2vec (Grover and Leskovec, 2016)."""

from dataclasses import dataclass
from typing import Literal

from graphlab_spark.embedding import cooccurrence, rotation, skipgram, with_gensim
from graphlab_spark.embedding.gradients import padded
from graphlab_spark.embedding.job import Embedder
from graphlab_spark.engine import Array, Blocks, Footprint, Size
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.options import option
from graphlab_spark.walks.batches import corpus_batches, walking_footprint
from graphlab_spark.walks.walking import BiasedWalking, Walking


@dataclass(frozen=True, kw_only=True)
class DeepWalk(skipgram.Training, Walking, Embedder):
    """Nodes that meet on random walks get similar vectors."""

    name = "deepwalk"

    trainer: Literal["skipgram", "factorize", "gensim"] = option(
        "skipgram", "What turns walks into vectors."
    )
    penalty: float = option(0.2, "λ, the penalty on the size of the factors.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.loss == "hierarchical" and self.trainer == "skipgram":
            raise InputError("--loss hierarchical needs --trainer gensim or --trainer factorize.")

    def footprint(self, size: Size) -> Footprint:
        if self.trainer == "factorize":
            return cooccurrence.footprint(self, size, self.window, self.dim)
        if self.trainer == "gensim":
            words = Footprint(
                per_node=12 * self.dim + 400 * (1 + 2 * (self.loss == "hierarchical")),
                fixed=100 << 20,
            )
            return words + walking_footprint(self, size, 0)
        if size.blocks > 1:
            return rotation.footprint(self, size, self.dim)
        return Footprint(per_node=8 * padded(self.dim) + 64, fixed=150 << 20) + walking_footprint(
            self, size, 0
        )

    def one_task_reason(self) -> str | None:
        return "--trainer gensim holds the whole model" if self.trainer == "gensim" else None

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        engine = graph.engine
        if self.trainer == "factorize":
            counts = cooccurrence.count_pairs(graph, self, self.window)
            if self.loss == "hierarchical":
                log = cooccurrence.log_probabilities(counts, graph.node_count)
            else:
                log = cooccurrence.shifted_pmi(counts, self.negative or 1)
            del counts
            return cooccurrence.factorize(graph, log, self.dim, self.penalty, self.seed)
        if engine.blocks > 1:
            vectors, losses = rotation.train(graph, self, self, self.dim, None)
        else:
            (corpus,) = corpus_batches(graph, self, 0)
            if self.trainer == "gensim":
                return engine.map(with_gensim.train, corpus, self, self.dim, self.seed)
            trained = engine.map(skipgram.train, corpus, self, self.dim, self.seed, engine.progress)
            vectors, each = engine.split(trained, 2)
            losses = engine.collect(each)[0]
        engine.journal.record(loss=losses)
        return vectors


@dataclass(frozen=True, kw_only=True)
class Node2Vec(BiasedWalking, DeepWalk):
    """DeepWalk, on walks that lean towards staying close or moving away."""

    name = "node2vec"
