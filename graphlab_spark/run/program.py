"""All that a task needs to know to make a graph of its chunks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from graphlab_spark.engine import Blocks, Engine, Output, Size
from graphlab_spark.errors import InputError
from graphlab_spark.graph import store
from graphlab_spark.graph.blocks import BlockGraph, Chunks, FeatureChunks
from graphlab_spark.graph.building import Recipe, build
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.ingest.corpus import from_walks
from graphlab_spark.ingest.encoders import Encoder
from graphlab_spark.ingest.features import FeatureEncoder
from graphlab_spark.ingest.statistics import InputStats


@dataclass(frozen=True)
class GraphSpec:
    scheme: IdScheme
    directed: bool
    max_degree: int | None = None
    suspect_columns: tuple[str, str] | None = None
    stored: dict[str, Any] | None = None  # the facts of a saved graph

    def size(self, all_stats: dict[str, InputStats]) -> Size:
        """An estimate from what was read. Refuses inputs that make no graph."""
        if self.stored:
            store.require_whole(self.stored, all_stats)
        listed = [
            name for name in all_stats if name.startswith(("edges", "nodes", "features", "corpus"))
        ]
        edges = InputStats.merged(
            [t for name, t in all_stats.items() if name.startswith(("edges", "arcs", "corpus"))]
        )
        if not edges.rows:
            raise InputError("The graph's table has no rows. Check its path, and any --where.")
        features = all_stats.get("features", InputStats())
        return Size(
            nodes=InputStats.merged([all_stats[name] for name in listed]).distinct_keys(),
            arcs=edges.rows * (1 if self.directed or self.stored or "corpus" in all_stats else 2),
            weighted=self.stored["weighted"] if self.stored else "weight" in edges.largest,
            directed=self.directed,
            input_bytes=sum(t.bytes for name, t in all_stats.items() if name != "features"),
            classes=max(
                len(all_stats.get("labels", InputStats()).classes),
                all_stats.get("priors", InputStats()).width,
            ),
            feature_columns=features.width,
            feature_bytes=features.bytes,
            largest_degree=self._largest_degree(edges, "corpus" in all_stats),
        )

    def _largest_degree(self, edges: InputStats, is_corpus: bool) -> int:
        if self.stored:
            return max((hub["degree"] for hub in self.stored["hubs"]), default=0)
        return edges.most_repeats() * (2 if is_corpus else 1)  # A step has two neighbours.


@dataclass(frozen=True)
class Program:
    """A job as a runner sees it: make the graph, then work on it. It may be sent to a task."""

    spec: GraphSpec
    work: Callable[..., Output | dict[str, Output]]
    work_inputs: list[str]
    encoders: dict[str, Encoder]
    all_stats: dict[str, InputStats]
    label_in_features: int | None = None  # its place among numeric feature columns

    def __call__(self, engine: Engine, **parts: Blocks[list[pa.Table]]) -> dict[str, Output]:
        tables = {
            name: Chunks(
                self.encoders[name].schema,
                dealt,
                self.all_stats[name].left_out,
                self.all_stats[name].width,
            )
            for name, dealt in parts.items()
        }
        graph = self._structure(engine, tables)
        for name, chunks in parts.items():
            if name.startswith(("edges", "arcs", "nodes", "corpus")):
                engine.forget(chunks)
        engine.journal.record(graph=graph.facts)
        if isinstance(encoder := self.encoders.get("features"), FeatureEncoder):
            engine.journal.extend("features", form=encoder.form, width=tables["features"].width)
            graph = replace(
                graph,
                features=FeatureChunks(tables["features"], encoder.form, self.label_in_features),
            )
        outputs = self.work(graph, **{name: tables[name] for name in self.work_inputs})
        return outputs if isinstance(outputs, dict) else {"": outputs}

    def _structure(self, engine: Engine, tables: dict[str, Chunks]) -> BlockGraph:
        plan = self.spec
        size = replace(plan.size(self.all_stats), blocks=engine.blocks)
        hub_limit = size.hub_limit if size.has_hubs else None
        if plan.stored:
            return store.restore(engine, plan.scheme, plan.stored, tables, hub_limit)
        if "corpus" in tables:
            return from_walks(
                engine, plan.scheme, tables["corpus"], self.all_stats["corpus"], hub_limit
            )
        names = [name for name in tables if name.startswith("edges")]
        heaviest = max(self.all_stats[name].largest.get("weight", 0) for name in names) or 1.0
        recipe = Recipe(
            plan.scheme, plan.directed, heaviest, plan.max_degree, plan.suspect_columns, hub_limit
        )
        return build(engine, recipe, [tables[name] for name in names], tables)
