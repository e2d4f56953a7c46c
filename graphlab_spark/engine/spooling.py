"""Runs stages under a local master, whose tasks share a disk and so need no shuffle.

One Spark job has a task for each core. In each stage, the tasks take whichever block is free.
"""

import fcntl
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from graphlab_spark.engine import mail, session, wire, worker
from graphlab_spark.engine.stages import Stage
from graphlab_spark.engine.wire import Address
from graphlab_spark.engine.worker import Batches
from graphlab_spark.engine.workspace import Workspace


def run(
    workspace: Workspace, blocks: int, stages: list[Stage], report: int | None, directory: Path
) -> list[Any]:
    """Save what the last stage keeps in `directory`, and return each block's report."""
    cores, scratch = workspace.cores, workspace.folder("spool")
    assert cores and scratch.mounted
    spool = _Spool(scratch.mounted, directory, stages[-1].kept - {report}, blocks)
    written: set[int] = set()
    finished_with = [stage.inputs.keys() - stage.kept for stage in stages]
    for stage in stages:
        for slot, lengths in stage.inputs.items():
            read = spool.read_value if lengths is None else spool.read_messages
            stage.readers.setdefault(slot, partial(read, slot))
        stage.kept -= written  # A value is written once, however many stages it outlives.
        written |= stage.kept
    tasks = min(blocks, cores)
    # Not in the work directory, which may be a mount without locks.
    with tempfile.TemporaryDirectory(prefix="graphlab-", ignore_cleanup_errors=True) as locks:
        work = partial(_run_stages, stages, finished_with, spool, Path(locks))
        numbers = workspace.spark.range(tasks, numPartitions=tasks)
        numbers.mapInArrow(worker.as_task(work, cores // tasks), "id long").collect()
    return [None if report is None else spool.read_value(report, b)[0] for b in range(blocks)]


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


def _run_stages(
    stages: list[Stage], finished_with: list[set[int]], spool: _Spool, locks: Path, rows: Batches
) -> Batches:
    for number, stage in enumerate(stages):
        for block in _undone_blocks(locks / str(number), spool.blocks):
            for slot, value, is_exchange in stage.run(block, {}):
                (spool.write_messages if is_exchange else spool.write_value)(slot, block, value)
                del value
        for slot in finished_with[number]:
            shutil.rmtree(spool.scratch / str(slot), ignore_errors=True)
    return rows


def _undone_blocks(locks: Path, blocks: int) -> Iterator[int]:
    """The blocks that fall to this task. It ends when all are done, by whichever task.

    A task only waits for one that is at work, and takes over the block of one that dies.
    """
    locks.mkdir(exist_ok=True)
    for mode in (fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_EX):
        for block in range(blocks):
            with (locks / str(block)).open("ab", buffering=0) as mark, suppress(BlockingIOError):
                fcntl.flock(mark, mode)
                if not mark.seek(0, 2):
                    yield block
                    mark.write(b"done")
