"""Keeps a worker's values in memory while there is room, and otherwise on its local disk."""

import os
import threading
import uuid
import weakref
from collections.abc import Callable
from functools import partial
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from graphlab_spark.engine.workers import serial

Loader = Callable[[], Any]  # Gives a kept value. The value is freed with its last loader.

_NEVER_SPILLED = 1 << 16
_CIPHER_PIECE = 1 << 20


class Store:
    """Values that come first stay in memory. Rounds read them all in turn, so evicting is no gain.

    Without a `capacity` in bytes, everything stays in memory and nothing is measured.
    """

    def __init__(self, capacity: int | None, directory: Path, encrypted: bool = False) -> None:
        self.spilled_bytes = 0
        self._room, self._directory = capacity, directory
        self._key = os.urandom(32) if encrypted else None
        self._lock = threading.RLock()

    def keep(self, value: Any) -> Loader:
        if self._room is None:
            return partial(_same, value)
        parts = serial.pack(value)
        if reserved := self._reserve(serial.size_of(parts)):
            return reserved(partial(_same, value))
        return partial(self._spill([parts]), 0)

    def keep_together(self, values: list[Any]) -> Callable[[int], Any]:
        """Gives a function from a place in the list to its value.

        This is for messages, which are often slices that would keep a larger array alive.
        """
        if self._room is None:
            return values.__getitem__
        packed = list(map(serial.pack, values))
        if not (reserved := self._reserve(sum(map(serial.size_of, packed)))):
            return self._spill(packed)
        spans = _spans(packed)
        memory = serial.new_buffer(spans[-1].stop)
        np.concatenate([np.frombuffer(part, np.uint8) for part in chain(*packed)], out=memory)
        return reserved(partial(_unpack, memory.__getitem__, spans))

    def _reserve(self, size: int) -> Callable[[Any], Any] | None:
        """If there is room, a function that ties that room to the life of an object."""

        def tie(owner: Any) -> Any:
            weakref.finalize(owner, self._change_room, size)
            return owner

        with self._lock:
            assert self._room is not None
            if size > max(self._room, _NEVER_SPILLED):
                return None
            self._change_room(-size)
        return tie

    def _change_room(self, size: int) -> None:
        with self._lock:
            assert self._room is not None
            self._room += size

    def _spill(self, packed: list[serial.Parts]) -> Callable[[int], Any]:
        name, spans = uuid.uuid4(), _spans(packed)
        path = self._directory / name.hex
        parts: Any = chain(*packed)
        if self._key:
            parts = map(self._cipher(name, 0).update, serial.pieces(parts, _CIPHER_PIECE))
        serial.write_file(path, parts)
        self.spilled_bytes += spans[-1].stop
        read = partial(self._read, name)
        weakref.finalize(read, path.unlink, missing_ok=True)
        return partial(_unpack, read, spans)

    def _read(self, name: uuid.UUID, span: slice) -> Any:
        data = serial.map_file(self._directory / name.hex)[span]
        if not self._key:
            return data
        plain = serial.new_buffer(len(data) + 16)  # The cipher asks for a spare block.
        self._cipher(name, span.start).update_into(data, plain.data)
        return plain

    def _cipher(self, name: uuid.UUID, offset: int) -> Any:
        """AES in counter mode, as Spark uses for its own spills. It is its own inverse."""
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        assert self._key
        counter = (name.int + offset // 16) % 2**128
        return Cipher(algorithms.AES(self._key), modes.CTR(counter.to_bytes(16))).encryptor()


def _same(value: Any) -> Any:
    return value


def _unpack(read: Callable[[slice], Any], spans: list[slice], place: int) -> Any:
    return serial.unpack(read(spans[place]))


def _spans(packed: list[serial.Parts]) -> list[slice]:
    return [slice(*span) for span in pairwise(accumulate(map(serial.size_of, packed), initial=0))]
