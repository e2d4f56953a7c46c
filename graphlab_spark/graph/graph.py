"""The `Graph` that users hold."""

import json
import os
from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import to_arrow_type

from graphlab_spark.engine.plan import Execution
from graphlab_spark.errors import InputError
from graphlab_spark.files import files_of
from graphlab_spark.graph import store
from graphlab_spark.graph.blueprint import Blueprint
from graphlab_spark.graph.feature_packing import FeaturePacker
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.inputs import Feed, arrow_type, id_scheme, weigh_all_or_none
from graphlab_spark.graph.packing import EdgePacker, NodePacker
from graphlab_spark.graph.running import Delivery, Finished, Job, run
from graphlab_spark.graph.walk_graph import WalkPacker
from graphlab_spark.io import names
from graphlab_spark.io.columns import Input, edge_columns, node_columns, walk_columns
from graphlab_spark.io.feature_columns import feature_columns
from graphlab_spark.io.publishing import MANIFEST
from graphlab_spark.io.reading import read, session_for
from graphlab_spark.io.source import EdgeColumns, NodeColumns, Reading, Source
from graphlab_spark.options import Options, option, split_options

BUILD = Job("build", store.tables_of, format_version=store.FORMAT_VERSION)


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

    def __init__(self, spark: SparkSession, blueprint: Blueprint, feeds: dict[str, Feed]) -> None:
        self.spark = spark
        self.blueprint = blueprint
        self.feeds = feeds

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        nodes: Any = None,
        features: Any = None,
        directed: bool = False,
        **options: Any,
    ) -> "Graph":
        """Describe a graph. Each table is a DataFrame, a path, "table:db.name" or a `Source`.

        `edges` may be a list of tables. `options` say how to read and clean them, such as
        src_column, src_type, where, text_column or max_degree.
        """
        cleaning, reading, edge_options, node_options = split_options(
            {**options, "directed": directed}, Cleaning, Reading, EdgeColumns, NodeColumns
        )
        for_edges, for_nodes = reading.settings() | edge_options.settings(), node_options.settings()
        sources = [
            Source.of(one, **for_edges) for one in (edges if type(edges) is list else [edges])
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
        scheme = id_scheme(tables, [table for role, table in listed.items() if role != "excluded"])
        weighted = weigh_all_or_none(tables)
        feeds = {
            f"edges {number}": Feed.of(table, EdgePacker(scheme, table.used, weighted))
            for number, table in enumerate(tables, 1)
        }
        feeds |= {role: _node_feed(table, scheme) for role, table in listed.items()}
        suspects = next(filter(None, map(_suspect_columns, tables)), None)
        return cls(spark, Blueprint(scheme, directed, cleaning.max_degree, suspects), feeds)

    @classmethod
    def from_walks(cls, corpus: Any) -> "Graph":
        """Walks for `embed` to train on: a table with an array column, or a text file of lines."""
        source = Source.of(corpus)
        spark = session_for(source.data)
        table = walk_columns(read(spark, source, "corpus"))
        scheme = IdScheme(arrow_type(table, "walk").value_type, "types" in table.columns)
        return cls(
            spark,
            Blueprint(scheme, False),
            {"corpus": Feed.of(table, WalkPacker(scheme, table.used))},
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], spark: SparkSession | None = None) -> "Graph":
        """Open what `save` or the build command wrote."""
        spark, path = spark or session_for(None), os.fspath(path)
        manifest = _store_manifest(spark, path)
        facts = manifest["graph"]

        def feed(name: str, packer: Any) -> Feed:
            frame = spark.read.parquet(f"{path}/{name}")
            return Feed(
                frame, packer, f"The saved {name}", {"source": Source(path).describe()}, path
            )

        nodes = feed("vertices", None)
        columns = nodes.frame.schema
        scheme = IdScheme(to_arrow_type(columns["id"].dataType), "type" in columns.names)
        nodes.packer = NodePacker(scheme)
        feeds = {
            "nodes": nodes,
            "arcs": feed("arcs", store.ArcPacker(scheme, {}, facts["weighted"])),
        }
        if form := manifest.get("features", {}).get("form"):
            feeds["features"] = feed("features", FeaturePacker(scheme, form=form))
            feeds["features"].facts |= manifest["features"]
        return cls(spark, Blueprint(scheme, facts["directed"], stored=facts), feeds)

    def save(
        self,
        path: str | os.PathLike[str],
        overwrite: bool = False,
        execution: Execution | None = None,
    ) -> dict[str, Any]:
        """Build the graph and keep it as Parquet for later jobs. Returns its manifest."""
        delivery = Delivery(out=os.fspath(path), overwrite=overwrite)
        return self.run(BUILD, execution, delivery).manifest

    def run(self, job: Job, execution: Execution | None, delivery: Delivery) -> Finished:
        if "corpus" in self.feeds and job.command != "embed":
            raise InputError(f"A corpus of walks can only be embedded. Give {job.command} edges.")
        return run(self.spark, self.blueprint, self.feeds, job, execution, delivery)

    def node_table(self, given: Any, role: str) -> Input:
        """Open a table that says something about this graph's nodes."""
        table = read(self.spark, Source.of(given), role)
        return node_columns(table, self.blueprint.scheme.typed)


def _node_feed(table: Input, scheme: IdScheme) -> Feed:
    if table.role != "features":
        return Feed.of(table, NodePacker(scheme, table.used, adds_nodes=table.role == "nodes"))
    feature_columns(table)
    return Feed.of(table, FeaturePacker(scheme, adds_nodes=True, form=table.form))


def _suspect_columns(edges: Input) -> tuple[str, str] | None:
    ends = edges.used["src"], edges.used["dst"]
    declared = edges.source.same_type or "src_type" in edges.columns
    return None if declared or names.name_one_thing(*ends) else ends


def _store_manifest(spark: SparkSession, path: str) -> dict[str, Any]:
    files, shown = files_of(spark), Source(path).describe()
    found = files.exists(f"{path}/{MANIFEST}")
    manifest = json.loads(files.read(f"{path}/{MANIFEST}")) if found else {}
    if manifest.get("command") != "build":
        raise InputError(f"{shown} is not a saved graph. Make one with `build`, or give --edges.")
    if manifest["format_version"] > store.FORMAT_VERSION:
        raise InputError(
            f"{shown} has format version {manifest['format_version']}, and this release reads "
            f"up to {store.FORMAT_VERSION}. Upgrade graphlab-spark."
        )
    return manifest
