"""Labelling nodes: one file a method."""

from graphlab_spark.classification.auto.method import Auto
from graphlab_spark.classification.bp.method import BeliefPropagation
from graphlab_spark.classification.correct_smooth import CorrectAndSmooth
from graphlab_spark.classification.iterative import IterativeClassification
from graphlab_spark.classification.problem import Classifier
from graphlab_spark.classification.relational import Relational
from graphlab_spark.classification.spreading import LabelSpreading

# The first is the default.
CLASSIFIERS: list[type[Classifier]] = [
    Auto,
    Relational,
    LabelSpreading,
    IterativeClassification,
    BeliefPropagation,
    CorrectAndSmooth,
]
