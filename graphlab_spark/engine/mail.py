"""One block's messages as a file, which ends with where each of them starts."""

import mmap
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from graphlab_spark.engine import wire
from graphlab_spark.engine.kernels import Array
from graphlab_spark.engine.selections import Selections, take


class _Pointer(NamedTuple):
    """In place of a message: some rows of a value whose arrays lie earlier in the file."""

    pickled: bytes
    arrays: list[slice]
    route: Array | slice


def write(path: Path, messages: Iterable[Any], cache_bytes: int) -> None:
    """`cache_bytes` is how much of the file can be expected to stay in the system's cache."""
    with wire.writing(path) as file:
        if isinstance(messages, Selections) and _is_cheaper_whole(messages, cache_bytes):
            messages = _write_whole(file, messages)
        places = []
        for message in messages:
            places.append(file.tell())
            pickle.dump(message, file, protocol=5)
        file.write(np.array(places, np.int64).tobytes())


def read(path: Path, block: int, blocks: int) -> Any:
    with wire.reading(path) as file:
        file.seek(8 * (block - blocks), 2)
        file.seek(int(np.frombuffer(file.read(8), np.int64)[0]))
        message = pickle.load(file)
        if not isinstance(message, _Pointer):
            return message
        # Privately, as some mounts allow no other mapping. Nothing writes to it, so none is copied.
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    values = pickle.loads(message.pickled, buffers=[mapped[span] for span in message.arrays])
    return take(values, message.route)


def _is_cheaper_whole(selections: Selections, cache_bytes: int) -> bool:
    """With many blocks a row is sent many times, and its number is shorter than it is."""
    size, rows = selections.values.nbytes, len(selections.values)
    sent = sum(len(route) for route in selections.routes if not isinstance(route, slice))
    return 0 < size <= cache_bytes and size + 4 * sent < sent * size / rows


def _write_whole(file: BinaryIO, selections: Selections) -> list[_Pointer]:
    buffers: list[pickle.PickleBuffer] = []
    pickled, arrays = pickle.dumps(selections.values, 5, buffer_callback=buffers.append), []
    for buffer in buffers:
        file.write(bytes(-file.tell() % 64))  # NumPy would copy an array that is not aligned.
        start = file.tell()
        arrays.append(slice(start, start + file.write(buffer.raw())))
    return [_Pointer(pickled, arrays, route) for route in selections.routes]
