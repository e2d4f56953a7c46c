"""Labelling nodes: one file a method."""

from graphlab_spark.classification.problem import Classifier
from graphlab_spark.classification.relational import Relational
from graphlab_spark.classification.spreading import LabelSpreading

# The first is the default.
CLASSIFIERS: list[type[Classifier]] = [LabelSpreading, Relational]
