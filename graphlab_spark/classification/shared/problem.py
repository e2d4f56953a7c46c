"""What a classifier is given, and what it must return."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.engine import Blocks
from graphlab_spark.errors import InputError, suggestion
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.ingest.labels import check_classes
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import Features, features_of
from graphlab_spark.methods.weights import WeightedMethod

# Where a node's label came from.
STATUSES = ["given", "inferred", "unreached"]
GIVEN, INFERRED, UNREACHED = range(len(STATUSES))


@dataclass(frozen=True)
class Known:
    """The labelled nodes of one block."""

    size: int  # all of the block's nodes
    rows: Array  # ascending
    targets: Array  # float32, rows × classes: 1 where the node has the class

    def dense(self) -> Array:
        scores = np.zeros((self.size, self.targets.shape[1]), np.float32)
        scores[self.rows] = self.targets
        return scores

    def where(self, keep: Array) -> "Known":
        return Known(self.size, self.rows[keep], self.targets[keep])

    def counts(self) -> Array:
        """The nodes in each class, and then those in any."""
        return np.append(self.targets.sum(axis=0, dtype=np.float64), len(self.rows)).astype(int)


@dataclass(frozen=True)
class Problem:
    """A graph, the labels that a method may see, and their classes."""

    graph: BlockGraph
    known: Blocks[Known]
    classes: list[Any]  # sorted
    counts: Array  # labelled nodes in each class
    labelled: int
    multi_label: bool = False
    scores: Blocks[Array] | None = None  # the user's own, from --priors; NaN where a node has none
    positive: int | None = None  # the class that the user cares about
    prepared: Features | None = None  # so that `evaluate` makes them once for all methods

    def features(self) -> Features | None:
        return self.prepared or features_of(self.graph)

    def with_labels(self, known: Blocks[Known]) -> "Problem":
        counts = self.graph.engine.total(self.graph.engine.map(Known.counts, known))
        return replace(self, known=known, counts=counts[:-1], labelled=int(counts[-1]))

    def with_positive(self, label: Any) -> "Problem":
        return self if label is None else replace(self, positive=class_number(label, self.classes))

    @property
    def focus(self) -> int | None:
        """The class to rank by: the positive one, or the rarer of two."""
        if self.positive is None and len(self.classes) == 2:
            return int(self.counts.argmin())
        return self.positive

    @property
    def prior(self) -> Array:
        """The share of the labelled nodes that have each class. A class with none counts one."""
        counts = np.maximum(self.counts, 1)
        return counts / (self.labelled if self.multi_label else counts.sum())


@dataclass(frozen=True, kw_only=True)
class Classifier(WeightedMethod):
    """A method that gives each node a probability for each class."""

    takes_multi_label: ClassVar[bool] = False
    takes_priors: ClassVar[bool] = False
    # In a directed graph, whether a node learns only from the nodes that it points to.
    outward_only: ClassVar[bool] = False

    def require_inputs(self, has_labels: bool, has_priors: bool, multi_label: bool) -> None:
        if multi_label and not self.takes_multi_label:
            raise InputError(
                f"The method {self.name} has no --multi-label. Use auto, relational or spreading."
            )
        if has_priors and not self.takes_priors:
            raise InputError(
                f"The method {self.name} does not take --priors; bp and correct-smooth do."
            )
        if not has_labels and not (has_priors and self.declared_classes()):
            raise InputError(
                "classify needs --labels, unless bp has both --priors and --potential."
            )

    def declared_classes(self) -> int | list[Any] | None:
        """The classes that the method's own options name, or their number."""
        return None

    def predict(self, problem: Problem) -> Blocks[Array]:
        """Each node's class probabilities, or a row of NaN where nothing reached it."""
        raise NotImplementedError


