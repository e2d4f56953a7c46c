"""The `Graph` that users hold."""

import os
from dataclasses import dataclass, replace
from html import escape
from numbers import Number
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_type

from graphlab_spark.caller import for_python
from graphlab_spark.engine.execution import Execution
from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.errors import InputError
from graphlab_spark.files import literal, open_path
from graphlab_spark.graph import store
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.ingest.arcs import ArcEncoder
from graphlab_spark.ingest.corpus import WalkEncoder
from graphlab_spark.ingest.encoders import EdgeEncoder, NodeEncoder
from graphlab_spark.ingest.features import FeatureEncoder
from graphlab_spark.ingest.inputs import Input, arrow_type, id_scheme, weigh_all_or_none
from graphlab_spark.io import manifests
from graphlab_spark.io.graphframes import is_both_ways, make_graphframe, once_each
from graphlab_spark.io.publishing import contents
from graphlab_spark.io.publishing.directories import finish_interrupted_swap
from graphlab_spark.io.reading import names
from graphlab_spark.io.reading.columns import (
    SourceTable,
    edge_columns,
    mirrored,
    node_columns,
    walk_columns,
)
from graphlab_spark.io.reading.feature_columns import feature_columns
from graphlab_spark.io.reading.opening import read, session_for
from graphlab_spark.io.reading.parquet import strict_reader
from graphlab_spark.io.reading.source import EdgeColumns, NodeColumns, Reading, Source
from graphlab_spark.options import Options, option, split_options
from graphlab_spark.run.computation import Computation, OutputOptions, RunResult
from graphlab_spark.run.course import run

BUILD = Computation("build", store.tables_of, format_version=store.FORMAT_VERSION)
# A GraphFrame reads these files for as long as the interpreter lives.
_IN_GRAPHFRAMES: list[RunResult | None] = []


@dataclass(frozen=True, kw_only=True)
class Cleaning(Options):
    """What to make of the edges."""

    directed: bool = option(False, "Keep the direction of edges.")
    exclude_nodes: Any = option(None, "A table of ids whose edges are dropped. Their rows stay.")
    max_degree: int | None = option(
        None, "Drop the edges of nodes that have more than this many.", at_least=1
    )


