"""Each command as a `Job`. The Python functions and the command line both start here."""

from functools import partial
from typing import Any

import pyarrow as pa

from graphlab_spark.classification import job as classification
from graphlab_spark.classification.problem import Classifier
from graphlab_spark.embedding import job as embedding
from graphlab_spark.engine import Footprint, Size
from graphlab_spark.errors import InputError
from graphlab_spark.graph.graph import Graph
from graphlab_spark.graph.inputs import Feed, arrow_type
from graphlab_spark.graph.packing import LabelPacker
from graphlab_spark.graph.running import Job
from graphlab_spark.graph.tally import MAX_CLASSES
from graphlab_spark.io.columns import label_columns


def classify_job(
    graph: Graph, known: Any, method: Classifier, labelling: classification.Labelling
) -> Job:
    method.require_suitable(graph.blueprint.directed, "features" in graph.feeds)
    if labelling.multi_label and not method.takes_multi_label:
        raise InputError(f"The method {method.name} does not take --multi-label. Choose another.")
    return Job(
        "classify",
        partial(classification.classify, method, labelling),
        {"labels": labels_feed(graph, known)},
        partial(_classifier_footprint, method),
        lambda size: size.nodes * (4 * size.classes + 32),
        method.parameters() | labelling.settings(),
    )


def embed_job(graph: Graph, method: embedding.Embedder) -> Job:
    method.require_suitable(graph.blueprint.directed, "features" in graph.feeds)
    return Job(
        "embed",
        partial(embedding.embed, method),
        {},
        method.footprint,
        lambda size: size.nodes * 4 * method.dim,
        method.parameters(),
    )


def labels_feed(graph: Graph, known: Any) -> Feed:
    table = label_columns(graph.node_table(known, "labels"))
    kind = arrow_type(table, "label")
    kind = pa.int64() if pa.types.is_null(kind) else kind
    return Feed.of(table, LabelPacker(graph.blueprint.scheme, table.used, label_type=kind))


def _classifier_footprint(method: Classifier, size: Size) -> Footprint:
    if not size.classes:
        raise InputError("The labels table has no labels: it is empty, or all its labels are null.")
    if size.classes > MAX_CLASSES:
        raise InputError(
            f"The labels have over {MAX_CLASSES:,} distinct values, which is the limit on classes. "
            "If they are nearly unique, name the column of classes with --label-column."
        )
    return method.footprint(size)
