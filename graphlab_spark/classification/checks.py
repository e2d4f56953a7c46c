"""Measures a classification: on labels that are hidden from it, and against an earlier run."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.classification import training
from graphlab_spark.classification.problem import Classifier, Known, Problem
from graphlab_spark.classification.quality import held_out_quality
from graphlab_spark.engine import Array, Blocks
from graphlab_spark.graph.blocks import Chunks

_HIDDEN_SHARE = 0.2


def with_labels(problem: Problem, known: Blocks[Known]) -> Problem:
    engine = problem.graph.engine
    counts = engine.total(engine.map(_counts, known))
    return replace(problem, known=known, counts=counts[:-1], labelled=int(counts[-1]))


def measure_held_out(method: Classifier, problem: Problem) -> None:
    """Run the method once more, without a fifth of the labels, and score it on those."""
    engine, journal = problem.graph.engine, problem.graph.engine.journal
    shown = engine.map(
        _above, problem.known, training.draw_lots(problem, method.seed), _HIDDEN_SHARE
    )
    hidden = training.sample(problem, method.seed, training.rows_to_score(problem), _HIDDEN_SHARE)
    if len(hidden.lots) < 2 or not (fewer := with_labels(problem, shown)).labelled:
        return
    with journal.aside():
        probabilities = hidden.rows(method.predict(fewer))
    reached = ~np.isnan(probabilities[:, 0])
    if reached.any():
        degrees = hidden.rows(problem.graph.links.sums())[reached]
        truth = hidden.targets[reached], hidden.weights[reached]
        journal.record(held_out=held_out_quality(probabilities[reached], *truth, degrees, problem))


def compare_with_previous(problem: Problem, previous: Chunks, chosen: Blocks[Array]) -> None:
    """`chosen` is nodes × classes: true where a node has the label today."""
    graph, engine = problem.graph, problem.graph.engine
    table = graph.sort_out(previous, "previous")[0]
    compared, changed = engine.total(engine.map(_changes, table, chosen, problem.classes)).tolist()
    engine.journal.extend(
        "previous", compared=compared, changed=changed, drift=round(changed / compared, 5)
    )


def _counts(known: Known) -> Array:
    return np.append(known.targets.sum(axis=0, dtype=np.float64), len(known.rows)).astype(int)


def _above(known: Known, lots: Array, share: float) -> Known:
    return known.where(lots >= share)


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
