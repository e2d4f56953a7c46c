"""Users' ids, and the keys that stand for them.

A key is an int64 when the ids are whole numbers of one kind of node, and otherwise text: the id
(bytes in hexadecimal), after the node's type if there is one. Nodes are ordered by the hash of
their key, ties by key, and a block is a range of hashes. Stored graphs rely on that order: a new
hash is a new format version.
"""

from binascii import hexlify, unhexlify
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.kernels import Array, in_parallel, kernel, uint64
from graphlab_spark.kernels.arrays import grouped, mix, mix_all, number, read_only, starts

SEPARATOR = "\x1f"
_SLICE = 1 << 17


@dataclass(frozen=True)
class IdScheme:
    """The type of a graph's ids, and whether nodes have types. Turns ids into keys and back."""

    id_type: pa.DataType
    typed: bool = False

    @property
    def key_type(self) -> pa.DataType:
        return pa.int64() if is_number(self.id_type) and not self.typed else pa.large_string()

    @property
    def fields(self) -> list[pa.Field]:
        """The columns that name a node in a result."""
        return [pa.field("id", self.id_type)] + [pa.field("type", pa.string())] * self.typed

    def keys(self, ids: pa.Array, types: pa.Array | None = None) -> pa.Array:
        """Floats among `ids` must have been made integers."""
        keys = _to_hex(ids) if pa.types.is_binary(ids.type) else ids.cast(self.key_type)
        if types is None:
            return keys
        separator = pa.scalar(SEPARATOR, self.key_type)
        return pc.binary_join_element_wise(types.cast(self.key_type), keys, separator)

    def columns(self, keys: pa.Array) -> list[pa.Array]:
        """The values of `fields`."""
        if not self.typed:
            return [self._ids(keys)]
        halves = pc.split_pattern(keys, SEPARATOR, max_splits=1)
        return [self._ids(pc.list_element(halves, 1)), pc.list_element(halves, 0).cast(pa.string())]

    def _ids(self, keys: pa.Array) -> pa.Array:
        return _from_hex(keys) if pa.types.is_binary(self.id_type) else keys.cast(self.id_type)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _to_hex(ids: pa.Array) -> pa.Array:
    bounds, data = _bytes_of(ids.fill_null(b""))
    buffers = pa.py_buffer(bounds * 2), pa.py_buffer(hexlify(data))
    return pa.Array.from_buffers(pa.large_string(), len(ids), [None, *buffers])


def _from_hex(keys: pa.Array) -> pa.Array:
    bounds, text = _bytes_of(keys)
    buffers = pa.py_buffer(bounds // 2), pa.py_buffer(unhexlify(text))
    return pa.Array.from_buffers(pa.large_binary(), len(keys), [None, *buffers]).cast(pa.binary())


def _bytes_of(values: pa.Array) -> tuple[Array, memoryview]:
    """Where each value starts, and all of them end to end."""
    values = values.cast(pa.large_binary())
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets or bytes(8), np.int64)[values.offset :][: len(values) + 1]
    return bounds - bounds[0], memoryview(data or b"")[bounds[0] : bounds[-1]]


def shown(keys: pa.Array) -> list[str]:
    """Keys as a message or the manifest gives them."""
    return [str(key).replace(SEPARATOR, ":", 1) for key in keys.to_pylist()]


def hashes(keys: pa.Array) -> Array:
    """An integer and its usual spelling have one hash, so a CSV orders nodes as Parquet does."""
    if pa.types.is_integer(keys.type):
        return mix_all(keys.to_numpy())
    (bounds, text), out = _bytes_of(keys), np.empty(len(keys), np.uint64)
    _hash_text(read_only(bounds), read_only(np.frombuffer(text, np.uint8)), out)
    return out


@kernel
def _hash_text(bounds: Array, data: Array, out: Array) -> None:
    for i in range(len(out)):
        start, stop = bounds[i], bounds[i + 1]
        negative = stop - start > 1 and data[start] == 45
        first = start + negative
        is_integer = 0 < stop - first < 20 and (data[first] != 48 or stop - start == 1)
        value = uint64(0)
        for at in range(first, stop if is_integer else first):
            digit = uint64(data[at]) - uint64(48)
            if digit > 9:
                is_integer = False
                break
            value = value * uint64(10) + digit
        if not is_integer:
            value = uint64(0xCBF29CE484222325)
            for at in range(start, stop):
                value = (value ^ uint64(data[at])) * uint64(0x100000001B3)
        out[i] = mix(uint64(0) - value if is_integer and negative else value)


def distinct(arrays: list[pa.Array], key_type: pa.DataType) -> tuple[pa.Array, Array]:
    """The distinct keys of several arrays, and each key's place among them."""
    pieces = [keys[at : at + _SLICE] for keys in arrays for at in range(0, len(keys), _SLICE)]
    bounds = starts([len(piece) for piece in pieces])
    spans = [slice(*span) for span in pairwise(bounds)]
    hashed = np.empty(bounds[-1], np.uint64)
    in_parallel(lambda i: np.copyto(hashed[spans[i]], hashes(pieces[i])), range(len(pieces)))
    places, firsts = number(hashed)
    firsts_of = np.split(firsts, np.searchsorted(firsts, bounds[1:]))
    new_keys = [
        piece.take(at - span.start)
        for piece, at, span in zip(pieces, firsts_of, spans, strict=False)
    ]
    found = pa.chunked_array(new_keys, key_type).combine_chunks()
    if pa.types.is_integer(key_type) or not pieces:
        return found, places

    # Two texts may share a hash.
    differs = in_parallel(
        lambda i: pc.not_equal(found.take(places[spans[i]]), pieces[i]), range(len(pieces))
    )
    others = pa.concat_arrays(list(map(pc.filter, pieces, differs))).dictionary_encode()
    clashes = pc.indices_nonzero(pa.chunked_array(differs)).to_numpy()
    places[clashes] = len(found) + others.indices.to_numpy()
    return pa.concat_arrays([found, others.dictionary]), places


def node_order(keys: pa.Array) -> Array:
    """The order that puts distinct keys in node order."""
    hashed = hashes(keys)
    order = np.argsort(hashed)
    if (np.diff(hashed[order]) != 0).all():
        return order
    ties_by_key = [("hash", "ascending"), ("key", "ascending")]
    return pc.sort_indices(pa.table({"hash": hashed, "key": keys}), ties_by_key).to_numpy()


def by_owner(keys: pa.Array, blocks: int) -> list[Array]:
    """For each block, the places of the keys that it owns."""
    owners = ((hashes(keys) >> np.uint64(32)) * np.uint64(blocks)) >> np.uint64(32)
    return grouped(owners.astype(np.uint16), blocks, np.arange(len(keys), dtype=np.uint32))


def locate(nodes: pa.Array, keys: pa.Array) -> Array:
    """Each key's place among distinct `nodes`, or -1."""
    found, places = distinct([nodes, keys], nodes.type)
    node_at = np.full(len(found), -1, np.int32)
    node_at[places[: len(nodes)]] = np.arange(len(nodes))
    return node_at[places[len(nodes) :]]
