"""Turning nodes into vectors: one file a method, and the trainers."""

from graphlab_spark.embedding.aane import AANE
from graphlab_spark.embedding.deepwalk import DeepWalk, Node2Vec
from graphlab_spark.embedding.method import Embedder
from graphlab_spark.embedding.spectral import Spectral
from graphlab_spark.embedding.tadw import TADW

# The first is the default.
EMBEDDERS: list[type[Embedder]] = [Spectral, DeepWalk, Node2Vec, TADW, AANE]
