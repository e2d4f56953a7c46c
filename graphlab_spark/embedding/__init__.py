"""Turning nodes into vectors: one file a method, and the trainers."""

from graphlab_spark.embedding.deepwalk import DeepWalk
from graphlab_spark.embedding.job import Embedder
from graphlab_spark.embedding.spectral import Spectral

# The first is the default.
EMBEDDERS: list[type[Embedder]] = [Spectral, DeepWalk]
