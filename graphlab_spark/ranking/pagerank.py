"""Ranks nodes by how close they are to examples of one class: personalised PageRank."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.classification.diffusion import keep_above_zero, largest_relative_change
from graphlab_spark.classification.reach import HOP, UNREACHED, nearest_seeds
from graphlab_spark.engine import Blocks, Footprint, Output, Size, in_pieces
from graphlab_spark.engine.rounds import iterate, report
from graphlab_spark.errors import InputError
from graphlab_spark.graph.assembly import Entries, transpose
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.graph.ids import SEPARATOR, IdScheme
from graphlab_spark.graph.matrix import Csr, power
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import ranked, starts
from graphlab_spark.methods.weights import WeightedMethod
from graphlab_spark.options import option

_SAMPLES = 32  # from each block, to cut the scores into ranges
_FAR_SCORE = 1e-34


@dataclass(frozen=True, kw_only=True)
class PageRank(WeightedMethod):
    """How often a walk that keeps restarting at the seeds visits a node, for its degree."""

    name = "rank"
    scale_free = True

    top: int | None = option(None, "Keep only this many of the best nodes.", at_least=1)
    type: str | None = option(None, "Rank only the nodes of this type.")
    alpha: float = option(0.85, "The chance that the walk goes on.", above=0, below=1)
    degree_correction: float = option(
        1.0, "Divide by the degree to this power. 0 is plain PageRank.", at_least=0, at_most=1
    )
    max_iter: int = option(200, "Most rounds to run.", at_least=1)
    tol: float = option(1e-5, "Stop when no score changes by this share.", at_least=0)

    def footprint(self, size: Size) -> Footprint:
        return Footprint(per_node=200, per_pulled_node=8, per_arc=40 * size.directed)

    def scores(
        self, graph: BlockGraph, is_seed: Blocks[Array]
    ) -> tuple[Blocks[Array], Blocks[Array]]:
        """Each node's score, and what `nearest_seeds` says of it."""
        engine = graph.engine
        inward = transpose(graph.links) if graph.directed else graph.links
        spent = engine.map(_passed_on, graph.links.rows, self.alpha)
        seeds = engine.map(np.flatnonzero, is_seed)

        def advance(visits: Blocks[Array]) -> Blocks[Array]:
            pulled = inward.pull(engine.map(_per_edge, visits, spent))
            return engine.map(_step, inward.rows, pulled, seeds, self.alpha)

        change = partial(engine.map, largest_relative_change)
        visits, outcome = iterate(
            engine, engine.map(_start, is_seed), advance, change, self.max_iter, self.tol
        )
        report(engine, outcome)
        # A walk at a dead end restarts, which only scales the visits.
        total = engine.total(engine.map(np.sum, visits, None, np.float64))
        scores = engine.map(_corrected, visits, total, inward.sums(), self.degree_correction)
        most_hops = None if self.tol else outcome.rounds
        nearest = nearest_seeds(inward, is_seed, graph.positions(), most_hops)
        return engine.map(_beyond_last_round, scores, nearest, outcome.rounds), nearest


def rank(method: PageRank, graph: BlockGraph, seeds: Chunks) -> Output:
    engine, scheme = graph.engine, graph.scheme
    with engine.journal.stage("rank"):
        is_seed = engine.map(_marked, graph.match(seeds, "seeds"), graph.keys)
        scores, nearest = method.scores(method.view(graph), is_seed)
        found = engine.map(
            _best_first, graph.keys, graph.positions(), scores, nearest, method.type, method.top
        )
        rows, wanted, survey = engine.split(found, 3)
        rows = engine.map(_with_seeds, rows, graph.keys_at(wanted))
        del found, scores, nearest, wanted
        samples, of_type, unreached = zip(*engine.collect(survey), strict=True)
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


def _start(is_seed: Array) -> Array:
    return is_seed[:, None].astype(np.float32)


def _passed_on(csr: Csr, alpha: float) -> Array:
    return np.float32(alpha) * power(csr.sums(), -1)


def _per_edge(visits: Array, spent: Array) -> Array:
    return visits * spent[:, None]


def _step(csr: Csr, pulled: Array, seeds: Array, alpha: float) -> Array:
    visits = csr.times(pulled)
    keep_above_zero(visits)
    visits[seeds] += 1 - alpha
    return visits


def _corrected(visits: Array, total: float, degrees: Array, exponent: float) -> Array:
    return (visits[:, 0] / total * power(degrees, -exponent)).astype(np.float32)


def _beyond_last_round(scores: Array, nearest: Array, rounds: int) -> Array:
    """Nodes that are too far for the rounds come last, and the nearer of them first."""
    far = np.flatnonzero((nearest // HOP > rounds) & (nearest != UNREACHED))
    scores = scores.copy()
    scores[far] = _FAR_SCORE / (nearest[far] // HOP)
    return scores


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
    """A block's ranked nodes, the positions of their nearest seeds, and what the driver needs."""
    of_type = np.ones(len(keys), bool)
    if node_type:
        of_type = pc.starts_with(keys, node_type + SEPARATOR).to_numpy(zero_copy_only=False)
    # Best score first, and ties in node order: the bits of a positive float sort as it does.
    order = Entries.of(~scores.view(np.uint32), positions).pairs
    order = np.sort(order[of_type & (nearest >= HOP) & (nearest != UNREACHED)])[:top]
    rows = Entries(order).columns - positions[:1]
    found = Entries(nearest[rows])  # hops in the high half, and the seed in the low
    seeds, places = ranked(found.columns)
    hops = found.rows.astype(np.int32)
    table = pa.table(
        [keys.take(rows), scores[rows], hops, order, places],
        ["key", "score", "hops", "order", "seed"],
    )
    sample = order[:: len(order) // _SAMPLES + 1].copy()
    return table, seeds, (sample, int(of_type.sum()), int((nearest == UNREACHED).sum()))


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
