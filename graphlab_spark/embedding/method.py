"""What an embedding method must provide, and the statuses that a vector can have."""

from dataclasses import dataclass
from typing import ClassVar

from graphlab_spark.engine import Blocks
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.kernels import Array
from graphlab_spark.methods.weights import WeightedMethod
from graphlab_spark.options import option

STATUSES = ["trained", "isolated", "placed", "carried"]
TRAINED, ISOLATED, PLACED, CARRIED = range(len(STATUSES))


@dataclass(frozen=True, kw_only=True)
class Embedder(WeightedMethod):
    uses_features: ClassVar[bool] = True

    dim: int = option(128, "The length of a vector.", at_least=1, at_most=4096)

    def vectors(self, graph: BlockGraph) -> Blocks[Array]:
        """float32, nodes × dim, with zeros for a node that there is nothing to learn from."""
        raise NotImplementedError
