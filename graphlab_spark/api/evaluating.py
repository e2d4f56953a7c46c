"""The `evaluate` function, and the `Computation` behind it and the evaluate command."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F

from graphlab_spark.api.computations import classifier_footprint, labels_input
from graphlab_spark.api.graph import Graph
from graphlab_spark.caller import for_python
from graphlab_spark.classification import Auto, BeliefPropagation, LabelSpreading, Relational
from graphlab_spark.classification.shared.problem import Classifier
from graphlab_spark.embedding import DeepWalk, Spectral
from graphlab_spark.embedding.method import Embedder
from graphlab_spark.engine import Footprint, Size
from graphlab_spark.engine.execution import Execution
from graphlab_spark.errors import InputError
from graphlab_spark.evaluation import evaluate as evaluation
from graphlab_spark.evaluation.evaluate import Protocol
from graphlab_spark.ingest.encoders import LabelEncoder
from graphlab_spark.ingest.inputs import Input
from graphlab_spark.io.manifests import Manifest
from graphlab_spark.io.reading.columns import SourceTable, quoted
from graphlab_spark.methods.method import Method
from graphlab_spark.options import split_options
from graphlab_spark.report.page import render
from graphlab_spark.report.tables import as_html, as_text, score_table
from graphlab_spark.run.computation import Computation, OutputOptions


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The scores of some methods. It prints as a table."""

    facts: Manifest

    def to_pandas(self) -> Any:
        """A row for each method. Each figure's standard deviation is in FIGURE_std."""
        import pandas as pd

        return pd.DataFrame(self.facts["scores"]).set_index("method")

    def __repr__(self) -> str:
        return as_text(score_table(self.facts))

    def _repr_html_(self) -> str:
        return as_html(score_table(self.facts))


@for_python
def evaluate(
    graph: Any,
    known: Any = None,
    methods: Sequence[Method] | None = None,
    *,
    execution: Execution | None = None,
    **options: Any,
) -> Evaluation:
    """Compare classifiers and embeddings on held-out labels or, with no labels, held-out edges.

    `options`: repeats, train_share, splits, date_column, test_from, multi_label, positive, k, seed.
    """
    protocol, output = split_options(options, Protocol, OutputOptions)
    graph = Graph.of(graph)
    finished = graph.run(for_evaluate(graph, known, methods, protocol), execution, output)
    return Evaluation(finished.manifest)


def default_methods(has_labels: bool, directed: bool, multi_label: bool) -> list[type[Method]]:
    if not has_labels:
        return [Spectral, DeepWalk]
    beliefs = [] if multi_label else [BeliefPropagation]
    return [Auto, Relational if directed else LabelSpreading, *beliefs, Spectral]


def for_evaluate(
    graph: Graph, known: Any, methods: Sequence[Method] | None, protocol: Protocol
) -> Computation:
    directed = graph.spec.directed
    if methods is None:
        methods = [
            kind() for kind in default_methods(known is not None, directed, protocol.multi_label)
        ]
    is_a_list = isinstance(methods, Sequence) and all(isinstance(m, Method) for m in methods)
    if not (methods and is_a_list):
        raise InputError(
            f"The methods must be a list such as [gl.Auto(), gl.DeepWalk()], not {methods!r}."
        )
    for method in methods:
        method.require_suitable(directed, "features" in graph.inputs)
        if known is None and not isinstance(method, Embedder):
            raise InputError(
                f"To evaluate {method.name}, give --labels. Only embeddings do without."
            )
        if isinstance(method, Classifier):
            method.require_inputs(True, False, protocol.multi_label)
    inputs = _inputs(graph, known, protocol)

    def footprint(size: Size) -> Footprint:
        each = (
            classifier_footprint(method, size) if inputs else method.footprint(size)
            for method in methods
        )
        scoring = Footprint(per_arc=0 if inputs else 60, fixed=200 << 20)
        return reduce(Footprint.or_later, each) + scoring

    protocol = replace(protocol, splits=None)
    parameters = protocol.settings() | {"methods": [method.parameters() for method in methods]}
    reason = next(filter(None, (method.one_task_reason() for method in methods)), None)
    work = partial(evaluation.evaluate, list(methods), protocol)
    return Computation("evaluate", work, inputs, footprint, parameters, reason, render=render)


def _inputs(graph: Graph, known: Any, protocol: Protocol) -> dict[str, Input]:
    has_splits, by_date = protocol.splits is not None, protocol.date_column
    lacks_labels = known is None and (has_splits or by_date)
    if lacks_labels or (has_splits and by_date) or (protocol.test_from and not by_date):
        raise InputError(
            "Split --labels either by --splits, or by --date-column with any --test-from."
        )
    if known is None:
        return {}
    labels = graph.node_table(known, "labels")
    parts = _own_parts(graph.node_table(protocol.splits, "splits")) if has_splits else None
    if by_date:
        labels.used["date"] = labels.named(by_date)
        parts = _parts_by_date(
            replace(labels, role="splits", columns=dict(labels.columns), used=dict(labels.used)),
            protocol,
        )
    inputs = {"labels": labels_input(graph, labels)}
    if parts:
        inputs["splits"] = Input.of(
            parts, LabelEncoder(graph.spec.scheme, parts.used, label_type=pa.string())
        )
    return inputs


def _own_parts(table: SourceTable) -> SourceTable:
    table.used["part"], index = table.named("part"), table.find(("splitindex", "split", "fold"))
    name = quoted(index).cast("string") if index else F.lit("")
    table.columns["label"] = F.concat(name, F.lit(":"), F.lower(quoted(table.used["part"])))
    return table


def _parts_by_date(table: SourceTable, protocol: Protocol) -> SourceTable:
    column = quoted(table.used["date"])
    kind = table.type_of(table.used["date"]).simpleString()
    is_number = kind in ("int", "bigint", "smallint", "double")

    def moment(value: Any) -> Any:
        return (value if is_number else F.try_to_timestamp(value.cast("string"))).cast("double")

    if (
        unreadable := table.raw.where(column.isNotNull() & moment(column).isNull())
        .select(column)
        .take(1)
    ):
        raise table.error(f"have dates such as {unreadable[0][0]!r}. Write them as 2027-01-31.")
    first = (
        moment(F.lit(protocol.test_from))
        if protocol.test_from
        else F.percentile_approx(moment(column), protocol.train_share)
    )
    found = table.raw.select(first).take(1)
    if not found or found[0][0] is None:
        raise table.error(
            "have no date to split at. Check --date-column, and write --test-from as 2027-01-31."
        )
    is_later = moment(column) >= found[0][0] if protocol.test_from else moment(column) > found[0][0]
    table.columns["label"] = F.when(is_later, ":test").when(~is_later, ":train")
    return table
