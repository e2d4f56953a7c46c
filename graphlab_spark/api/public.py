"""The names that `import graphlab_spark as gl` gives."""

from graphlab_spark.api.evaluating import Evaluation, evaluate
from graphlab_spark.api.export import export, to_keyed_vectors
from graphlab_spark.api.functions import classify, embed, rank, walk
from graphlab_spark.api.graph import Graph
from graphlab_spark.api.results import facts, release
from graphlab_spark.classification import (
    Auto,
    BeliefPropagation,
    CorrectAndSmooth,
    IterativeClassification,
    LabelSpreading,
    Relational,
)
from graphlab_spark.embedding import AANE, TADW, DeepWalk, Node2Vec, Spectral
from graphlab_spark.engine.execution import Execution
from graphlab_spark.errors import GateError, GraphLabError, GraphLabWarning, InputError
from graphlab_spark.io.reading.source import Source
from graphlab_spark.ranking.pagerank import PageRank

__all__ = [
    "AANE",
    "TADW",
    "Auto",
    "BeliefPropagation",
    "CorrectAndSmooth",
    "DeepWalk",
    "Evaluation",
    "Execution",
    "GateError",
    "Graph",
    "GraphLabError",
    "GraphLabWarning",
    "InputError",
    "IterativeClassification",
    "LabelSpreading",
    "Node2Vec",
    "PageRank",
    "Relational",
    "Source",
    "Spectral",
    "classify",
    "embed",
    "evaluate",
    "export",
    "facts",
    "rank",
    "release",
    "to_keyed_vectors",
    "walk",
]
