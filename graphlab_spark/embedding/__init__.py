"""Turns nodes into vectors.

spectral, tadw, aane   one method each
deepwalk               DeepWalk and node2vec, whose trainers are in skipgram/
method                 what a method must provide
embed                  runs any method, and makes the output table and the `report_data`
refresh/               keeps the vectors in the space of a previous run
"""

from graphlab_spark.embedding.aane import AANE
from graphlab_spark.embedding.deepwalk import DeepWalk, Node2Vec
from graphlab_spark.embedding.method import Embedder
from graphlab_spark.embedding.spectral import Spectral
from graphlab_spark.embedding.tadw import TADW

# The first is the default.
EMBEDDERS: list[type[Embedder]] = [Spectral, DeepWalk, Node2Vec, TADW, AANE]
