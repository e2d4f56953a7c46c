"""DeepWalk (Perozzi et al., 2014) and node2vec (Grover and Leskovec, 2016)."""

from dataclasses import dataclass

from graphlab_spark.embedding.skipgram import cooccurrence, one_block, sharded, with_gensim
from graphlab_spark.embedding.skipgram.gradients import padded
from graphlab_spark.embedding.skipgram.start import spectral_start, start_footprint
from graphlab_spark.embedding.skipgram.training import Training
from graphlab_spark.embedding.spectral import across_types
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array
from graphlab_spark.options import option
from graphlab_spark.walks.batches import corpus_batches, walking_footprint
from graphlab_spark.walks.walking import BiasedWalking


@dataclass(frozen=True, kw_only=True)
class DeepWalk(Training):
    """Nodes that meet on random walks get similar vectors."""

    name = "deepwalk"
    uses_features = False

    penalty: float = option(0.2, "λ, the penalty on the size of the factors.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.loss == "hierarchical" and self.trainer == "skipgram":
            raise InputError("--loss hierarchical needs --trainer gensim or --trainer factorize.")

    def footprint(self, size: Size) -> Footprint:
        if self.trainer == "factorize":
            return cooccurrence.footprint(self, size, self.window_size, self.dim)
        if self.trainer == "gensim":
            word = 12 * self.dim + (1200 if self.loss == "hierarchical" else 400)
            return Footprint(per_node=word, fixed=100 << 20) + walking_footprint(self, size)
        steps = size.nodes * self.walks * self.length * self.epochs
        start = start_footprint(size, self.dim)
        start += Footprint(seconds=4e-9 * steps * self.dim)
        if size.blocks > 1:
            return start.or_later(sharded.footprint(self, size))
        model = Footprint(per_node=12 * padded(self.dim) + 64, fixed=150 << 20)
        return start.or_later(model + walking_footprint(self, size))

    def one_task_reason(self) -> str | None:
        return "--trainer gensim holds the whole model" if self.trainer == "gensim" else None

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        self.require_onward_edges(graph)
        if self.trainer == "factorize":
            return cooccurrence.factorize(graph, self, self.penalty)
        engine = graph.engine
        if self.trainer == "gensim":
            (corpus,) = corpus_batches(graph, self)
            vectors, losses = engine.split(engine.map(with_gensim.train, corpus, self), 2)
            engine.journal.record(loss=engine.collect(losses)[0])
            return vectors
        train = sharded.train if engine.blocks > 1 else one_block.train
        vectors = train(graph, self, spectral_start(graph, self.dim, self.seed))
        return across_types(graph, vectors, self.dim)


@dataclass(frozen=True, kw_only=True)
class Node2Vec(BiasedWalking, DeepWalk):
    """DeepWalk, on walks that lean towards staying close or moving away."""

    name = "node2vec"
