"""From chunks of edges to a clean graph in blocks."""

from collections import Counter

import numpy as np
import pyarrow as pa

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.graph.assembly import Entries, all_entries, assemble, hubs_among
from graphlab_spark.graph.blocks import BlockGraph, Chunks, send_to_nodes, whole
from graphlab_spark.graph.facts import block_facts, graph_facts
from graphlab_spark.graph.matrix import Csr, Matrix
from graphlab_spark.graph.numbering import number_nodes
from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.kernels import Array, in_parallel, kernel
from graphlab_spark.kernels.arrays import starts

_EDGES_PER_CALL = 1 << 18
# Keeps the lightest edges, and the inverse of their nodes' degrees, within float32.
_LIGHTEST = 1e-30


def build(
    engine: Engine,
    spec: GraphSpec,
    tables: dict[str, Chunks],
    heaviest: float,
    hub_limit: int | None,
) -> BlockGraph:
    """Number the nodes, drop self-loops and zero weights, merge repeats and make the matrix.

    `tables` has the edges, and may have "nodes", "features" and "excluded".
    `heaviest` is the largest weight. A node with more edges than `hub_limit` is split.
    """
    all_edges = [table for name, table in tables.items() if name.startswith("edges")]
    listed = [table for name, table in tables.items() if name.startswith(("nodes", "features"))]
    schema, weighted = all_edges[0].schema, "weight" in all_edges[0].schema.names
    with engine.journal.stage("build"):
        edges = Chunks(schema, engine.map(_chain, *(table.tables for table in all_edges)))
        nodes = number_nodes(
            engine, spec.scheme.key_type, edges, listed, bool(spec.suspect_columns)
        )
        # Only what is still needed of the edges travels on, with the messages of the numbering.
        rest = engine.map(_count_and_weights, edges.tables, schema)
        made = engine.map(_arcs, rest, nodes.places, nodes.positions, spec.directed, heaviest)
        arcs, dropped = engine.split(made, 2)
        keys, bounds, both = nodes.keys, nodes.bounds, nodes.on_both_ends
        del edges, made, nodes, rest
        links = assemble(engine, arcs, bounds, hubs_among(engine, arcs, spec.directed, hub_limit))
        del arcs
        distinct_arcs, excluded = engine.map(_arc_count, links.parts), None
        if "excluded" in tables or spec.max_degree:
            links, excluded = _exclude(links, keys, spec, tables.get("excluded"))
        degrees = degrees_of(links, spec.directed)
        links, mass = to_mean_one(links) if weighted else (links, np.ones(2))
        counted = engine.map(
            block_facts, keys, links.parts, degrees, dropped, distinct_arcs, excluded, mass, both
        )
        del degrees, excluded
        facts = graph_facts(spec, weighted, heaviest, engine.collect(counted))
    return BlockGraph(engine, spec.scheme, keys, links, facts)


def _exclude(
    links: Matrix, keys: Blocks[pa.Array], spec: GraphSpec, listed: Chunks | None
) -> tuple[Matrix, Blocks[Array]]:
    """Drop the edges of nodes that are listed or have too many. Also marks those nodes."""
    engine, degrees = links.engine, degrees_of(links, spec.directed)
    named = send_to_nodes(engine, keys, listed)[0] if listed else None
    excluded = engine.map(_is_excluded, degrees, named, spec.max_degree)
    entries = engine.map(_without, all_entries(links), *links.with_ends(excluded, excluded))
    return assemble(engine, entries, links.bounds, links.hubs), excluded


def degrees_of(links: Matrix, directed: bool) -> Blocks[Array]:
    """The number of edges at each node, in and out."""
    engine, outgoing = links.engine, links.counts()
    if not directed:
        return outgoing
    return engine.map(np.add, outgoing, links.push(engine.map(_incoming, links.parts)))


def to_mean_one(links: Matrix) -> tuple[Matrix, Blocks[Array]]:
    """Scale the weights. Also returns their former sum, and their number."""
    mass = links.engine.share(links.engine.map(_mass, links.parts))
    return divided_by_mean(links, mass), mass


def divided_by_mean(links: Matrix, mass: Blocks[Array]) -> Matrix:
    return links.with_parts(links.engine.map(_to_mean_one, links.parts, mass))


def _chain(*tables: list[pa.Table]) -> list[pa.Table]:
    return [chunk for chunks in tables for chunk in chunks]


def _arc_count(csr: Csr) -> int:
    return len(csr.indices)


def _incoming(csr: Csr) -> Array:
    return np.bincount(csr.indices, minlength=csr.sources[-1])


def _count_and_weights(chunks: list[pa.Table], schema: pa.Schema) -> tuple[int, Array | None]:
    table = whole(chunks, schema)
    return len(table), table["weight"].to_numpy() if "weight" in schema.names else None


def _arcs(
    edges: tuple[int, Array | None],
    places: Array,
    positions: Array,
    directed: bool,
    heaviest: float,
) -> tuple[Entries, Counter[str]]:
    count, weights = edges
    ends = places[: 2 * count].reshape(2, -1)
    loops = ends[0] == ends[1]
    keep, sides = ~loops, 1 if directed else 2
    if weights is not None:
        keep &= weights > 0
        weights = np.repeat(np.maximum(weights[keep] / heaviest, _LIGHTEST), sides)
    firsts = np.arange(0, len(keep), _EDGES_PER_CALL)
    places = sides * starts([np.count_nonzero(keep[at : at + _EDGES_PER_CALL]) for at in firsts])
    pairs = np.empty(places[-1], np.uint64)
    in_parallel(
        lambda i: _pair_up(firsts[i], ends, positions, keep, sides, pairs[places[i] :]),
        range(len(firsts)),
    )
    counts = {"rows": len(keep), "self_loops": int(loops.sum()), "kept": len(pairs) // sides}
    return Entries(pairs, weights), Counter(counts)


@kernel
def _pair_up(
    first: int, ends: Array, positions: Array, keep: Array, sides: int, pairs: Array
) -> None:
    at = 0
    for e in range(first, min(first + _EDGES_PER_CALL, len(keep))):
        if keep[e]:
            source, target = np.uint64(positions[ends[0, e]]), np.uint64(positions[ends[1, e]])
            pairs[at + sides - 1] = target << np.uint64(32) | source
            pairs[at] = source << np.uint64(32) | target
            at += sides


def _is_excluded(degrees: Array, named: pa.Table | None, max_degree: int | None) -> Array:
    excluded = degrees > (max_degree or np.inf)
    if named is not None:
        excluded[named["row"].to_numpy()] = True
    return excluded


def _without(entries: Entries, csr: Csr, excluded: Array, pulled: Array) -> Entries:
    is_dropped = np.repeat(excluded, csr.counts()) | pulled[csr.indices]
    return entries.grouped(is_dropped.astype(np.uint16), 2)[0]


def _mass(csr: Csr) -> Array:
    return np.array([csr.weights.sum(dtype=np.float64), len(csr.weights)])


def _to_mean_one(csr: Csr, mass: Array) -> Csr:
    return csr.with_weights(csr.weights * np.float32(mass[1] / mass[0])) if mass[0] else csr
