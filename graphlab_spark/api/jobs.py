"""Each command as a `Job`. The Python functions and the command line both start here."""

from functools import partial
from typing import Any

import pyarrow as pa

from graphlab_spark.classification import job as classification
from graphlab_spark.classification.problem import Classifier
from graphlab_spark.classification.rank import PageRank, rank
from graphlab_spark.embedding import DeepWalk
from graphlab_spark.embedding import job as embedding
from graphlab_spark.engine import Footprint, Size
from graphlab_spark.errors import InputError
from graphlab_spark.graph.feature_packing import FeaturePacker
from graphlab_spark.graph.graph import Graph
from graphlab_spark.graph.inputs import Feed, arrow_type
from graphlab_spark.graph.packing import LabelPacker, NodePacker
from graphlab_spark.graph.running import Job
from graphlab_spark.graph.tally import MAX_CLASSES
from graphlab_spark.io.columns import label_columns
from graphlab_spark.io.feature_columns import feature_columns, prior_classes
from graphlab_spark.walks.job import Walks, walk


def classify_job(
    graph: Graph, known: Any, priors: Any, method: Classifier, labelling: classification.Labelling
) -> Job:
    method.require_suitable(graph.blueprint.directed, "features" in graph.feeds)
    method.require_inputs(known is not None, priors is not None, labelling.multi_label)
    feeds, names = {} if known is None else {"labels": labels_feed(graph, known)}, None
    if priors is not None:
        table = feature_columns(graph.node_table(priors, "priors"))
        names = prior_classes(table)
        feeds["priors"] = Feed.of(table, FeaturePacker(graph.blueprint.scheme, form=table.form))
    return Job(
        "classify",
        partial(classification.classify, method, labelling, prior_classes=names),
        feeds,
        partial(_classifier_footprint, method),
        lambda size: size.nodes * (4 * size.classes + 32),
        method.parameters() | labelling.settings(),
    )


def rank_job(graph: Graph, seeds: Any, method: PageRank) -> Job:
    if method.type and not graph.blueprint.scheme.typed:
        raise InputError(
            "--type is for a graph whose nodes have types. Give --src-type and --dst-type."
        )
    table = graph.node_table(seeds, "seeds")
    feeds = {"seeds": Feed.of(table, NodePacker(graph.blueprint.scheme, table.used))}
    return Job(
        "rank",
        partial(rank, method),
        feeds,
        method.footprint,
        lambda size: 48 * size.nodes,
        method.parameters(),
    )


def embed_job(graph: Graph, method: embedding.Embedder) -> Job:
    if "corpus" in graph.feeds and type(method) is not DeepWalk:
        raise InputError(
            "A corpus is already walked, so its method is deepwalk, with any --trainer."
        )
    method.require_suitable(graph.blueprint.directed, "features" in graph.feeds)
    return Job(
        "embed",
        partial(embedding.embed, method),
        {},
        method.footprint,
        lambda size: size.nodes * 4 * method.dim,
        method.parameters(),
        method.one_task_reason(),
    )


def walk_job(graph: Graph, method: Walks) -> Job:
    steps = method.walks * method.length
    return Job(
        "walk",
        partial(walk, method),
        {},
        method.footprint,
        lambda size: 8 * size.nodes * steps,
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