class Graph:
    """Nodes, edges and perhaps features. The tables are read once, when first needed."""

    def __init__(self, spark: SparkSession, spec: GraphSpec, inputs: dict[str, Input]) -> None:
        self.spark = spark
        self.spec = spec
        self.inputs = inputs
        self._facts: dict[str, Any] | None = None
        self._scratch: RunResult | None = None  # Keeps the files of a graph that was `built`.

    @classmethod
    @for_python
    def from_edges(
        cls,
        edges: Any,
        nodes: Any = None,
        features: Any = None,
        directed: bool = False,
        **options: Any,
    ) -> "Graph":
        """Describe a graph. Each table is a DataFrame, a path, "table:db.name" or a `Source`.

        `edges` may be a list of tables, or a pair (vertices, edges). `options` say how to read and
        clean them, such as src_column, src_type, where, text_column or max_degree.
        """
        cleaning, reading, edge_options, node_options = split_options(
            {**options, "directed": directed}, Cleaning, Reading, EdgeColumns, NodeColumns
        )
        for_edges, for_nodes = reading.settings() | edge_options.settings(), node_options.settings()
        vertices, edges = edges if _is_pair_of_tables(edges) else (None, edges)
        sources = [
            Source.of(one, **for_edges) for one in (edges if _is_list_of_tables(edges) else [edges])
        ]
        if not sources:
            raise InputError("The list of edge tables is empty.")
        spark = session_for(sources[0].data)
        tables = [edge_columns(read(spark, source, "edges")) for source in sources]
        typed = "src_type" in tables[0].columns
        given = {"nodes": nodes, "features": features, "excluded": cleaning.exclude_nodes}
        listed = {
            role: node_columns(read(spark, Source.of(table, **for_nodes), role), typed)
            for role, table in given.items()
            if table is not None
        }
        if vertices is not None:
            paired = read(spark, Source.of(vertices, **for_nodes), "nodes")
            listed["nodes of the pair"] = node_columns(paired, typed)
        for number, table in enumerate(tables, 1):
            if table.nodes is not None:
                implied = SourceTable(
                    "nodes",
                    replace(table.source, node_type=table.source.src_type, where=None),
                    table.nodes,
                )
                listed[f"nodes of edges {number}"] = node_columns(implied, typed)
        scheme = id_scheme(tables, [table for role, table in listed.items() if role != "excluded"])
        weighted, inputs = weigh_all_or_none(tables), {}
        for number, table in enumerate(tables, 1):
            one = inputs[f"edges {number}"] = Input.of(
                table, EdgeEncoder(scheme, table.used, weighted)
            )
            if directed and table.is_symmetric:
                one.frame = mirrored(one.frame)
            elif not (directed or typed) and is_both_ways(table):
                one.frame, one.scan = once_each(one.frame), None
        inputs |= {role: _node_input(table, scheme) for role, table in listed.items()}
        suspects = next(filter(None, map(_suspect_columns, tables)), None)
        return cls(spark, GraphSpec(scheme, directed, cleaning.max_degree, suspects), inputs)

    @classmethod
    def of(cls, given: Any) -> "Graph":
        """A `Graph` as it is; anything else, such as a GraphFrame, as undirected edges."""
        return given if isinstance(given, Graph) else cls.from_edges(given)

    @classmethod
    @for_python
    def from_walks(cls, corpus: Any) -> "Graph":
        """Walks for `embed` to train on: a table with an array column, or a text file of lines."""
        source = Source.of(corpus)
        spark = session_for(source.data)
        table = walk_columns(read(spark, source, "corpus"))
        scheme = IdScheme(arrow_type(table, "walk").value_type, "types" in table.columns)
        return cls(
            spark,
            GraphSpec(scheme, False),
            {"corpus": Input.of(table, WalkEncoder(scheme, table.used))},
        )

    @classmethod
    @for_python
    def load(cls, path: str | os.PathLike[str], spark: SparkSession | None = None) -> "Graph":
        """Open what `save` or the build command wrote."""
        spark, path = spark or session_for(None), os.fspath(path)
        with explained(f"Opening the saved graph {Source(path).describe()}", InputError):
            finish_interrupted_swap(spark, path)
            return cls._stored(spark, open_path(spark, path)[1], _store_manifest(spark, path))

    @classmethod
    def _stored(cls, spark: SparkSession, path: str, manifest: manifests.Manifest) -> "Graph":
        facts, described = manifest["graph"], {"source": Source(path).describe()}
        form = manifest.get("features", {}).get("form")
        tables = {"nodes": "vertices", "arcs": "arcs"} | ({"features": "features"} if form else {})
        frames = {
            role: strict_reader(spark).parquet(literal(f"{path}/{name}"))
            for role, name in tables.items()
        }
        columns = frames["nodes"].schema
        scheme = IdScheme(to_arrow_type(columns["id"].dataType), "type" in columns.names)
        encoders = {
            "nodes": NodeEncoder(scheme),
            "arcs": ArcEncoder(scheme, {}, facts["weighted"]),
            "features": FeatureEncoder(scheme, form=form),
        }
        inputs = {
            role: Input(frame, encoders[role], f"The saved {role}", dict(described), path)
            for role, frame in frames.items()
        }
        # Before 0.4, a manifest listed no files, so only these counts show that one is missing.
        inputs["nodes"].saved_count = "nodes", facts["nodes"]
        inputs["arcs"].saved_count = "arcs", facts["edges"] * (1 if facts["directed"] else 2)
        if form:
            inputs["features"].facts["columns"] = manifest["inputs"]["features"]["columns"]
            inputs["features"].saved_count = "feature rows", manifest["inputs"]["features"]["rows"]
        return cls(spark, GraphSpec(scheme, facts["directed"], stored=facts), inputs)

    @for_python
    def with_features(self, features: Any) -> "Graph":
        """The same graph with other features, such as the output of `embed`."""
        table = feature_columns(self.node_table(features, "features"))
        encoder = FeatureEncoder(self.spec.scheme, adds_nodes=not self.spec.stored, form=table.form)
        graph = Graph(self.spark, self.spec, self.inputs | {"features": Input.of(table, encoder)})
        graph._scratch = self._scratch
        return graph

    @for_python
    def built(self, execution: Execution | None = None) -> "Graph":
        """The same graph, built now and kept in the work directory, so that jobs only load it."""
        if self.spec.stored:
            return self
        finished = self.run(BUILD, execution, OutputOptions())
        folder = finished.destination.kept
        assert folder is not None
        graph = Graph._stored(self.spark, folder.path, finished.manifest)
        graph.inputs["arcs"].facts |= {"built_from": finished.manifest["inputs"]}
        graph._scratch = finished
        return graph

    @for_python
    def to_graphframe(
        self, result: DataFrame | None = None, execution: Execution | None = None
    ) -> Any:
        """The clean graph as a GraphFrame, with the columns of a result on its vertices."""
        graph = self.built(execution)
        _IN_GRAPHFRAMES.append(graph._scratch)
        vertices, facts = graph.inputs["nodes"].frame, graph.spec.stored or {}
        with explained("Reading the saved graph", InputError):
            edges = strict_reader(self.spark).parquet(literal(f"{graph.inputs['arcs'].path}/edges"))
            store.require_count("nodes", facts["nodes"], vertices.count())
            store.require_count("edges", facts["edges"], edges.count())
        return make_graphframe(vertices, edges, result, self.spec.directed)

    @for_python
    def save(
        self,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        execution: Execution | None = None,
    ) -> dict[str, Any]:
        """Build the graph and keep it as Parquet for later jobs. Returns its manifest."""
        output = OutputOptions(out=os.fspath(path), overwrite=overwrite)
        return self.run(BUILD, execution, output).manifest

    def run(
        self,
        computation: Computation,
        execution: Execution | None,
        output: OutputOptions,
        keeps_current: bool = False,
    ) -> RunResult:
        if "corpus" in self.inputs and (command := computation.command) != "embed":
            raise InputError(f"A corpus of walks can only be embedded. Give {command} edges.")
        inputs, execution = self.inputs | computation.inputs, execution or Execution()
        result = run(self.spark, self.spec, inputs, computation, execution, output, keeps_current)
        self._facts = result.manifest["graph"]
        return result

    def __repr__(self) -> str:
        return "Graph(" + "; ".join(f"{name}: {text}" for name, text in self._summary()) + ")"

    def _repr_html_(self) -> str:
        rows = (
            f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>"
            for name, text in self._summary()
        )
        return f"<table><caption>Graph</caption>{''.join(rows)}</table>"

    def _summary(self) -> list[tuple[str, str]]:
        """What is known without running a job."""
        spec, facts = self.spec, self.spec.stored or self._facts
        size = (
            f"{facts['nodes']:,} nodes, {facts['edges']:,} edges"
            if facts
            else "known after the first job"
        )
        kind = "directed" if spec.directed else "undirected"
        ids = str(spec.scheme.id_type) + ", with node types" * spec.scheme.typed
        sources = [(name, one.facts["source"]) for name, one in self.inputs.items()]
        return [("size", size), ("kind", kind), ("ids", ids), *sources]

    def node_table(self, given: Any, role: str) -> SourceTable:
        """Open a table that says something about this graph's nodes."""
        table = read(self.spark, Source.of(given), role)
        return node_columns(table, self.spec.scheme.typed)