def problem_of(
    graph: BlockGraph, labels: Chunks, multi_label: bool, declared: int | list[Any] | None = None
) -> Problem:
    """Match the labels with the graph, and refuse those that no method could learn from."""
    engine = graph.engine
    table = graph.match(labels, "labels")
    by_block = engine.collect(engine.map(_count_labels, table))
    counts: Counter[Any] = sum((found for found, _ in by_block), Counter())
    labelled, classes = sum(nodes for _, nodes in by_block), all_classes(sorted(counts), declared)
    if counts.total() > labelled and not multi_label:
        graph.refuse_rows(
            engine.map(_with_several_labels, table),
            "{count} node(s) have more than one label, such as {examples}. "
            "Give --multi-label, or keep one label for each node.",
        )
    if len(classes) == 1:
        raise InputError(
            f"All {labelled:,} labelled node(s) have the label {classes[0]!r}, and classify needs "
            "two classes or more. With examples of one class only, use `rank`."
        )
    check_classes(counts, labels.schema, graph.node_count, engine.journal)
    known = engine.map(_known, table, graph.keys, classes)
    return Problem(
        graph, known, classes, np.array([counts[c] for c in classes]), labelled, multi_label
    )


def problem_without_labels(graph: BlockGraph, declared: int | list[Any]) -> Problem:
    classes = all_classes([], declared)
    known = graph.engine.map(_none_known, graph.keys, len(classes))
    return Problem(graph, known, classes, np.zeros(len(classes), int), 0)


def has_evidence(known: Known, scores: Array | None) -> Array:
    """Whether a node has a label, or scores of its own."""
    found = np.zeros(known.size, bool) if scores is None else ~np.isnan(scores[:, 0])
    found[known.rows] = True
    return found


def class_number(label: Any, classes: list[Any]) -> int:
    """Find a class by its value, or by its text as a command line gives it."""
    for number, known in enumerate(classes):
        if label == known or str(label) in (str(known), json.dumps(known)):
            return number
    raise InputError(
        f"No node has the label {label!r}. {suggestion(str(label), map(str, classes[:30]))}"
    )


def all_classes(labelled: list[Any], declared: int | list[Any] | None) -> list[Any]:
    """The classes of the labels, and those that only a potential or the priors have.

    A bare count of classes stands for 0, 1, 2 and so on, if the labels are such numbers.
    """
    if isinstance(declared, int):
        numbered = all(type(label) is int and 0 <= label < declared for label in labelled)
        return list(range(declared)) if numbered else labelled
    kind = type(labelled[0]) if labelled else None
    try:
        return sorted({*labelled, *(_as(kind, name) for name in declared or [])})
    except ValueError:
        raise InputError(
            f"The classes {declared} of the potential or the priors are not of the same kind as "
            f"the labels, {labelled[:12]}. Name them as the labels do."
        ) from None


def _as(kind: type | None, name: Any) -> Any:
    if kind is bool:
        return bool(["false", "true"].index(str(name).lower()))
    return kind(name) if kind else name


def _none_known(keys: pa.Array, classes: int) -> Known:
    return Known(len(keys), np.empty(0, int), np.empty((0, classes), np.float32))


def _pairs(table: pa.Table, classes: pa.Array) -> tuple[Array, Array]:
    """The distinct (row, class number) pairs."""
    numbers = pc.index_in(table["label"], classes).to_numpy()
    return np.divmod(np.unique(table["row"].to_numpy().astype(np.int64) << 32 | numbers), 1 << 32)


def _with_several_labels(table: pa.Table) -> Array:
    nodes, labels_each = np.unique(_pairs(table, table["label"].unique())[0], return_counts=True)
    return nodes[labels_each > 1]


def _count_labels(table: pa.Table) -> tuple[Counter[Any], int]:
    """The nodes in each class, and in any."""
    classes = table["label"].unique()
    rows, numbers = _pairs(table, classes)
    counts = dict(zip(classes.to_pylist(), np.bincount(numbers).tolist(), strict=True))
    return Counter(counts), len(np.unique(rows))


def _known(table: pa.Table, keys: pa.Array, classes: list[Any]) -> Known:
    rows, numbers = _pairs(table, pa.array(classes, table["label"].type))
    nodes, places = np.unique(rows, return_inverse=True)
    targets = np.zeros((len(nodes), len(classes)), np.float32)
    targets[places, numbers] = 1
    return Known(len(keys), nodes, targets)
