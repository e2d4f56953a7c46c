"""The names that `import graphlab_spark as gl` gives."""

from graphlab_spark.api.functions import classify, embed
from graphlab_spark.api.results import facts, release
from graphlab_spark.classification import LabelSpreading, Relational
from graphlab_spark.embedding import DeepWalk
from graphlab_spark.engine.plan import Execution
from graphlab_spark.errors import GraphLabError, InputError
from graphlab_spark.graph.graph import Graph
from graphlab_spark.io.source import Source

__all__ = [
    "DeepWalk",
    "Execution",
    "Graph",
    "GraphLabError",
    "InputError",
    "LabelSpreading",
    "Relational",
    "Source",
    "classify",
    "embed",
    "facts",
    "release",
]
