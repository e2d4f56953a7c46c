"""Makes each command's `Computation`, for Python and for the command line alike."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F

from graphlab_spark.api.gates import Gates
from graphlab_spark.api.graph import Graph
from graphlab_spark.api.previous import Previous
from graphlab_spark.classification.classify import LabelOptions, classify
from graphlab_spark.classification.shared.problem import Classifier
from graphlab_spark.classification.shared.training import sample_footprint
from graphlab_spark.embedding import DeepWalk
from graphlab_spark.embedding.embed import embed
from graphlab_spark.embedding.method import Embedder
from graphlab_spark.engine import Footprint, Size
from graphlab_spark.errors import InputError
from graphlab_spark.ingest.encoders import LabelEncoder, NodeEncoder
from graphlab_spark.ingest.features import FeatureEncoder
from graphlab_spark.ingest.inputs import Input, arrow_type
from graphlab_spark.ingest.statistics import MAX_CLASSES
from graphlab_spark.io.manifests import Manifest
from graphlab_spark.io.reading.columns import SourceTable, label_columns
from graphlab_spark.io.reading.feature_columns import feature_columns, prior_classes
from graphlab_spark.methods.method import Method
from graphlab_spark.options import option
from graphlab_spark.ranking.pagerank import PageRank
from graphlab_spark.ranking.rank import rank
from graphlab_spark.report.page import render
from graphlab_spark.run.computation import Computation
from graphlab_spark.run.program import Work
from graphlab_spark.walks.walk import Walks, walk


@dataclass(frozen=True, kw_only=True)
class RefreshOptions(Previous):
    """An earlier result."""

    freeze: bool = option(False, "Keep the previous vectors exactly, and only place new nodes.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.freeze and self.given is None:
            raise InputError("--freeze keeps the vectors of an earlier run. Give --previous.")


def for_classify(
    graph: Graph,
    known: Any,
    priors: Any,
    method: Classifier,
    label_options: LabelOptions,
    previous: Previous,
    gates: Gates,
) -> Computation:
    method.require_suitable(graph.spec.directed, "features" in graph.inputs)
    method.require_inputs(known is not None, priors is not None, label_options.multi_label)
    gates.require_applicable("classify", previous.given is not None)
    inputs, names = {}, None
    if known is not None:
        inputs["labels"] = labels_input(graph, graph.node_table(known, "labels"))
    if priors is not None:
        table = feature_columns(graph.node_table(priors, "priors"))
        names = prior_classes(table)
        inputs["priors"] = Input.of(table, FeatureEncoder(graph.spec.scheme, form=table.form))
    earlier, manifest = previous.open(graph, "classify")
    if earlier:
        inputs["previous"] = labels_input(graph, earlier)
    work = partial(
        classify, method, label_options, prior_classes=names, measure=bool(gates.min_score)
    )
    footprint, parameters = partial(classifier_footprint, method), label_options.settings()
    return _computation("classify", work, method, inputs, footprint, parameters, gates, manifest)


def for_rank(graph: Graph, seeds: Any, method: PageRank, gates: Gates) -> Computation:
    if method.type and not graph.spec.scheme.typed:
        raise InputError(
            "--type is for a graph whose nodes have types. Give --src-type and --dst-type."
        )
    gates.require_applicable("rank", False)
    table = graph.node_table(seeds, "seeds")
    inputs = {"seeds": Input.of(table, NodeEncoder(graph.spec.scheme, table.used))}
    return _computation("rank", partial(rank, method), method, inputs, method.footprint, {}, gates)


def for_embed(
    graph: Graph, method: Embedder, previous: RefreshOptions, gates: Gates
) -> Computation:
    if "corpus" in graph.inputs and type(method) is not DeepWalk:
        raise InputError(
            "A corpus is already walked, so its method is deepwalk, with any --trainer."
        )
    method.require_suitable(graph.spec.directed, "features" in graph.inputs)
    gates.require_applicable("embed", previous.given is not None)
    earlier, manifest = previous.open(graph, "embed")
    inputs = {"previous": _vectors_input(graph, earlier)} if earlier else {}
    work = partial(embed, method, freeze=previous.freeze)
    footprint = partial(_refresh_footprint, method) if earlier else method.footprint
    parameters = {"freeze": previous.freeze}
    return _computation("embed", work, method, inputs, footprint, parameters, gates, manifest)


def for_walk(graph: Graph, method: Walks) -> Computation:
    return _computation("walk", partial(walk, method), method, {}, method.footprint, {})


def labels_input(graph: Graph, table: SourceTable) -> Input:
    kind = arrow_type(label_columns(table), "label")
    kind = pa.int64() if pa.types.is_null(kind) else kind
    return Input.of(table, LabelEncoder(graph.spec.scheme, table.used, label_type=kind))


def classifier_footprint(method: Method, size: Size) -> Footprint:
    if not size.classes:
        raise InputError("The labels table has no labels: it is empty, or all its labels are null.")
    if size.classes > MAX_CLASSES:
        raise InputError(
            f"The labels have over {MAX_CLASSES:,} distinct values, which is the limit on classes. "
            "If they are nearly unique, name the column of classes with --label-column."
        )
    return method.footprint(size) + sample_footprint(size)


def _refresh_footprint(method: Embedder, size: Size) -> Footprint:
    row = 4 * method.dim
    comparing = Footprint(per_node=7 * row, per_pulled_node=row, per_arc=60 * size.directed)
    return (method.footprint(size) + Footprint(per_node=row)).or_later(comparing)


def _computation(
    command: str,
    work: Work,
    method: Method,
    inputs: dict[str, Input],
    footprint: Callable[[Size], Footprint],
    parameters: dict[str, Any],
    gates: Gates | None = None,
    previous: Manifest | None = None,
) -> Computation:
    return Computation(
        command,
        work,
        inputs,
        footprint,
        method.parameters() | parameters | (gates.settings() if gates else {}),
        method.one_task_reason(),
        gate=partial(gates.check, previous) if gates else lambda manifest: None,
        render=render,
    )


def _vectors_input(graph: Graph, table: SourceTable) -> Input:
    if "vector" not in table.raw.columns:
        raise table.error("have no column `vector`. Give --previous the output of embed.")
    if "status" in table.raw.columns:
        table.raw = table.raw.where("status is distinct from 'isolated'")
    table.used["values"], table.columns["values"] = "vector", F.col("vector").cast("array<float>")
    return Input.of(table, FeatureEncoder(graph.spec.scheme, adds_nodes=True))
