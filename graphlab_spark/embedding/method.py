"""What an embedding method must provide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from graphlab_spark.engine import Array, Blocks
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.weights import WeightedMethod
from graphlab_spark.options import option

Trainer = Callable[[Blocks[Array]], Blocks[Array]]  # from a start to trained vectors
# Mixes an earlier run's vectors into a start and trains it, or gives None if they would not help.
WarmStart = Callable[[Blocks[Array], Trainer], Blocks[Array] | None]


@dataclass(frozen=True, kw_only=True)
class Embedder(WeightedMethod):
    uses_features: ClassVar[bool] = True

    dim: int = option(128, "The length of a vector.", at_least=1, at_most=4096)

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        """float32, nodes × dim, with zeros for a node that there is nothing to learn from."""
        raise NotImplementedError

    def vectors_again(self, graph: BlockGraph, warm_start: WarmStart) -> Blocks[Array]:
        """The same, where a method can make use of an earlier run's vectors."""
        return self.vectors(graph)
