"""The names that `import graphlab_spark as gl` gives."""

from graphlab_spark.api.functions import classify, embed, rank
from graphlab_spark.api.results import facts, release
from graphlab_spark.classification import (
    Auto,
    BeliefPropagation,
    CorrectAndSmooth,
    IterativeClassification,
    LabelSpreading,
    Relational,
)
from graphlab_spark.embedding import DeepWalk, Spectral
from graphlab_spark.engine.plan import Execution
from graphlab_spark.errors import GraphLabError, InputError
from graphlab_spark.graph.graph import Graph
from graphlab_spark.io.source import Source

__all__ = [
    "Auto",
    "BeliefPropagation",
    "CorrectAndSmooth",
    "DeepWalk",
    "Execution",
    "Graph",
    "GraphLabError",
    "InputError",
    "IterativeClassification",
    "LabelSpreading",
    "Relational",
    "Source",
    "Spectral",
    "classify",
    "embed",
    "facts",
    "rank",
    "release",
]
