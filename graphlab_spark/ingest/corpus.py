"""Encodes a corpus of ready-made walks, and builds a graph from its steps."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.engine import Engine
from graphlab_spark.errors import InputError
from graphlab_spark.graph import ids
from graphlab_spark.graph.assembly import Entries, assemble, hubs_among
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.graph.numbering import number_nodes
from graphlab_spark.ingest.encoders import Columns, Encoder, with_large_strings
from graphlab_spark.ingest.statistics import InputStats
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import mix_all, starts

_STEPS_PER_NODE = 10  # distinct ones, kept as edges for a trainer to start from


@dataclass(frozen=True)
class WalkEncoder(Encoder):
    """A row for each step: its node, and whether a walk starts there."""

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([("key", self.scheme.key_type), ("starts", pa.bool_())])

    def prepare(self, columns: Columns, stats: InputStats) -> pa.Table:
        lengths = pc.list_value_length(columns["walk"]).fill_null(0).to_numpy()
        flat = {name: with_large_strings(column.flatten()) for name, column in columns.items()}
        if len(flat.get("types", flat["walk"])) != len(flat["walk"]):
            raise InputError("The corpus must have as many `types` as ids in each `walk`.")
        is_first, firsts = np.zeros(lengths.sum(), bool), starts(lengths)[:-1][lengths > 0]
        is_first[firsts] = True
        keys = self.keys(flat, "walk", "types", stats)
        if len(keys) and stats.is_clean:
            # The rows' own hashes would not tell two corpora with the same words apart.
            places = np.arange(len(keys)) - np.repeat(firsts, lengths[lengths > 0])
            steps = mix_all(ids.hashes(keys) + places.view(np.uint64))
            stats.fingerprint += int(mix_all(np.add.reduceat(steps, firsts)).sum())
        return pa.table([keys, is_first], schema=self.schema)


def from_walks(
    engine: Engine,
    scheme: IdScheme,
    corpus: Chunks,
    stats: InputStats,
    hub_limit: int | None = None,
) -> BlockGraph:
    with engine.journal.stage("build"):
        # The chunks are read before any exchange, since a resumed run may deal them otherwise.
        offsets = engine.map(_offsets, corpus.tables)
        nodes = number_nodes(engine, scheme.key_type, None, [corpus], roles=False)
        walks = engine.map(_walks, nodes.places, nodes.positions, offsets)
        steps = InputStats.merged(engine.collect(engine.map(_step_stats, walks))).distinct_keys()
        if not steps:
            raise InputError(
                "No walk of the corpus has two different nodes. Check its column or --format."
            )
        share = min(_STEPS_PER_NODE * stats.distinct_keys() / steps, 1)
        keys = nodes.keys
        arcs = engine.map(_some_steps, walks, share)
        links = assemble(engine, arcs, nodes.bounds, hubs_among(engine, arcs, False, hub_limit))
        del nodes, arcs
        count, arc_count = engine.total(engine.map(_size, links.rows)).tolist()
    facts = {
        "nodes": count,
        "edges": arc_count // 2,
        "directed": False,
        "weighted": False,
        "tokens": stats.rows,
    }
    return BlockGraph(engine, scheme, keys, links, facts, walks=walks)


def _offsets(parts: list[pa.Table]) -> Array:
    """Where each walk starts, and the end."""
    return np.flatnonzero(np.concatenate([part["starts"].to_numpy() for part in parts] + [[True]]))


def _walks(places: Array, positions: Array, offsets: Array) -> tuple[Array, Array]:
    return positions[places], offsets


def _steps(walks: tuple[Array, Array]) -> Array:
    """The pairs of different nodes that follow each other, with the earlier in node order first."""
    tokens, offsets = walks
    before, after = tokens[:-1], tokens[1:]
    keep = before != after
    keep[offsets[1:-1] - 1] = False
    return Entries.of(np.minimum(before, after), np.maximum(before, after)).pairs[keep]


def _step_stats(walks: tuple[Array, Array]) -> InputStats:
    stats = InputStats()
    stats.see_keys(mix_all(_steps(walks)))
    return stats


def _some_steps(walks: tuple[Array, Array], share: float) -> Entries:
    """A share of the distinct steps, in both directions."""
    pairs = _steps(walks)
    kept = Entries(pc.unique(pairs[mix_all(pairs) >> np.uint64(11) < share * 2**53]).to_numpy())
    return Entries.concatenate([kept, Entries.of(kept.columns, kept.rows)])


def _size(csr: Csr) -> Array:
    return np.array([len(csr), csr.counts().sum()])
