"""The classify command: from labels to the output table, whatever the method."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.classification.assessment.checks import compare_with_previous, hold_out
from graphlab_spark.classification.assessment.estimate import estimate
from graphlab_spark.classification.assessment.report_data import record_label_summary
from graphlab_spark.classification.auto.method import Auto
from graphlab_spark.classification.shared.output import LabelTable, chosen_labels
from graphlab_spark.classification.shared.prediction import predict
from graphlab_spark.classification.shared.priors import class_shares, node_scores, shift_prior
from graphlab_spark.classification.shared.problem import (
    GIVEN,
    INFERRED,
    STATUSES,
    UNREACHED,
    Classifier,
    Known,
    Problem,
    problem_of,
    problem_without_labels,
)
from graphlab_spark.engine import Output
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.kernels import Array
from graphlab_spark.options import Options, option


@dataclass(frozen=True, kw_only=True)
class LabelOptions(Options):
    """What to make of the labels."""

    multi_label: bool = option(False, "A node may have several labels.")
    positive: Any = option(None, "Add a column `score` with the probability of this label.")
    class_prior: Any = option(
        None,
        "The classes' true shares, if the labels are a biased sample: uniform, or as fraud=0.01.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.multi_label and self.class_prior:
            raise InputError(
                "--class-prior is for nodes with one label. Leave it or --multi-label out."
            )


def classify(
    method: Classifier,
    label_options: LabelOptions,
    graph: BlockGraph,
    labels: Chunks | None = None,
    priors: Chunks | None = None,
    previous: Chunks | None = None,
    prior_classes: list[Any] | None = None,
    measure: bool = False,
) -> Output:
    engine, journal, graph = graph.engine, graph.engine.journal, method.view(graph)
    with journal.stage("labels"):
        problem = _problem(method, label_options, graph, labels, priors, prior_classes)
        given = label_options.class_prior
        shares = class_shares(given, problem) if given else problem.prior
    held = None
    if measure and not isinstance(method, Auto):
        with journal.stage("held-out run"):
            held = hold_out(method, problem)
    with journal.stage(method.name):
        if isinstance(method, Auto):
            scores, held = method.predict_and_test(problem)
        else:
            scores = predict(method, problem)
        if label_options.class_prior:
            scores = engine.map(shift_prior, scores, shares / problem.prior)
            held = held and held.with_prior(shares / problem.prior)
        scores, statuses = engine.split(engine.map(_finish, scores, problem.known, shares), 2)
        scores, covered = estimate(problem, held, scores, statuses, method.seed)
        del held
        record_label_summary(graph, scores, statuses, covered, problem.counts)
        counts = engine.total(engine.map(np.bincount, statuses, None, len(STATUSES)))
    _require_inferred(method, problem, counts)
    journal.record(
        classes=problem.classes,
        labels_per_class=problem.counts.tolist(),
        status=dict(zip(STATUSES, counts.tolist(), strict=True)),
    )
    if previous:
        with journal.stage("previous"):
            chosen = engine.map(chosen_labels, scores, statuses, problem.multi_label)
            compare_with_previous(problem, previous, chosen)
    classes = pa.array(problem.classes, labels.schema.field("label").type if labels else None)
    table = LabelTable(graph.scheme, classes, problem.multi_label, problem.positive)
    return Output(table.schema, engine.map(table.pieces, graph.keys, scores, statuses, covered))


def _problem(
    method: Classifier,
    label_options: LabelOptions,
    graph: BlockGraph,
    labels: Chunks | None,
    priors: Chunks | None,
    prior_classes: list[Any] | None,
) -> Problem:
    declared = method.declared_classes()
    if priors:
        declared = prior_classes or declared or max(priors.width, 2)
    if labels:
        problem = problem_of(graph, labels, label_options.multi_label, declared)
    else:
        problem = problem_without_labels(graph, declared or 2)
    problem = problem.with_positive(label_options.positive)
    if priors:
        problem = replace(problem, scores=node_scores(problem, priors, prior_classes))
    return problem


def _require_inferred(method: Classifier, problem: Problem, counts: Array) -> None:
    if counts[INFERRED]:
        return
    if not counts[UNREACHED]:
        problem.graph.engine.journal.warn("Every node has a label already, so none was inferred.")
        return
    advice = "Check that the labels and the edges name nodes the same way."
    if problem.graph.directed and method.outward_only:
        advice = (
            f"With --directed, {method.name} labels a node only from the nodes that it points to. "
            "Use --method auto, which looks both ways, or leave out --directed."
        )
    raise InputError(
        f"No label was inferred: none of the {counts[UNREACHED]:,} unlabelled node(s) has a path "
        f"to a labelled one. {advice}"
    )


def _finish(probabilities: Array, known: Known, prior: Array) -> tuple[Array, Array]:
    """The probabilities as they are published, and each node's place in STATUSES."""
    statuses = np.where(np.isnan(probabilities[:, 0]), np.int8(UNREACHED), np.int8(INFERRED))
    statuses[known.rows] = GIVEN
    scores = np.minimum(probabilities, 1, dtype=np.float32)
    scores[statuses == UNREACHED], scores[known.rows] = prior, known.targets
    return scores, statuses
