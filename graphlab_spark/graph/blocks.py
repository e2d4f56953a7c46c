"""The graph as methods see it, and how the rows of other tables find their nodes in it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.engine import Blocks, Engine, Journal, Size
from graphlab_spark.errors import EXAMPLES, InputError, examples
from graphlab_spark.graph import ids
from graphlab_spark.graph.assembly import both_ways, rows_by_owner
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.matrix import Matrix
from graphlab_spark.kernels import Array


@dataclass(frozen=True)
class BlockGraph:
    """A graph that is cut into blocks of nodes."""

    engine: Engine
    scheme: IdScheme
    keys: Blocks[pa.Array]  # in node order
    links: Matrix  # Row a holds the nodes that a points to. Weights have a mean of 1.
    facts: dict[str, Any]  # The "graph" part of the manifest.
    features: "FeatureChunks | None" = None
    # In a graph made of a corpus: the positions of all steps, and where each walk starts.
    walks: Blocks[tuple[Array, Array]] | None = None

    @property
    def node_count(self) -> int:
        return self.facts["nodes"]

    @property
    def arc_count(self) -> int:
        return self.facts["edges"] * (1 if self.directed else 2)

    @property
    def directed(self) -> bool:
        return self.facts["directed"]

    @property
    def size(self) -> Size:
        """The size as the planner sees it, so that a run and its plan make the same choices."""
        return Size(
            self.node_count,
            self.arc_count,
            self.facts["weighted"],
            self.directed,
            blocks=self.engine.blocks,
            budget=self.engine.memory,
            largest_degree=self.arc_count if len(self.links.hubs) else 0,
        )

    def undirected(self) -> "BlockGraph":
        """The graph without its arrows. The weights of two opposite edges add up."""
        if not self.directed:
            return self
        facts = self.facts | {"directed": False}
        return replace(self, links=both_ways(self.links, 1, 1), facts=facts)

    def positions(self) -> Blocks[Array]:
        """Each node's place in node order, which no number of blocks changes."""
        return self.engine.map(_positions, self.links.bounds, self.engine.numbers())

    def keys_at(self, positions: Blocks[Array]) -> Blocks[pa.Array]:
        """The keys of any nodes, given as ascending positions."""
        engine = self.engine
        asked = engine.exchange(rows_by_owner, positions, self.links.bounds)
        return engine.map(pa.concat_arrays, engine.exchange(_answer, self.keys, asked))

    def refuse_rows(self, rows: Blocks[Array], message: str) -> None:
        """Raise `message`, with {count} and {examples} filled in, if any block names a row."""
        found = self.engine.collect(self.engine.map(_name_rows, rows, self.keys))
        if count := sum(count for count, _ in found):
            shown = examples(name for _, names in found for name in names)
            raise InputError(message.format(count=f"{count:,}", examples=shown))

    def match(self, chunks: "Chunks", name: str) -> Blocks[pa.Table]:
        """The rows of a table that name a node. The others are left out, with a warning."""
        return self.align(chunks, name, warn=True)[0]

    def align(
        self, chunks: "Chunks", name: str, warn: bool = False
    ) -> tuple[Blocks[pa.Table], Blocks[pa.Table]]:
        """The rows that name a node, and the others. A table that names no node is refused."""
        engine = self.engine
        table, unmatched = send_to_nodes(engine, self.keys, chunks)
        engine.collect_later(
            engine.map(_count_matches, table, unmatched, self.keys),
            lambda counts: _report_matches(
                engine.journal, [*counts, (0, *chunks.left_out, [])], name, warn
            ),
        )
        return table, unmatched


@dataclass(frozen=True)
class Chunks:
    """A table as it was read: any block may hold any of its rows."""

    schema: pa.Schema
    tables: Blocks[list[pa.Table]]
    # Rows whose ids cannot be in the graph: their count, and examples.
    left_out: tuple[int, list[str]] = (0, [])
    width: int = 0  # of `values`, if the table has them


@dataclass(frozen=True)
class FeatureChunks:
    """The table of features as it was read, and the form that they have."""

    chunks: Chunks
    form: str  # "dense", "columns", "sparse" or "text"
    ignored_column: int | None = None


def whole(tables: list[pa.Table], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables(tables) if tables else schema.empty_table()


def send_to_nodes(
    engine: Engine, keys: Blocks[pa.Array], chunks: Chunks
) -> tuple[Blocks[pa.Table], Blocks[pa.Table]]:
    """Send the rows of a node table to their nodes' blocks.

    There the column `row` replaces `key`, and orders the table. Also returns the unmatched rows.
    """
    inbox = engine.exchange(_to_owners, chunks.tables, chunks.schema, engine.blocks)
    table, unmatched = engine.split(engine.map(_find_rows, inbox, keys), 2)
    return table, unmatched


def _name_rows(rows: Array, keys: pa.Array) -> tuple[int, list[str]]:
    return len(rows), ids.shown(keys.take(rows[:EXAMPLES]))


def _positions(bounds: Array, block: int) -> Array:
    return np.arange(bounds[block], bounds[block + 1])


def _answer(keys: pa.Array, asked: list[Array]) -> list[pa.Array]:
    return [keys.take(rows) for rows in asked]


def _to_owners(tables: list[pa.Table], schema: pa.Schema, blocks: int) -> list[pa.Table]:
    table = whole(tables, schema)
    if blocks == 1:
        return [table]
    return [table.take(rows) for rows in ids.by_owner(table["key"].combine_chunks(), blocks)]


def _find_rows(inbox: list[pa.Table], nodes: pa.Array) -> tuple[pa.Table, pa.Table]:
    table = pa.concat_tables(inbox)
    keys = table["key"].combine_chunks()
    rows = ids.locate(nodes, keys)
    order = np.argsort(rows, kind="stable")[np.count_nonzero(rows < 0) :]
    found = table.drop_columns("key").append_column("row", pa.array(rows)).take(order)
    return found, table.filter(rows < 0)


def _count_matches(
    table: pa.Table, unmatched: pa.Table, nodes: pa.Array
) -> tuple[int, int, list[str], list[str]]:
    theirs, ours = unmatched["key"][:EXAMPLES], nodes[:EXAMPLES]
    return len(table), len(unmatched), ids.shown(theirs), ids.shown(ours)


def _report_matches(journal: Journal, counts: list[Any], name: str, warn: bool) -> None:
    matched, missed = sum(c[0] for c in counts), sum(c[1] for c in counts)
    theirs = examples(key for count in counts for key in count[2])
    ours = examples(key for count in counts for key in count[3])
    journal.extend(name, matched=matched, not_in_graph=missed)
    if not matched + missed:
        raise InputError(f"The table given as --{name} has no rows.")
    if not matched:
        raise InputError(
            f"None of the {missed:,} ids in --{name} is in the graph. That table has ids "
            f"such as {theirs}; the graph has {ours}. Check that both name nodes the same way."
        )
    if missed and warn:
        journal.warn(
            f"Left out {missed:,} row(s) of the {name} whose ids are not in the graph, "
            f"such as {theirs}."
        )
