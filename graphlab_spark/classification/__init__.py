"""Labels the nodes of a graph from the labels of some of them.

`classify.py` is the command. The methods are `relational.py` and `spreading.py` (which both build
on `diffusion.py`), `iterative.py`, `correct_smooth.py`, `bp/` and `auto/`. What they have in common
is in `shared/`, and `assessment/` measures how good a result is.
"""

from graphlab_spark.classification.auto.method import Auto
from graphlab_spark.classification.bp.method import BeliefPropagation
from graphlab_spark.classification.correct_smooth import CorrectAndSmooth
from graphlab_spark.classification.iterative import IterativeClassification
from graphlab_spark.classification.relational import Relational
from graphlab_spark.classification.shared.problem import Classifier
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
