"""Measures a classification: on labels that are hidden from it, and against an earlier run."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.classification.assessment.quality import HeldOut
from graphlab_spark.classification.assessment.surroundings import Distances
from graphlab_spark.classification.shared import training
from graphlab_spark.classification.shared.prediction import predict
from graphlab_spark.classification.shared.problem import Classifier, Problem
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.blocks import Chunks
from graphlab_spark.kernels import Array

_ENOUGH_HIDDEN = 2000
_FEWEST_FOLDS, _MOST_FOLDS = 5, 20
_MOST_WORK = 60_000_000  # runs × arcs × classes


def hold_out(method: Classifier, problem: Problem) -> HeldOut | None:
    """Run the method again without one fold of the labels at a time, and keep what those got."""
    if not problem.labelled:
        return None
    engine, draws = problem.graph.engine, training.label_draws(problem, method.seed)
    folds, used = _folds(problem)
    sample = training.sample(problem, method.seed, training.rows_to_score(problem), used / folds)
    probabilities = np.full_like(sample.targets, np.nan)
    for fold in range(used):
        hidden = training.fold_of(sample.draws, folds) == fold
        shown = engine.map(training.without_fold, problem.known, draws, folds, fold)
        if hidden.any() and (fewer := problem.with_labels(shown)).labelled:
            with engine.journal.aside():
                probabilities[hidden] = sample.rows(predict(method, fewer))[hidden]
    scored = ~np.isnan(probabilities[:, 0])
    return HeldOut(sample, scored, probabilities[scored], Distances.of(problem))


def compare_with_previous(problem: Problem, previous: Chunks, chosen: Blocks[Array]) -> None:
    """`chosen` is nodes × classes: true where a node has the label today."""
    graph, engine = problem.graph, problem.graph.engine
    table = graph.align(previous, "previous")[0]
    compared, changed = engine.total(engine.map(_changes, table, chosen, problem.classes)).tolist()
    engine.journal.extend(
        "previous", compared=compared, changed=changed, drift=round(changed / compared, 5)
    )


def _folds(problem: Problem) -> tuple[int, int]:
    """Into how many folds the labels are cut, and how many of them are hidden in turn.

    A run without a large fold is less accurate than the published one, so the folds are as small
    as the cost of the runs allows.
    """
    share = training.share_to_hide(problem, _ENOUGH_HIDDEN)
    runs = max(_MOST_WORK // max(problem.graph.arc_count * len(problem.classes), 1), 1)
    folds = int(np.clip(runs / share, _FEWEST_FOLDS, _MOST_FOLDS))
    return folds, math.ceil(folds * share)


def _changes(table: pa.Table, chosen: Array, classes: list[Any]) -> Array:
    spelled = pa.array(classes).cast(pa.string())
    numbers = (
        pc.index_in(table["label"].cast(pa.string()), spelled).fill_null(len(classes)).to_numpy()
    )
    rows, places = np.unique(table["row"].to_numpy(), return_inverse=True)
    before = np.zeros((len(rows), len(classes) + 1), bool)
    before[places, numbers] = True
    differs = before[:, -1] | (before[:, :-1] != chosen[rows]).any(axis=1)
    return np.array([len(rows), differs.sum()])
