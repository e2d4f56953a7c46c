"""The part of a run that the engine carries out: build the graph, and compute on it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from graphlab_spark.engine import Blocks, Engine, Output
from graphlab_spark.graph import store
from graphlab_spark.graph.blocks import BlockGraph, Chunks, FeatureChunks
from graphlab_spark.graph.building import build
from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.ingest.corpus import from_walks
from graphlab_spark.ingest.encoders import Encoder
from graphlab_spark.ingest.features import FeatureEncoder
from graphlab_spark.ingest.sizing import graph_size
from graphlab_spark.ingest.statistics import InputStats

# Called with the graph and, by name, the chunks of the other inputs, such as `labels`.
Work = Callable[..., Output | dict[str, Output]]

_STRUCTURE = ("edges", "arcs", "nodes", "corpus", "excluded")


class InputSummary(NamedTuple):
    """What a worker needs to know of an input that has been read."""

    encoder: Encoder
    stats: InputStats
    ignored_column: int | None = None  # of numeric features, where one repeats the labels


def build_and_compute(
    spec: GraphSpec,
    work: Work,
    inputs: dict[str, InputSummary],
    engine: Engine,
    **parts: Blocks[list[pa.Table]],
) -> dict[str, Output]:
    """Returns the output tables by the name of their directory, which is "" for a single one."""
    tables = {
        name: Chunks(one.encoder.schema, parts[name], one.stats.left_out, one.stats.width)
        for name, one in inputs.items()
    }
    graph = _build(engine, spec, tables, {name: one.stats for name, one in inputs.items()})
    engine.journal.record(graph=graph.facts)
    for name in inputs:
        if name.startswith(_STRUCTURE):
            engine.forget(tables.pop(name).tables)
    if chunks := tables.pop("features", None):
        encoder, _, ignored_column = inputs["features"]
        assert isinstance(encoder, FeatureEncoder)
        engine.journal.extend("features", form=encoder.form, width=chunks.width)
        graph = replace(graph, features=FeatureChunks(chunks, encoder.form, ignored_column))
    outputs = work(graph, **tables)
    return outputs if isinstance(outputs, dict) else {"": outputs}


def _build(
    engine: Engine, spec: GraphSpec, tables: dict[str, Chunks], stats: dict[str, InputStats]
) -> BlockGraph:
    size = replace(graph_size(spec, stats), blocks=engine.blocks)
    hub_limit = size.hub_limit if size.has_hubs else None
    if spec.stored:
        return store.restore(engine, spec.scheme, spec.stored, tables, hub_limit)
    if "corpus" in tables:
        return from_walks(engine, spec.scheme, tables["corpus"], stats["corpus"], hub_limit)
    heaviest = max(one.largest.get("weight", 0) for one in stats.values()) or 1.0
    return build(engine, spec, tables, heaviest, hub_limit)
