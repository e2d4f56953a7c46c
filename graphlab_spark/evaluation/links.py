"""Scores embeddings without labels: do they tell held-out edges from other pairs?"""

import time
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from graphlab_spark.classification.assessment.quality import ranking
from graphlab_spark.embedding.method import Embedder
from graphlab_spark.errors import InputError
from graphlab_spark.evaluation.labels import Scores
from graphlab_spark.graph.assembly import Entries, assemble, entries_of
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import mix_all
from graphlab_spark.kernels.random_draws import stream
from graphlab_spark.linalg.tall import unit_rows

_HELD_SHARE, _MOST_HELD = 0.1, 20_000


@dataclass(frozen=True)
class LinkSplit:
    """A graph to embed, and pairs of nodes to score: its held-out edges and pairs with no edge."""

    graph: BlockGraph  # without the held-out edges
    pairs: Entries
    is_edge: Array


def hold_out_edges(graph: BlockGraph, seed: int, number: int) -> LinkSplit:
    """Take some edges out of the graph, and find as many pairs of nodes that have no edge.

    Such a pair has the source of one held-out edge, and a target of the same type from another.
    So neither type nor degree gives the answer away.
    """
    engine, links = graph.engine, graph.links
    share = min(_HELD_SHARE, _MOST_HELD / graph.facts["edges"])
    key = stream(seed, f"edges {number}")
    entries = engine.map(entries_of, links.rows, links.columns, links.bounds, engine.numbers())
    kept, held = engine.split(engine.map(_kept_and_held, entries, share, key, graph.directed), 2)
    edges = Entries(np.sort(Entries.concatenate(engine.collect(held)).pairs))
    targets, places = np.unique(edges.columns, return_inverse=True)
    types = engine.gather(
        engine.map(_types_at, graph.scheme, graph.keys, graph.positions(), targets)
    )
    types = types[places]
    others, rng = edges.columns.copy(), np.random.default_rng(key)
    for kind in np.unique(types):
        others[types == kind] = rng.permutation(others[types == kind])
    absent = Entries.of(edges.rows, others)
    exists = engine.total(engine.map(_contains, entries, absent.pairs), np.logical_or)
    absent = Entries(absent.pairs[~exists & (absent.rows != absent.columns)])
    if not len(absent.pairs):
        raise InputError(
            "The graph has too few edges to hold some out. Give --labels, or more edges."
        )
    facts = graph.facts | {"edges": graph.facts["edges"] - len(edges.pairs)}
    thinned = replace(graph, links=assemble(engine, kept, links.bounds, links.hubs), facts=facts)
    is_edge = np.arange(len(edges.pairs) + len(absent.pairs)) < len(edges.pairs)
    return LinkSplit(thinned, Entries.concatenate([edges, absent]), is_edge)


def score_links(method: Embedder, split: LinkSplit) -> Scores:
    graph, engine, started = split.graph, split.graph.engine, time.perf_counter()
    nodes, places = np.unique([split.pairs.rows, split.pairs.columns], return_inverse=True)
    vectors = engine.map(_rows_at, method.vectors(method.view(graph)), graph.positions(), nodes)
    unit = unit_rows(engine.gather(vectors))
    cosines = np.einsum("ij,ij->i", *unit[places.reshape(2, -1)])
    area, precision, _ = ranking(split.is_edge, cosines, np.ones(len(cosines)))
    return {
        "roc_auc": area,
        "average_precision": precision,
        "seconds": time.perf_counter() - started,
    }


def _kept_and_held(
    entries: Entries, share: float, key: np.uint64, directed: bool
) -> tuple[Entries, Entries]:
    """Both directions of an edge go together."""
    ends = entries.rows, entries.columns
    is_held = (
        mix_all(Entries.of(np.minimum(*ends), np.maximum(*ends)).pairs ^ key) >> np.uint64(11)
        < share * 2**53
    )
    kept, held = entries.grouped(is_held.astype(np.uint16), 2)
    return kept, Entries(held.pairs[directed | (held.rows < held.columns)])


def _contains(entries: Entries, pairs: Array) -> Array:
    held = np.sort(entries.pairs, kind="stable")  # Only the rows of split hubs are out of order.
    return np.searchsorted(held, pairs, "right") > np.searchsorted(held, pairs)


def _rows_at(values: Array, positions: Array, wanted: Array) -> Array:
    return values[np.isin(positions, wanted)]


def _types_at(scheme: IdScheme, keys: pa.Array, positions: Array, wanted: Array) -> Array:
    keys = keys.filter(np.isin(positions, wanted))
    if scheme.typed:
        return scheme.columns(keys)[1].to_numpy(zero_copy_only=False)
    return np.zeros(len(keys))
