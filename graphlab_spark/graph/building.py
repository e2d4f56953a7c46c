"""From chunks of edges to a clean graph in blocks."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.errors import InputError, examples
from graphlab_spark.graph import ids
from graphlab_spark.graph.assembly import Entries, assemble, entries_of, hubs_among
from graphlab_spark.graph.blocks import BlockGraph, Chunks, send_to_nodes, whole
from graphlab_spark.graph.matrix import Csr, Matrix
from graphlab_spark.graph.numbering import number_nodes
from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.kernels import Array, in_parallel, kernel
from graphlab_spark.kernels.arrays import degree_bands, starts

_HUBS = 10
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
    """`tables` has the edges, and may have "nodes", "features" and "excluded".

    `heaviest` is the largest weight. A node with more edges than `hub_limit` is split.
    """
    with engine.journal.stage("build"):
        keys, links, reports = _build(engine, spec, tables, heaviest, hub_limit)
        edges = next(table for name, table in tables.items() if name.startswith("edges"))
        facts = _facts(spec, "weight" in edges.schema.names, heaviest, engine.collect(reports))
    return BlockGraph(engine, spec.scheme, keys, links, facts)


def _build(
    engine: Engine,
    spec: GraphSpec,
    tables: dict[str, Chunks],
    heaviest: float,
    hub_limit: int | None,
) -> tuple[Blocks[pa.Array], Matrix, Blocks[Any]]:
    all_edges = [table for name, table in tables.items() if name.startswith("edges")]
    edges = Chunks(all_edges[0].schema, engine.map(_chain, *(table.tables for table in all_edges)))
    listed = [table for name, table in tables.items() if name.startswith(("nodes", "features"))]
    nodes = number_nodes(engine, spec.scheme.key_type, edges, listed, bool(spec.suspect_columns))
    # Only what is still needed of the edges travels on, with the messages of the numbering.
    rest = engine.map(_count_and_weights, edges.tables, edges.schema)
    made = engine.map(_arcs, rest, nodes.places, nodes.positions, spec.directed, heaviest)
    arcs, dropped = engine.split(made, 2)
    keys, bounds, both = nodes.keys, nodes.bounds, nodes.on_both_ends
    del made, nodes, rest
    links = assemble(engine, arcs, bounds, hubs_among(engine, arcs, spec.directed, hub_limit))
    del arcs
    distinct_arcs = engine.map(_arc_count, links.parts)
    degrees = degrees_of(links, spec.directed)
    junk: Any = None
    if "excluded" in tables or spec.max_degree:
        named = send_to_nodes(engine, keys, tables["excluded"])[0] if "excluded" in tables else None
        junk = engine.map(_junk, degrees, named, spec.max_degree)
        entries = engine.map(entries_of, links.rows, links.columns, bounds, engine.numbers())
        entries = engine.map(_without, entries, *links.with_ends(junk, junk))
        links = assemble(engine, entries, bounds, links.hubs)
        degrees = degrees_of(links, spec.directed)
    mass: Any = np.ones(2)
    if "weight" in edges.schema.names:
        links, mass = to_mean_one(links)
    reports = engine.map(
        _report, keys, links.parts, degrees, dropped, distinct_arcs, junk, mass, both
    )
    return keys, links, reports


def degrees_of(links: Matrix, directed: bool) -> Blocks[Array]:
    """The number of edges at each node, in and out."""
    engine = links.engine
    outgoing = engine.map(Csr.counts, links.rows)
    if not directed:
        return outgoing
    return engine.map(np.add, outgoing, links.push(engine.map(_incoming, links.parts)))


def to_mean_one(links: Matrix) -> tuple[Matrix, Blocks[Array]]:
    """Scale the weights. Also returns their former sum, and their number."""
    mass = links.engine.share(links.engine.map(_mass, links.parts))
    return divided_by_mean(links, mass), mass


def divided_by_mean(links: Matrix, mass: Blocks[Array]) -> Matrix:
    return links.with_parts(links.engine.map(_to_mean_one, links.parts, mass))


def _chain(*lists: list[pa.Table]) -> list[pa.Table]:
    return [part for parts in lists for part in parts]


def _incoming(csr: Csr) -> Array:
    return np.bincount(csr.indices, minlength=csr.sources[-1])


def _count_and_weights(parts: list[pa.Table], schema: pa.Schema) -> tuple[int, Array | None]:
    table = whole(parts, schema)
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


def _arc_count(csr: Csr) -> int:
    return len(csr.indices)


def _junk(degrees: Array, named: pa.Table | None, max_degree: int | None) -> Array:
    junk = degrees > (max_degree or np.inf)
    if named is not None:
        junk[named["row"].to_numpy()] = True
    return junk


def _without(entries: Entries, csr: Csr, junk: Array, pulled: Array) -> Entries:
    touches_junk = np.repeat(junk, csr.counts()) | pulled[csr.indices]
    return entries.grouped(touches_junk.astype(np.uint16), 2)[0]


def _mass(csr: Csr) -> Array:
    return np.array([csr.weights.sum(dtype=np.float64), len(csr.weights)])


def _to_mean_one(csr: Csr, mass: Array) -> Csr:
    return csr.with_weights(csr.weights * np.float32(mass[1] / mass[0])) if mass[0] else csr


def _report(
    keys: pa.Array,
    csr: Csr,
    degrees: Array,
    dropped: Counter[str],
    distinct_arcs: int,
    junk: Array | None,
    mass: Array,
    on_both_ends: tuple[int, list[str]],
) -> dict[str, Any]:
    cutoff = np.partition(degrees, -_HUBS)[-_HUBS] if len(degrees) > _HUBS else 0
    large = np.flatnonzero(degrees >= max(cutoff, 1))
    hubs = large[np.argsort(-degrees[large], kind="stable")[:_HUBS]]
    counts = {
        "nodes": len(keys),
        "arcs": len(csr.indices),
        "distinct_arcs": distinct_arcs,
        "excluded": 0 if junk is None else int(junk.sum()),
        "on_both_ends": on_both_ends[0],
    }
    bins = np.bincount(degree_bands(degrees), minlength=34)
    return {
        "counts": dropped + Counter(counts),
        "bins": bins,
        "hubs": list(zip(ids.shown(keys.take(hubs)), degrees[hubs].tolist(), strict=True)),
        "mean_weight": float(mass[0] / max(mass[1], 1)),
        "on_both_ends": on_both_ends[1],
    }


def _facts(
    spec: GraphSpec, weighted: bool, heaviest: float, reports: list[dict[str, Any]]
) -> dict[str, Any]:
    count: Counter[str] = sum((report["counts"] for report in reports), Counter())
    if spec.suspect_columns and count["on_both_ends"]:
        source, target = spec.suspect_columns
        raise InputError(
            f"The edge columns {source!r} and {target!r} seem to name different things, but "
            f"{count['on_both_ends']:,} id(s) are in both, such as "
            f"{examples(key for report in reports for key in report['on_both_ends'])}. If they are "
            "different nodes, give --src-type and --dst-type. If they are the same, give "
            "--same-type."
        )
    if not count["arcs"]:
        raise InputError(
            f"No edge is left of {count['rows']:,} row(s): all are self-loops, weigh 0 or touch "
            "an excluded node. Check the edge columns, --exclude-nodes and --max-degree."
        )
    sides = 1 if spec.directed else 2
    hubs = sorted((hub for report in reports for hub in report["hubs"]), key=lambda hub: -hub[1])
    bins = np.trim_zeros(np.sum([report["bins"] for report in reports], axis=0), "b").tolist()
    return {
        "nodes": count["nodes"],
        "edges": count["arcs"] // sides,
        "directed": spec.directed,
        "weighted": weighted,
        "mean_weight": reports[0]["mean_weight"] * heaviest,
        "rows_read": count["rows"],
        "self_loops_dropped": count["self_loops"],
        "zero_weights_dropped": count["rows"] - count["self_loops"] - count["kept"],
        "repeats_merged": count["kept"] - count["distinct_arcs"] // sides,
        "nodes_excluded": count["excluded"],
        "edges_excluded": (count["distinct_arcs"] - count["arcs"]) // sides,
        "isolated_nodes": bins[0],
        "degree_histogram": bins,
        "hubs": [{"id": key, "degree": degree} for key, degree in hubs[:_HUBS]],
    }
