"""Runs stages under a local master, whose tasks share a disk and so need no shuffle.

Each stage is a Spark job with a task for each core, and a task takes its blocks one at a time.
"""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphlab_spark.engine import mail, session, wire, worker
from graphlab_spark.engine.stages import Stage
from graphlab_spark.engine.wire import REPORT, Address
from graphlab_spark.engine.worker import Batches
from graphlab_spark.engine.workspace import PIECES, Workspace


def run(
    workspace: Workspace, blocks: int, stages: list[Stage], report: int | None, directory: Path
) -> dict[Address, Any]:
    """Save what the last stage keeps in `directory`, and return each block's report."""
    cores, scratch = workspace.cores, workspace.folder("spool")
    assert cores and scratch.mounted
    spool = _Spool(scratch.mounted, directory, set(stages[-1].kept), blocks)
    tasks = min(blocks, cores)
    numbers = workspace.spark.range(blocks, numPartitions=tasks)
    reports: dict[Address, Any] = {Address(block, REPORT): None for block in range(blocks)}
    written: set[int] = set()
    for stage in stages:
        for slot, lengths in stage.inputs.items():
            read = spool.read_value if lengths is None else spool.read_messages
            stage.readers.setdefault(slot, partial(read, slot))
        finished_with = stage.inputs.keys() - stage.kept
        stage.kept -= written  # A value is written once, however many stages it outlives.
        written |= stage.kept
        task = worker.as_task(partial(_run_stage, stage, spool, report), cores // tasks)
        reports |= wire.decode(numbers.mapInArrow(task, PIECES).collect())
        for slot in finished_with:
            shutil.rmtree(spool.scratch / str(slot), ignore_errors=True)
    return reports


@dataclass(frozen=True)
class _Spool:
    scratch: Path
    lasting: Path
    lasting_slots: set[int]
    blocks: int

    def write_value(self, slot: int, block: int, value: Any) -> None:
        wire.write_file(self._home(slot), Address(block, slot), value)

    def read_value(self, slot: int, block: int) -> list[Any]:
        return [wire.read_file(self._home(slot), Address(block, slot))]

    def write_messages(self, slot: int, sender: int, messages: Iterable[Any]) -> None:
        cache_bytes = session.machine_memory() // 4 // self.blocks
        mail.write(self._mail(slot, sender), messages, cache_bytes)

    def read_messages(self, slot: int, block: int) -> list[Any]:
        senders = range(self.blocks)
        return [mail.read(self._mail(slot, sender), block, self.blocks) for sender in senders]

    def _home(self, slot: int) -> Path:
        return self.lasting if slot in self.lasting_slots else self.scratch / str(slot)

    def _mail(self, slot: int, sender: int) -> Path:
        return self.scratch / str(slot) / f"from-{sender}"


def _run_stage(
    stage: Stage, spool: _Spool, report: int | None, batches: Batches
) -> Iterator[pa.RecordBatch]:
    for block in [number for batch in batches for number in batch["id"].to_pylist()]:
        for slot, value, is_exchange in stage.run(block, {}):
            if slot == report:
                yield from wire.encode(Address(block, REPORT), value)
            else:
                (spool.write_messages if is_exchange else spool.write_value)(slot, block, value)
            del value
