"""A graph that comes as walks: a saved corpus, ours or anyone's."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.engine import Array, Engine
from graphlab_spark.errors import InputError
from graphlab_spark.graph.arrays import mix_all, starts
from graphlab_spark.graph.assembly import Entries, assemble
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.graph.numbering import number_nodes
from graphlab_spark.graph.packing import Columns, Packer
from graphlab_spark.graph.tally import Tally

_STEPS_PER_NODE = 10  # kept as edges, for a sharded trainer to start from


@dataclass(frozen=True)
class WalkPacker(Packer):
    """A row for each step: its node, and whether a walk starts there."""

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([("key", self.scheme.key_type), ("starts", pa.bool_())])

    def prepare(self, columns: Columns, tally: Tally) -> pa.Table:
        lengths = pc.list_value_length(columns["walk"]).fill_null(0).to_numpy()
        flat = {name: column.flatten() for name, column in columns.items()}
        flat = {
            n: c.cast(pa.large_string()) if c.type == pa.string() else c for n, c in flat.items()
        }
        if len(flat.get("types", flat["walk"])) != len(flat["walk"]):
            raise InputError("The corpus must have as many `types` as ids in each `walk`.")
        is_first = np.zeros(lengths.sum(), bool)
        is_first[starts(lengths)[:-1][lengths > 0]] = True
        return pa.table([self.keys(flat, "walk", "types", tally), is_first], schema=self.schema)


def from_walks(engine: Engine, scheme: IdScheme, corpus: Chunks, tally: Tally) -> BlockGraph:
    with engine.journal.stage("build"):
        nodes = number_nodes(engine, scheme.key_type, None, [corpus], roles=False)
        walks = engine.map(_walks, corpus.parts, nodes.places, nodes.positions)
        share = min(_STEPS_PER_NODE * tally.distinct_keys() / tally.rows, 1)
        keys = nodes.keys
        links = assemble(engine, engine.map(_some_steps, walks, share), nodes.bounds)
        del nodes
        count, arcs = engine.total(engine.map(_size, links.rows)).tolist()
    if not arcs:
        raise InputError(
            "No walk of the corpus has two different nodes. Check its column or --format."
        )
    facts = {
        "nodes": count,
        "edges": arcs // 2,
        "directed": False,
        "weighted": False,
        "tokens": tally.rows,
    }
    return BlockGraph(engine, scheme, keys, links, facts, walks=walks)


def _walks(parts: list[pa.Table], places: Array, positions: Array) -> tuple[Array, Array]:
    """The positions of all steps, and where each walk starts."""
    is_first = np.concatenate([part["starts"].to_numpy() for part in parts] + [[True]])
    return positions[places], np.flatnonzero(is_first)


def _some_steps(walks: tuple[Array, Array], share: float) -> Entries:
    tokens, offsets = walks
    steps = Entries.of(tokens[:-1], tokens[1:])
    keep = (steps.rows != steps.columns) & (mix_all(steps.pairs) >> np.uint64(11) < share * 2**53)
    keep[offsets[1:-1] - 1] = False
    rows, columns = steps.rows[keep], steps.columns[keep]
    return Entries.concatenate([Entries.of(rows, columns), Entries.of(columns, rows)])


def _size(csr: Csr) -> Array:
    return np.array([len(csr), len(csr.indices)])
