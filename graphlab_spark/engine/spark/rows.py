"""Python values as Spark rows, each with a piece of the value's bytes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql.types import BinaryType, LongType, StructField, StructType

from graphlab_spark.engine.errors import LostState
from graphlab_spark.engine.spark import tasks
from graphlab_spark.engine.workers import serial
from graphlab_spark.engine.workers.worker import Address

NUMBERS = ["block", "slot", "source", "size", "offset"]
SCHEMA = StructType(
    [*(StructField(name, LongType()) for name in NUMBERS), StructField("data", BinaryType())]
)
REPORT = -2  # The slot of small values that go back to the driver.
FILE = -3  # The slot of a row whose data becomes a file.
# The JVM copies a row several times, which is quickest while it fits the cache.
_ROW_BYTES = 128 << 10
_BATCH_BYTES = 2 << 20


def batch(address: Address, size: int, offset: int, data: Any, row_bytes: int) -> pa.RecordBatch:
    """The rows for the bytes of a value of this `size`, from `offset` on."""
    cuts = np.append(np.arange(0, len(data), row_bytes), len(data))
    count = len(cuts) - 1
    memory = [None, pa.py_buffer(cuts.astype(np.int32)), pa.py_buffer(data)]
    columns = [np.full(count, number) for number in (*address, size)]
    columns += [offset + cuts[:-1], pa.Array.from_buffers(pa.binary(), count, memory)]
    return pa.record_batch(columns, names=SCHEMA.names)


def encode(address: Address, value: Any) -> Iterator[pa.RecordBatch]:
    parts = serial.pack(value)
    size = serial.size_of(parts)
    for number, piece in enumerate(serial.pieces(parts, _BATCH_BYTES)):
        yield batch(address, size, number * _BATCH_BYTES, piece, _ROW_BYTES)


def send(address: Address, value: Any) -> None:
    """Make a value part of this task's output."""
    for rows in encode(address, value):
        tasks.emit(rows)


def report(value: Any, source: int = 0) -> None:
    """Send a report to the driver. Spark may run the frames of a union in one task, so each of
    those needs a `source` of its own."""
    send(Address(tasks.context().partitionId(), REPORT, source), value)


def of_batches(batches: tasks.Batches) -> Iterator[tuple[Any, ...]]:
    for rows in batches:
        if "data" not in rows.schema.names:  # The task was only started, and has no input.
            continue
        numbers = (rows[name].to_numpy().tolist() for name in NUMBERS)
        yield from zip(*numbers, (piece.as_buffer() for piece in rows["data"]), strict=True)


def decode(rows: Any) -> Iterator[tuple[Address, Any]]:
    """Put values together again from their rows, which may come in any order, or twice."""
    unfinished: dict[Address, tuple[Any, int]] = {}
    seen = set()
    for block, slot, source, size, offset, data in rows:
        address = Address(block, slot, source)
        if (address, offset) in seen:
            continue
        seen.add((address, offset))
        memory, filled = unfinished.pop(address, None) or (serial.new_buffer(size), 0)
        piece = np.frombuffer(data, np.uint8)
        memory[offset : offset + len(piece)] = piece
        if (filled := filled + len(piece)) == size:
            yield address, serial.unpack(memory)
        else:
            unfinished[address] = memory, filled
        del memory
    if unfinished:
        raise LostState.at(f"block {next(iter(unfinished)).block}")


def in_order(rows: Any) -> list[Any]:
    """The values in these rows, in the order of their addresses."""
    rows = list(rows)
    if len({tuple(row[: len(NUMBERS)]) for row in rows}) < len(rows):
        raise LostState.at("two tasks reported under one name")
    return [value for _, value in sorted(decode(rows), key=lambda pair: pair[0])]
