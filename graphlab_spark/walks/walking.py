"""The options of every method that walks."""

from dataclasses import dataclass

import numpy as np

from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.random_draws import stream
from graphlab_spark.methods.method import Method
from graphlab_spark.options import option
from graphlab_spark.walks.steps import Bias


@dataclass(frozen=True, kw_only=True)
class Walking(Method):
    walks: int = option(10, "Walks that start at each node.", at_least=1, at_most=10_000)
    length: int = option(40, "Nodes in a walk, the first included.", at_least=2, at_most=10_000)

    @property
    def walk_seed(self) -> np.uint64:
        return stream(self.seed, "walks")

    def bias(self, directed: bool) -> Bias:
        return Bias(1.0, 1.0, directed)

    def require_onward_edges(self, graph: BlockGraph) -> None:
        if not graph.directed or self.length == 2:
            return
        engine, links = graph.engine, graph.links
        goes_on = links.at_columns(engine.map(np.greater, links.counts(), 0))
        if not engine.total(engine.map(_leads_on, links.parts, goes_on)):
            raise InputError(
                "With --directed, every walk ends after one step: no edge leads to a node with "
                "edges of its own, as in a graph from users to items. Leave out --directed."
            )


@dataclass(frozen=True, kw_only=True)
class BiasedWalking(Walking):
    p: float = option(1.0, "Above 1, walks seldom step back.", at_least=0.001, at_most=1000)
    q: float = option(
        1.0, "Above 1, walks stay close; below 1, they move away.", at_least=0.001, at_most=1000
    )

    def bias(self, directed: bool) -> Bias:
        return Bias(1 / self.p, 1 / self.q, directed)


def _leads_on(csr: Csr, goes_on: Array) -> int:
    return int(goes_on[csr.indices].any())
