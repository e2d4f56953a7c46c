"""Reading a DataFrame once, in parallel, into chunks that any number of blocks can share out."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from graphlab_spark.engine import wire, worker
from graphlab_spark.engine.wire import REPORT, Address
from graphlab_spark.engine.worker import Batches
from graphlab_spark.engine.workspace import PIECES, Folder, Workspace

# Turns one partition into chunks, and returns a small summary of it.
Packer = Callable[[Batches], Generator[Any, None, Any]]


@dataclass(frozen=True)
class Stash:
    folder: Folder
    chunks: list[Address]  # A chunk goes to its address's block, modulo the number of blocks.
    summaries: list[Any]


def stash(workspace: Workspace, inputs: list[tuple[DataFrame, Packer]]) -> list[Stash]:
    """Pack several frames in one Spark job."""
    folder = workspace.folder("input")
    frames = [
        frame.mapInArrow(worker.as_task(partial(_pack, packer, slot, folder.mounted)), PIECES)
        for slot, (frame, packer) in enumerate(inputs)
    ]
    stashes = [Stash(folder, [], []) for _ in inputs]
    for address, (chunks, summary) in sorted(workspace.save(union(frames), folder).items()):
        stashes[address.source].chunks.extend(chunks)
        stashes[address.source].summaries.append(summary)
    return stashes


def union(frames: list[DataFrame]) -> DataFrame:
    return reduce(lambda first, second: first.union(second), frames)


def _pack(
    packer: Packer, slot: int, directory: Path | None, batches: Batches
) -> Iterator[pa.RecordBatch]:
    task = worker.context()
    chunks, addresses = packer(batches), list[Address]()
    while True:
        try:
            chunk = next(chunks)
        except StopIteration as end:
            yield from wire.encode(
                Address(task.partitionId(), REPORT, slot), (addresses, end.value)
            )
            return
        # A prime keeps neighbouring partitions from filling the same blocks. A retry may read
        # other rows, so each attempt has names of its own.
        block = task.partitionId() * 7919 + len(addresses)
        addresses.append(Address(block, slot, task.taskAttemptId() << 24 | len(addresses)))
        yield from wire.emit(directory, addresses[-1], chunk)
