"""A built graph as Parquet tables.

`vertices` and `edges` are ordinary tables in the user's ids. `arcs` holds the same edges as arrays
of positions in node order, so that loading needs no join and no cleaning. It does not depend on
the number of blocks.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.engine import Engine, LazyPieces, Output, in_pieces
from graphlab_spark.errors import InputError
from graphlab_spark.graph.assembly import Entries, assemble, entries_of, hubs_among
from graphlab_spark.graph.blocks import BlockGraph, Chunks, whole
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.matrix import NO_WEIGHTS, Csr
from graphlab_spark.graph.numbering import number_nodes
from graphlab_spark.kernels import Array

FORMAT_VERSION = 1
ARCS = pa.schema([(name, pa.binary()) for name in ("rows", "counts", "columns", "weights")])
_ARCS_PER_ROW = 1 << 14


def tables_of(graph: BlockGraph) -> dict[str, Output]:
    engine, scheme, links = graph.engine, graph.scheme, graph.links
    unit = graph.facts["mean_weight"] if graph.facts["weighted"] else None
    vertices, edges = pa.schema(scheme.fields), _EdgeTable(scheme, graph.directed, unit)
    rows = links.rows, links.columns, links.bounds, engine.numbers()
    positions = links.at_rows(graph.positions()), links.columns
    named = engine.map(edges.pieces, *links.with_ends(graph.keys, graph.keys), *positions)
    tables = {
        "vertices": Output(vertices, engine.map(_vertices, graph.keys, scheme, vertices)),
        "edges": Output(edges.schema, named),
        "arcs": Output(ARCS, engine.map(_arcs, *rows)),
    }
    if graph.features:
        chunks = graph.features.chunks
        schema = pa.schema([*scheme.fields, *chunks.schema.remove(0)])
        tables["features"] = Output(schema, engine.map(_features, chunks.tables, scheme, schema))
    return tables


def restore(
    engine: Engine,
    scheme: IdScheme,
    facts: dict[str, Any],
    tables: dict[str, Chunks],
    hub_limit: int | None,
) -> BlockGraph:
    with engine.journal.stage("load"):
        nodes = number_nodes(engine, scheme.key_type, None, [tables["nodes"]], roles=False)
        entries = engine.map(
            _entries, tables["arcs"].tables, tables["arcs"].schema, facts["weighted"]
        )
        hubs = hubs_among(engine, entries, facts["directed"], hub_limit)
        keys, links = nodes.keys, assemble(engine, entries, nodes.bounds, hubs)
        del nodes, entries
        found = engine.total(engine.map(len, keys))
    require_count("nodes", facts["nodes"], found)
    return BlockGraph(engine, scheme, keys, links, facts)


def require_count(what: str, expected: int, found: int) -> None:
    if found != expected:
        raise InputError(
            f"The saved graph is damaged: its manifest counts {expected:,} {what}, but its files "
            f"hold {found:,}. Build it again."
        )


def _entries(chunks: list[pa.Table], schema: pa.Schema, weighted: bool) -> Entries:
    table = whole(chunks, schema)
    weights = table["weight"].to_numpy().astype(np.float64) if weighted else None
    return Entries(np.require(table["pair"].to_numpy().view(np.uint64), requirements="W"), weights)


def _vertices(keys: pa.Array, scheme: IdScheme, schema: pa.Schema) -> list[pa.Table]:
    spans = in_pieces(len(keys), keys.nbytes / max(len(keys), 1))
    return [pa.table(scheme.columns(keys[span]), schema=schema) for span in spans]


def _features(chunks: list[pa.Table], scheme: IdScheme, schema: pa.Schema) -> list[pa.Table]:
    return [
        pa.table([*scheme.columns(one["key"].combine_chunks()), *one.columns[1:]], schema=schema)
        for one in chunks
    ]


@dataclass(frozen=True)
class _EdgeTable:
    """Makes the `edges` table."""

    scheme: IdScheme
    directed: bool
    unit: float | None  # the user's mean weight, if there are weights

    @property
    def schema(self) -> pa.Schema:
        ends = [
            field.with_name(end if field.name == "id" else f"{end}_type")
            for end in ("src", "dst")
            for field in self.scheme.fields
        ]
        return pa.schema(ends + [pa.field("weight", pa.float64())] * bool(self.unit))

    def pieces(
        self, csr: Csr, keys: pa.Array, pulled: pa.Array, positions: Array, columns: Array
    ) -> LazyPieces:
        rows, targets, weights = csr.entry_rows(), csr.indices, csr.weights
        if not self.directed:
            once = positions[rows] < columns[targets]
            rows, targets = rows[once], targets[once]
            weights = weights[once] if self.unit else weights
        spans = in_pieces(len(rows), 2 * keys.nbytes / max(len(keys), 1) + 8)
        ends = (self.scheme.columns(keys), rows), (self.scheme.columns(pulled), targets)
        return LazyPieces(self._piece, (ends, weights), spans)

    def _piece(self, ends: Any, weights: Array, span: slice) -> pa.Table:
        columns = [column.take(rows[span]) for names, rows in ends for column in names]
        if self.unit:
            # In the user's unit again, to the seven digits that float32 kept.
            values = weights[span].astype(np.float64) * self.unit
            digit = 10.0 ** np.minimum(6 - np.floor(np.log10(values)), 300)
            columns.append(np.round(values * digit) / digit)
        return pa.table(columns, schema=self.schema)


def _arcs(csr: Csr, columns: Array, bounds: Array, block: int) -> list[pa.Table]:
    entries = entries_of(csr, columns, bounds, block)
    weights = NO_WEIGHTS if entries.weights is None else entries.weights.astype(np.float32)
    rows = []
    for start in range(0, len(entries.pairs), _ARCS_PER_ROW):
        span = slice(start, start + _ARCS_PER_ROW)
        firsts = np.flatnonzero(np.diff(entries.rows[span].astype(np.int64), prepend=-1))
        counts = np.diff(firsts, append=len(entries.rows[span])).astype("<u4")
        arrays = (entries.rows[span][firsts], counts, entries.columns[span], weights[span])
        rows.append({name: a.tobytes() for name, a in zip(ARCS.names, arrays, strict=True)})
    spans = in_pieces(len(rows), 8 * _ARCS_PER_ROW)
    return [pa.Table.from_pylist(rows[span], ARCS) for span in spans]
