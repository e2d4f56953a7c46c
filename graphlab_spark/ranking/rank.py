"""The rank command: from seeds to a table of nodes in order of their scores."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.engine import Output, in_pieces
from graphlab_spark.errors import InputError
from graphlab_spark.graph.assembly import Entries
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.graph.ids import SEPARATOR, IdScheme
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import ranked, starts
from graphlab_spark.methods.reach import HOP, NO_PATH
from graphlab_spark.ranking.pagerank import PageRank

_SAMPLES = 32  # from each block, to cut the scores into ranges


def rank(method: PageRank, graph: BlockGraph, seeds: Chunks) -> Output:
    engine, scheme = graph.engine, graph.scheme
    with engine.journal.stage("rank"):
        is_seed = engine.map(_marked, graph.match(seeds, "seeds"), graph.keys)
        scores, nearest = method.scores(method.view(graph), is_seed)
        found = engine.map(
            _best_first, graph.keys, graph.positions(), scores, nearest, method.type, method.top
        )
        rows, wanted, summary = engine.split(found, 3)
        rows = engine.map(_with_seeds, rows, graph.keys_at(wanted))
        del found, scores, nearest, wanted
        samples, of_type, unreached = zip(*engine.collect(summary), strict=True)
        if method.type and not sum(of_type):
            raise InputError(f"No node has the type {method.type!r}. Check --type.")
        rows = engine.map(_merged, engine.exchange(_by_range, rows, _cuts(samples)))
        firsts = starts(engine.collect(engine.map(len, rows)))
    count = int(min(firsts[-1], method.top or firsts[-1]))
    engine.journal.record(
        status={
            "ranked": count,
            "not ranked": graph.node_count - count - sum(unreached),
            "unreached": sum(unreached),
        }
    )
    return Output(
        _schema(scheme), engine.map(_pieces, scheme, rows, firsts, engine.numbers(), method.top)
    )


def _marked(table: pa.Table, keys: pa.Array) -> Array:
    return np.bincount(table["row"].to_numpy(), minlength=len(keys)) > 0


def _best_first(
    keys: pa.Array,
    positions: Array,
    scores: Array,
    nearest: Array,
    node_type: str | None,
    top: int | None,
) -> tuple[pa.Table, Array, tuple[Array, int, int]]:
    """A block's ranked nodes, the positions of their nearest seeds, and a small summary."""
    of_type = np.ones(len(keys), bool)
    if node_type:
        of_type = pc.starts_with(keys, node_type + SEPARATOR).to_numpy(zero_copy_only=False)
    # Best score first, and ties in node order: the bits of a positive float sort as it does.
    order = Entries.of(~scores.view(np.uint32), positions).pairs
    order = np.sort(order[of_type & (nearest >= HOP) & (nearest != NO_PATH)])[:top]
    rows = Entries(order).columns - positions[:1]
    found = Entries(nearest[rows])  # hops in the high half, and the seed in the low
    seeds, places = ranked(found.columns)
    hops = found.rows.astype(np.int32)
    table = pa.table(
        [keys.take(rows), scores[rows], hops, order, places],
        ["key", "score", "hops", "order", "seed"],
    )
    sample = order[:: len(order) // _SAMPLES + 1].copy()
    return table, seeds, (sample, int(of_type.sum()), int((nearest == NO_PATH).sum()))


def _with_seeds(rows: pa.Table, seed_keys: pa.Array) -> pa.Table:
    return rows.drop_columns("seed").append_column("seed", seed_keys.take(rows["seed"]))


def _cuts(samples: tuple[Array, ...]) -> Array:
    """Where each block's range of the order ends."""
    ordered, blocks = np.sort(np.concatenate(samples)), len(samples)
    return np.append(ordered, np.uint64(0))[np.arange(1, blocks) * len(ordered) // blocks]


def _by_range(rows: pa.Table, cuts: Array) -> list[pa.Table]:
    if not len(cuts):
        return [rows]
    places = np.searchsorted(rows["order"].to_numpy(), cuts)
    # Copies, since a slice would be pickled with all the rest.
    return [rows.take(part) for part in np.split(np.arange(len(rows)), places)]


def _merged(parts: list[pa.Table]) -> pa.Table:
    rows = pa.concat_tables(parts)
    return rows.take(np.argsort(rows["order"].to_numpy(), kind="stable")) if parts[1:] else rows


def _schema(scheme: IdScheme) -> pa.Schema:
    seed = [f.with_name("nearest_seed" + "_type" * (f.name == "type")) for f in scheme.fields]
    return pa.schema(
        [*scheme.fields, ("score", pa.float32()), ("rank", pa.int64()), *seed, ("hops", pa.int32())]
    )


def _pieces(
    scheme: IdScheme, rows: pa.Table, firsts: Array, block: int, top: int | None
) -> list[pa.Table]:
    rows = rows.slice(0, max(top - firsts[block], 0)) if top else rows
    ranks = firsts[block] + 1 + np.arange(len(rows))
    nodes, seeds = (scheme.columns(rows[name].combine_chunks()) for name in ("key", "seed"))
    table = pa.table([*nodes, rows["score"], ranks, *seeds, rows["hops"]], schema=_schema(scheme))
    return [table[span] for span in in_pieces(len(table), 48)]