def _is_list_of_tables(edges: Any) -> bool:
    return type(edges) is list and not (edges and type(edges[0]) in (tuple, list))


def _is_pair_of_tables(edges: Any) -> bool:
    """Not a tuple of two edges, such as ((1, 2), (2, 3))."""
    return (
        type(edges) is tuple
        and len(edges) == 2
        and not (
            type(edges[1]) in (tuple, list)
            and edges[1]
            and isinstance(edges[1][0], str | bytes | Number)
        )
    )


def _node_input(table: SourceTable, scheme: IdScheme) -> Input:
    if table.role != "features":
        return Input.of(table, NodeEncoder(scheme, table.used, adds_nodes=table.role == "nodes"))
    feature_columns(table)
    return Input.of(table, FeatureEncoder(scheme, adds_nodes=True, form=table.form))


def _suspect_columns(edges: SourceTable) -> tuple[str, str] | None:
    """The names of the two ends, if they suggest two kinds of node, such as user and item."""
    ends = edges.used["src"], edges.used["dst"]
    declared = edges.source.same_type or "src_type" in edges.columns
    return None if declared or names.name_one_thing(*ends) else ends


def _store_manifest(spark: SparkSession, path: str) -> dict[str, Any]:
    shown, manifest = Source(path).describe(), manifests.in_directory(*open_path(spark, path)) or {}
    if manifest.get("command") != "build":
        raise InputError(f"{shown} is not a saved graph. Make one with `build`, or give --edges.")
    if manifest["format_version"] > store.FORMAT_VERSION:
        raise InputError(
            f"{shown} has format version {manifest['format_version']}, and this release reads "
            f"up to {store.FORMAT_VERSION}. Upgrade graphlab-spark."
        )
    if damage := contents.damaged_files(*open_path(spark, path), manifest):
        raise InputError(f"The saved graph {shown} is damaged: {damage}. Build it again.")
    return manifest
