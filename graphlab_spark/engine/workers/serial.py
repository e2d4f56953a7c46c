"""Python values as bytes, with their arrays neither copied on the way out nor on the way in."""

import mmap
import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pyspark import cloudpickle

from graphlab_spark.engine.errors import LostState
from graphlab_spark.kernels import Array

_ALIGNMENT = 64
_SMALL_ARRAY = 1 << 12  # Smaller arrays stay inside the pickle.

Parts = list[memoryview]


def pack(value: Any) -> Parts:
    """Buffers to write one after another: an index of their sizes, the pickle, and its arrays."""
    arrays: Parts = []

    def keep_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _SMALL_ARRAY:
            return True
        arrays.append(buffer.raw())
        return False

    buffers = [memoryview(cloudpickle.dumps(value, 5, keep_inside)), *arrays]
    index = memoryview(np.array([len(buffers), *map(len, buffers)], np.int64).tobytes())
    return [
        part
        for buffer in (index, *buffers)
        for part in (buffer, memoryview(bytes(-len(buffer) % _ALIGNMENT)))
    ]


def unpack(data: Any) -> Any:
    """The value whose parts `data` holds. Its arrays are views of `data`."""
    data = memoryview(data)
    count = int.from_bytes(data[:8], "little")
    if not 0 < 8 * count < len(data):
        raise LostState.at("a value is empty")
    at, buffers = 0, []
    for size in (8 + 8 * count, *np.frombuffer(data, np.int64, count, 8).tolist()):
        buffers.append(data[at : at + size])
        at += size + -size % _ALIGNMENT
    if at > len(data):
        raise LostState.at("a value is cut short")
    return pickle.loads(buffers[1], buffers=buffers[2:])


def size_of(parts: Parts) -> int:
    return sum(map(len, parts))


def pieces(parts: Iterable[memoryview], size: int) -> Iterator[memoryview]:
    """The same bytes in pieces of at most `size`. Only a piece that joins parts is a copy."""
    held: Parts = []
    room = size
    for part in parts:
        while len(part) >= room:
            yield memoryview(b"".join([*held, part[:room]])) if held else part[:room]
            held, part, room = [], part[room:], size
        if len(part):
            held.append(part)
            room -= len(part)
    if held:
        yield memoryview(b"".join(held))


def new_buffer(size: int) -> Array:
    """Room to receive a packed value, in which its arrays start on cache lines."""
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    skip = -memory.ctypes.data % _ALIGNMENT
    return memory[skip : skip + size]


def write_file(path: Path, parts: Iterable[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(parts)


def map_file(path: Path) -> memoryview:
    """A file's bytes, read as they are touched. Changing them does not change the file."""
    try:
        with path.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    except (FileNotFoundError, ValueError):
        raise LostState.at(path) from None
