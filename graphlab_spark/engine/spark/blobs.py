"""How tasks write and read files in a folder, whichever store it is on.

A task opens a mounted folder itself. Any other store needs Hadoop's credentials, which Python does
not have. There a task gives Spark a file's bytes as one row, and Spark's text writer puts each row
in a file of its own, unchanged. The writer ends a row with a line separator, so the task leaves off
the file's last byte and the separator is set to that: Parquet files end in "PAR1".
"""

import json
import re
import threading
from base64 import b64decode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F

from graphlab_spark.engine.spark import rows, tasks
from graphlab_spark.engine.workers import serial
from graphlab_spark.engine.workers.spill import Loader
from graphlab_spark.engine.workers.worker import Address, Parcel, Worker
from graphlab_spark.files import literal, local_path

_LAST_BYTE = "1"
_SEGMENT_BYTES = 16 << 20  # of a value, in one file that Spark writes
_DIGITS = 20  # of each number in the header of such a file


class Blob(NamedTuple):
    """A file that a task wrote."""

    folder: str
    writer: int  # the task's partition; or in a mounted folder, the attempt
    number: int
    size: int

    @property
    def pattern(self) -> str:
        """Matches its name, of which Spark chooses a part."""
        return f"{literal(self.folder)}/part-{self.writer:05}-*c{self.number:03}.txt"


def blob_key(name: str) -> tuple[int, int] | None:
    """The writer and the number in a file's name."""
    found = re.fullmatch(r"part-(\d+)-.*c(\d+)\.txt", name)
    return (int(found[1]), int(found[2])) if found else None


class _Writer:
    """Where the running task writes."""

    def __init__(self, folder: str) -> None:
        self.folder, self.mounted = folder, local_path(folder)
        self.files, self.lock = 0, threading.Lock()


_writer = _Writer("")


def writing_to(folder: str, function: Callable[[tasks.Batches], None], batches: Any) -> None:
    global _writer
    _writer = _Writer(folder)
    function(batches)


def write_file(data: Any) -> Blob:
    """Write bytes that end in `_LAST_BYTE`, from a task that is `writing_to` a folder."""
    writer, task, data = _writer, tasks.context(), memoryview(data).cast("B")
    assert data[-1] == ord(_LAST_BYTE)
    with writer.lock:  # Spark numbers the files in the order of the rows.
        number, writer.files = writer.files, writer.files + 1
        if not writer.mounted:
            tasks.emit(rows.batch(Address(0, rows.FILE), 0, 0, data[:-1], len(data)))
            return Blob(writer.folder, task.partitionId(), number, len(data))
    serial.write_file(writer.mounted / f"part-{task.taskAttemptId():05}-c{number:03}.txt", [data])
    return Blob(writer.folder, task.taskAttemptId(), number, len(data))


def write_value(address: Address, value: Any) -> None:
    parts = serial.pack(value)
    if _writer.mounted:
        unfinished = _writer.mounted / f"attempt-{tasks.context().taskAttemptId()}-{id(parts)}"
        serial.write_file(unfinished, parts)  # A retried task may race with its twin.
        unfinished.replace(_value_path(_writer.mounted, address))
        return
    size = serial.size_of(parts)
    for number, piece in enumerate(serial.pieces(parts, _SEGMENT_BYTES)):
        header = "".join(f"{n:{_DIGITS}}" for n in (*address, size, number * _SEGMENT_BYTES))
        write_file(b"".join([b"#", header.encode(), piece, _LAST_BYTE.encode()]))


def reports_of(output: DataFrame, folder: str) -> list[Any]:
    """Run the job of tasks that are `writing_to` a folder, and return what they report."""
    if local_path(folder):
        return rows.in_order(output.collect())
    # Observing the write saves a second job. As JSON, since Spark 3.5 returns no nested rows.
    observation, is_report = Observation(), F.col("slot") == rows.REPORT
    reports = F.collect_list(F.when(is_report, F.struct(*rows.SCHEMA.names)))
    watched = output.observe(observation, F.to_json(reports).alias("reports"))
    _write_rows(watched.where(~is_report).select("data"), folder)
    found = json.loads(observation.get["reports"])
    pieces = ((*map(row.get, rows.NUMBERS), b64decode(row["data"])) for row in found)
    return rows.in_order(pieces)


def copy_files(spark: SparkSession, blobs: list[Blob], folder: str) -> None:
    """Have Spark copy files to another store. It chooses their new names."""
    files = spark.read.format("binaryFile").load([blob.pattern for blob in blobs])
    _write_rows(files.selectExpr("substring(content, 1, int(length) - 1) as data"), folder)


@dataclass(frozen=True)
class SavedValues:
    """Values that `write_value` put in a folder."""

    folder: str
    addresses: list[Address]
    slots: dict[int, int]  # for each slot in the folder, the slot that it is loaded into

    @property
    def mounted(self) -> Path | None:
        return local_path(self.folder)

    def loaders(self, blocks: int) -> Iterator[tuple[Address, Loader]]:
        """For a mounted folder."""
        assert self.mounted
        for address in self.addresses:
            loaded = Address(address.block % blocks, self.slots[address.slot], address.source)
            yield loaded, partial(_read_value, _value_path(self.mounted, address))

    def frame(self, spark: SparkSession, blocks: int) -> DataFrame:
        """For any other folder: the values' rows."""
        numbers = [
            f"bigint(string(substring(content, {2 + at * _DIGITS}, {_DIGITS}))) as {name}"
            for at, name in enumerate(rows.NUMBERS)
        ]
        slots = ", ".join(f"{old}L, {new}L" for old, new in self.slots.items())
        return (
            spark.read.format("binaryFile")
            .load(literal(self.folder))
            .where(f"length > {(data := 2 + len(numbers) * _DIGITS)}")
            .where("substring(content, 1, 1) = binary('#')")
            .selectExpr(*numbers, f"substring(content, {data}, int(length) - {data}) as data")
            .where(f"slot in ({', '.join(map(str, self.slots))})")
            .withColumns({"block": F.col("block") % blocks, "slot": F.expr(f"map({slots})[slot]")})
        )


def by_folder(saved: list[SavedValues]) -> list[SavedValues]:
    """Join those that share a folder, so that it is read once."""
    joined: dict[str, SavedValues] = {}
    for values in saved:
        found = joined.setdefault(values.folder, SavedValues(values.folder, [], {}))
        found.addresses.extend(values.addresses)
        found.slots.update(values.slots)
    return list(joined.values())


def load(worker: Worker, saved: list[SavedValues], batches: tasks.Batches) -> None:
    """Give a worker its values: those in mounted folders, and those in its task's rows."""
    for values in saved:
        for address, loader in values.loaders(worker.placement.blocks) if values.mounted else []:
            if address.block in worker.blocks:
                worker.hold(address, loader)
    for address, value in rows.decode(rows.of_batches(batches)):
        if isinstance(value, Parcel):
            worker.receive(value)
        else:
            worker.hold(address, worker.store.keep(value))


def _write_rows(data: DataFrame, folder: str) -> None:
    options = {"lineSep": _LAST_BYTE, "maxRecordsPerFile": "1", "compression": "none"}
    data.selectExpr("string(data)").write.mode("append").options(**options).text(folder)


def _value_path(folder: Path, address: Address) -> Path:
    return folder / "_".join(map(str, address))


def _read_value(path: Path) -> Any:
    return serial.unpack(serial.map_file(path))
