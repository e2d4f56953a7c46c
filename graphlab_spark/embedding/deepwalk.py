"""DeepWalk (Perozzi et al., 2014)."""

from dataclasses import dataclass

from graphlab_spark.embedding import skipgram
from graphlab_spark.embedding.job import Embedder
from graphlab_spark.engine import Array, Blocks, Footprint, Size
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.walks.corpus import WalkCorpus
from graphlab_spark.walks.steps import roads_of
from graphlab_spark.walks.walking import Walking


@dataclass(frozen=True, kw_only=True)
class DeepWalk(skipgram.Training, Walking, Embedder):
    """Nodes that meet on random walks get similar vectors."""

    name = "deepwalk"

    def footprint(self, size: Size) -> Footprint:
        return Footprint(per_node=8 * self.dim + 64, per_arc=8 * size.weighted)

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        engine, links = graph.engine, graph.links
        if engine.blocks > 1:
            raise InputError("deepwalk needs the graph and the model to fit one task.")
        self.require_onward_edges(graph)
        roads = engine.map(roads_of, links.rows, links.columns)
        corpus = engine.map(WalkCorpus, roads, self.bias(graph.directed), self)
        trained = engine.map(skipgram.train, corpus, self, self.dim, self.seed, engine.progress)
        vectors, losses = engine.split(trained, 2)
        engine.journal.record(loss=engine.collect(losses)[0])
        return vectors
