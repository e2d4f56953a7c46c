"""classify, rank, embed and walk, as users call them.

Each takes `out`, `out_format`, `overwrite` and `report` to publish its result, and all but `walk`
take the options of `Gates`.
"""

from typing import Any, TypeVar

from pyspark.sql import DataFrame

from graphlab_spark.api import computations
from graphlab_spark.api.gates import Gates
from graphlab_spark.api.graph import Graph
from graphlab_spark.api.previous import Previous
from graphlab_spark.api.results import as_frame
from graphlab_spark.caller import for_python
from graphlab_spark.classification import CLASSIFIERS
from graphlab_spark.classification.classify import LabelOptions
from graphlab_spark.classification.shared.problem import Classifier
from graphlab_spark.embedding import EMBEDDERS, DeepWalk
from graphlab_spark.embedding.method import Embedder
from graphlab_spark.engine.execution import Execution
from graphlab_spark.errors import InputError
from graphlab_spark.options import split_options
from graphlab_spark.ranking.pagerank import PageRank
from graphlab_spark.run.computation import OutputOptions
from graphlab_spark.walks.walk import Walks

M = TypeVar("M")


@for_python
def classify(
    graph: Any,
    known: Any,
    method: Classifier | None = None,
    *,
    priors: Any = None,
    execution: Execution | None = None,
    **options: Any,
) -> DataFrame:
    """Label every node from the `known` ones, a table of `id` and `label`.

    `options`: multi_label, positive, class_prior, previous.
    """
    label_options, previous, gates, output = split_options(
        options, LabelOptions, Previous, Gates, OutputOptions
    )
    graph, method = Graph.of(graph), chosen(method, Classifier, CLASSIFIERS)
    computation = computations.for_classify(
        graph, known, priors, method, label_options, previous, gates
    )
    return as_frame(graph.run(computation, execution, output))


@for_python
def rank(
    graph: Any, seeds: Any, *, execution: Execution | None = None, **options: Any
) -> DataFrame:
    """Rank the other nodes by closeness to `seeds`, a table of ids that are examples of one class.

    `options`: top, type, alpha, degree_correction, max_iter, tol.
    """
    method, gates, output = split_options(options, PageRank, Gates, OutputOptions)
    graph = Graph.of(graph)
    return as_frame(
        graph.run(computations.for_rank(graph, seeds, method, gates), execution, output)
    )


@for_python
def embed(
    graph: Any,
    method: Embedder | None = None,
    *,
    execution: Execution | None = None,
    **options: Any,
) -> DataFrame:
    """Give every node a vector. `options`: previous, freeze."""
    previous, gates, output = split_options(
        options, computations.RefreshOptions, Gates, OutputOptions
    )
    graph = Graph.of(graph)
    method = DeepWalk() if method is None and "corpus" in graph.inputs else method
    computation = computations.for_embed(
        graph, chosen(method, Embedder, EMBEDDERS), previous, gates
    )
    return as_frame(graph.run(computation, execution, output))


@for_python
def walk(graph: Any, *, execution: Execution | None = None, **options: Any) -> DataFrame:
    """Random walks in the graph's own ids. `options`: walks, length, p, q, seed."""
    method, output = split_options(options, Walks, OutputOptions)
    graph = Graph.of(graph)
    return as_frame(graph.run(computations.for_walk(graph, method), execution, output))


def chosen(given: Any, kind: type[M], choices: list[type[M]]) -> M:
    if given is None:
        return choices[0]()
    if not isinstance(given, kind):
        names = ", ".join(f"gl.{choice.__name__}()" for choice in choices)
        raise InputError(f"The method must be an object such as {names}, not {given!r}.")
    return given
