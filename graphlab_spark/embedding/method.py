"""What an embedding method must provide."""

from collections.abc import Callable
from dataclasses import dataclass

from graphlab_spark.engine import Array, Blocks
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.method import Method
from graphlab_spark.options import option


@dataclass(frozen=True, kw_only=True)
class Embedder(Method):
    dim: int = option(128, "The length of a vector.", at_least=1, at_most=4096)

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        """float32, nodes × dim, with zeros for a node that there is nothing to learn from."""
        raise NotImplementedError

    def vectors_again(self, graph: BlockGraph, start: Callable[[], Blocks[Array]]) -> Blocks[Array]:
        """The same, where a method can make use of an earlier run's vectors."""
        return self.vectors(graph)
