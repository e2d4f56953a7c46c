"""Python values as files, or as Spark rows with their arrays cut into pieces and not copied."""

import pickle
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from graphlab_spark.errors import GraphLabError

# Spark 3.5 puts 10,000 rows in an Arrow batch, which must stay under 2 GiB.
PIECE = 1 << 16
_BATCH = 64 * PIECE
_NUMBERS = ["block", "slot", "source", "parts", "part", "size", "offset"]
COLUMNS = [*_NUMBERS, "data"]


REPORT = -1  # The slot of small values that go back to the driver.


class Address(NamedTuple):
    block: int  # where it goes
    slot: int  # which handle it belongs to
    source: int = 0  # tells apart the messages of one exchange


class LostState(GraphLabError):
    @staticmethod
    def at(place: object) -> "LostState":
        return LostState(
            f"Saved state is missing or damaged ({place}). Something changed the work directory "
            "during the run, or the executors do not share it. Run the job again."
        )


def encode(address: Address, value: Any) -> Iterator[pa.RecordBatch]:
    buffers: list[memoryview] = []

    def keep_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < PIECE:
            return True
        buffers.append(buffer.raw())
        return False

    buffers.insert(0, memoryview(pickle.dumps(value, protocol=5, buffer_callback=keep_inside)))
    for part, buffer in enumerate(buffers):
        for start in range(0, len(buffer), _BATCH):
            data = buffer[start : start + _BATCH]
            cuts = np.append(np.arange(0, len(data), PIECE), len(data))
            count = len(cuts) - 1
            fixed = [np.full(count, n) for n in (*address, len(buffers), part, len(buffer))]
            memory = [None, pa.py_buffer(cuts.astype(np.int32)), pa.py_buffer(data)]
            pieces = pa.Array.from_buffers(pa.binary(), count, memory)
            yield pa.record_batch([*fixed, start + cuts[:-1], pieces], names=COLUMNS)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A retried task may race with its twin, so a file appears whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{uuid.uuid4().hex}")
    with unfinished.open("wb") as file:
        yield file
    unfinished.replace(path)


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        raise LostState.at(path) from None


def write_file(directory: Path, address: Address, value: Any) -> None:
    with writing(directory / "-".join(map(str, address))) as file:
        pickle.dump(value, file, protocol=5)


def read_file(directory: Path, address: Address) -> Any:
    with reading(directory / "-".join(map(str, address))) as file:
        return pickle.load(file)


def emit(directory: Path | None, address: Address, value: Any) -> Iterator[pa.RecordBatch]:
    """Save a value as a file if there is a mounted directory, and otherwise make rows of it."""
    if directory:
        write_file(directory, address, value)
    else:
        yield from encode(address, value)


def pieces_of(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        numbers = (batch[name].to_numpy().tolist() for name in _NUMBERS)
        yield from zip(*numbers, (piece.as_buffer() for piece in batch["data"]), strict=True)


def decode(pieces: Iterable[tuple[Any, ...]]) -> dict[Address, Any]:
    """Put values together again from their rows, in any order."""
    buffers: dict[Address, dict[int, np.ndarray]] = defaultdict(dict)
    seen: dict[tuple[Address, int], set[int]] = defaultdict(set)
    expected: dict[Address, int] = {}
    for block, slot, source, parts, part, size, offset, data in pieces:
        address = Address(block, slot, source)
        expected[address] = parts
        if part not in buffers[address]:
            buffers[address][part] = np.empty(size, np.uint8)
        buffers[address][part][offset : offset + len(data)] = np.frombuffer(data, np.uint8)
        seen[address, part].add(offset)

    values = {}
    for address, found in buffers.items():
        whole = (len(seen[address, p]) * PIECE >= len(buffer) for p, buffer in found.items())
        if len(found) != expected[address] or not all(whole):
            raise LostState.at(f"block {address.block}")
        head, *arrays = (found[part].data for part in range(len(found)))
        values[address] = pickle.loads(head, buffers=arrays)
    return values
