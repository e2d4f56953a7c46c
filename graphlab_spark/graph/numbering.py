"""Gives every key its position in node order, and puts positions in place of the edges' keys."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.errors import EXAMPLES
from graphlab_spark.graph import ids
from graphlab_spark.graph.blocks import Chunks
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import inverse, starts

_SOURCE, _TARGET = 1, 2


@dataclass(frozen=True)
class Numbered:
    """The nodes in node order, and the position of every key in the chunks that were read."""

    keys: Blocks[pa.Array]
    bounds: Blocks[Array]
    positions: Blocks[Array]  # of the distinct keys in a block's chunks
    places: Blocks[Array]  # in `positions`: of all sources, then targets, then the other keys
    on_both_ends: Blocks[tuple[int, list[str]]]  # how many keys are, and examples


def number_nodes(
    engine: Engine, key_type: pa.DataType, edges: Chunks | None, tables: list[Chunks], roles: bool
) -> Numbered:
    """Number the ends of `edges` and the keys of `tables`. With `roles`, fill `on_both_ends`."""
    read: list[Any] = [edges.tables if edges else [], *(chunks.tables for chunks in tables)]
    found = engine.map(_find, key_type, engine.blocks, roles, *read)
    requests, asked, places = engine.split(found, 3)
    keys, replies, both = engine.split(engine.map(_order, engine.exchange(list, requests)), 3)
    positions, bounds = engine.split(engine.map(_place, asked, engine.exchange(list, replies)), 2)
    return Numbered(keys, bounds, positions, places, both)


def _find(
    key_type: pa.DataType, blocks: int, roles: bool, edges: list[pa.Table], *tables: list[pa.Table]
) -> tuple[list[tuple[pa.Array, Array]], list[Array], Array]:
    columns = [chunk[end] for end in ("src", "dst") for chunk in edges]
    columns += [chunk["key"] for chunks in tables for chunk in chunks]
    arrays = [array for column in columns for array in column.chunks]
    found, places = ids.distinct(arrays, key_type)
    ends = places[: 2 * sum(map(len, edges))].reshape(2, -1)
    seen_as = np.zeros(len(found), np.uint8)
    if roles:
        seen_as[ends[0]] = _SOURCE
        seen_as[ends[1]] |= _TARGET
    asked = ids.by_owner(found, blocks)
    return [(found.take(rows), seen_as[rows]) for rows in asked], asked, places


def _order(
    inbox: list[tuple[pa.Array, Array]],
) -> tuple[pa.Array, list[tuple[Array, int]], tuple[int, list[str]]]:
    found, places = inbox[0][0], np.arange(len(inbox[0][0]))
    if len(inbox) > 1:  # One block's keys are distinct already.
        found, places = ids.distinct([keys for keys, _ in inbox], found.type)
    order = ids.node_order(found)
    rows = np.split(inverse(order)[places], starts([len(keys) for keys, _ in inbox])[1:-1])
    seen_as = np.zeros(len(order), np.uint8)
    for theirs, (_, roles) in zip(rows, inbox, strict=True):
        seen_as[theirs] |= roles
    keys, both = found.take(order), np.flatnonzero(seen_as == _SOURCE | _TARGET)
    return keys, [(r, len(keys)) for r in rows], (len(both), ids.shown(keys.take(both[:EXAMPLES])))


def _place(asked: list[Array], inbox: list[tuple[Array, int]]) -> tuple[Array, Array]:
    bounds = starts([size for _, size in inbox])
    positions = np.empty(sum(map(len, asked)), np.uint32)
    for places, (rows, _), first in zip(asked, inbox, bounds, strict=False):
        positions[places] = rows + first
    return positions, bounds
