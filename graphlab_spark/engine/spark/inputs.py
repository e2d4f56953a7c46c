"""Reads DataFrames once, in parallel, into chunks that any number of blocks can share out."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from pyspark.sql import DataFrame

from graphlab_spark.engine.spark import blobs, rows, tasks
from graphlab_spark.engine.spark.machine import Machine
from graphlab_spark.engine.spark.workspace import Folder, Workspace
from graphlab_spark.engine.workers.worker import Address

# Turns one partition into chunks, and returns a small summary of it.
Encode = Callable[[tasks.Batches], Generator[Any, None, Any]]


@dataclass(frozen=True)
class SavedChunks:
    folder: Folder
    chunks: list[Address]  # A chunk goes to its address's block, modulo the number of blocks.
    summaries: list[Any]

    def lengths(self, blocks: int) -> list[int]:
        counts = [0] * blocks
        for address in self.chunks:
            counts[address.block % blocks] += 1
        return counts

    def loaded_into(self, slot: int) -> blobs.SavedValues:
        return blobs.SavedValues(self.folder.path, self.chunks, {a.slot: slot for a in self.chunks})


def save_chunks(workspace: Workspace, inputs: list[tuple[DataFrame, Encode]]) -> list[SavedChunks]:
    """Encode several frames in one Spark job."""
    folder = workspace.folder("input")
    frames = [
        frame.mapInArrow(
            tasks.as_task(partial(blobs.writing_to, folder.path, partial(_encode, encoder, slot))),
            rows.SCHEMA,
        )
        for slot, (frame, encoder) in enumerate(inputs)
    ]
    saved = [SavedChunks(folder, [], []) for _ in inputs]
    for slot, chunks, summary, machine in blobs.reports_of(union(frames), folder.path):
        saved[slot].chunks.extend(chunks)
        saved[slot].summaries.append(summary)
        workspace.machines.add(machine)
    return saved


def union(frames: list[DataFrame]) -> DataFrame:
    return reduce(lambda first, second: first.union(second), frames)


def _encode(encoder: Encode, slot: int, batches: tasks.Batches) -> None:
    task = tasks.context()
    chunks, addresses = encoder(batches), list[Address]()
    while True:
        try:
            chunk = next(chunks)
        except StopIteration as end:
            return rows.report((slot, addresses, end.value, Machine.this()), slot)
        # A prime keeps neighbouring partitions from filling the same blocks. A retry may read
        # other rows, so each attempt has names of its own.
        block = task.partitionId() * 7919 + len(addresses)
        addresses.append(Address(block, slot, task.taskAttemptId() << 24 | len(addresses)))
        blobs.write_value(addresses[-1], chunk)
