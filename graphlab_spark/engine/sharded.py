"""The runner for a graph of any size: the function stays on the driver, the blocks in Spark.

Calls are noted and not run until a value is needed, or until enough exchanges have piled up.
Then one Spark job runs them all, with a shuffle for each exchange, and saves every
result that the algorithm still refers to. So lineage stays short, and a lost executor costs one
job at most.
"""

import itertools
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from graphlab_spark.engine import session, wire, worker
from graphlab_spark.engine.checkpoints import Checkpoints
from graphlab_spark.engine.journal import Journal
from graphlab_spark.engine.protocol import Blocks, Engine, T
from graphlab_spark.engine.stages import NUMBER, REPORT, Node, Stage, plan_stages
from graphlab_spark.engine.stash import Stash, union
from graphlab_spark.engine.wire import Address, LostState
from graphlab_spark.engine.worker import Batches
from graphlab_spark.engine.workspace import Folder, Workspace

EXCHANGES_PER_JOB = 12


@dataclass(frozen=True)
class Saved:
    folder: Folder
    addresses: list[list[Address]]  # for each block
    holders: int  # The first so many blocks hold the value.


class ShardedEngine(Engine):
    def __init__(
        self,
        workspace: Workspace,
        blocks: int,
        journal: Journal | None = None,
        threads: int | None = None,
        memory: int = 4 << 30,
    ) -> None:
        super().__init__(blocks, journal, memory)
        self.workspace = workspace
        self.checkpoints: Checkpoints | None = None
        self._threads = threads
        self._promised: tuple[str, float, float, str] | None = None
        self._slots = itertools.count(NUMBER + 1)
        self._unsaved: weakref.WeakSet[Blocks[Any]] = weakref.WeakSet()

    def numbers(self) -> Blocks[int]:
        return Blocks(Node(NUMBER))

    def deal(self, stash: Stash, among: int | None = None) -> Blocks[list[Any]]:
        """Share out the chunks of an input, among all blocks or the first few. Each gets a list."""
        among = among or self.blocks
        saved = Saved(stash.folder, [[] for _ in range(self.blocks)], among)
        for address in stash.chunks:
            saved.addresses[address.block % among].append(address)
        lengths = list(map(len, saved.addresses))
        return Blocks(Node(next(self._slots), saved=saved, lengths=lengths))

    def map(self, function: Callable[..., T], *args: Any) -> Blocks[T]:
        return self._note(function, args, is_exchange=False)

    def exchange(self, send: Callable[..., list[T]], *args: Any) -> Blocks[list[T]]:
        if self.blocks == 1:
            return self.map(send, *args)
        if _level(_nodes(args)) >= EXCHANGES_PER_JOB:
            self._run(None)
        return self._note(send, args, is_exchange=True)

    def collect(self, small: Blocks[T]) -> list[T]:
        return self._run(self.map(_same, small).inner)

    def save(self) -> None:
        if self._unsaved:
            self._run(None)

    def forget(self, handle: Blocks[Any]) -> None:
        self._unsaved.discard(handle)

    def progress(self, done: float, total: float, unit: str) -> None:
        self._promised = (self.journal.current, done, total, unit)

    def frame(self, tables: Blocks[Any], schema: StructType) -> DataFrame:
        """The rows of each block's Arrow tables. Nothing runs until the frame is used."""
        target = self.map(_same, tables).inner
        rows, stage = self._chain([target])
        return rows.mapInArrow(worker.as_task(partial(_emit_rows, stage), self._threads), schema)

    def _note(self, function: Callable[..., Any], args: Any, is_exchange: bool) -> Blocks[Any]:
        nodes = _nodes(args)
        handle: Blocks[Any] = Blocks(
            Node(next(self._slots), function, nodes, is_exchange, _level(nodes))
        )
        self._unsaved.add(handle)
        return handle

    def _run(self, report: Node | None) -> list[Any]:
        live = sorted((handle.inner for handle in self._unsaved), key=lambda node: node.slot)
        checkpoints = self.checkpoints
        folder, reports = (
            checkpoints.next_job() if checkpoints else (self.workspace.folder("state"), None)
        )
        if reports is None:
            reports = self._compute(live, report, folder)
            if checkpoints:
                checkpoints.record(folder, reports)
        for node in live:
            node.function, node.args = None, ()
            addresses = [[Address(block, node.slot)] for block in range(self.blocks)]
            node.saved = Saved(folder, addresses, self.blocks)
        self._unsaved.clear()
        if self._promised and self._promised[0] == self.journal.current:
            self.journal.progress(*self._promised[1:])
        (checkpoints or self.workspace).sweep()
        return reports

    def _compute(self, live: list[Node], report: Node | None, folder: Folder) -> list[Any]:
        rows, stage = self._chain([*live, report] if report else live)
        task = partial(_save, stage, report.slot if report else None, folder.mounted)
        pieces = rows.mapInArrow(worker.as_task(task, self._threads), wire.SCHEMA)
        with session.described(self.workspace.spark, self.journal.current):
            reports = self.workspace.save(pieces, folder)
        if len(reports) != self.blocks:
            raise LostState.at(f"{self.blocks - len(reports)} block(s)")
        return [value for _, value in sorted(reports.items())]

    def _chain(self, targets: list[Node]) -> tuple[DataFrame, Stage]:
        """The last stage of a job, and the frame that feeds it."""
        *early, (last, last_reads) = plan_stages(targets, self.blocks)
        messages = None
        for stage, reads in early:
            rows = self._feed(stage, reads, messages)
            messages = rows.mapInArrow(
                worker.as_task(partial(_send, stage), self._threads), wire.SCHEMA
            )
        return self._feed(last, last_reads, messages), last

    def _feed(self, stage: Stage, reads: list[Node], messages: DataFrame | None) -> DataFrame:
        """One partition for each block, with its messages and its saved values."""
        for node in reads:
            if directory := node.saved.folder.mounted:
                stage.files[node.slot] = (directory, node.saved.addresses)
        remote = [node for node in reads if node.slot not in stage.files]
        frames = [*self._load(remote), *([] if messages is None else [messages])]
        if not frames:
            return self._roll_call(partitions=self.blocks)
        if messages is None and all(node.lengths and not all(node.lengths) for node in remote):
            frames.append(self._roll_call(partitions=1))
        if self.blocks == 1:
            return union(frames).coalesce(1)
        key = F.expr(f"array({', '.join(map(str, _partition_keys(self.blocks)))})[int(block)]")
        frames = [frame.withColumn("key", key) for frame in frames]
        if len(frames) > 1 and not self.workspace.spark.version.startswith(("3.", "4.0")):
            # From 4.1 a union keeps a common partitioning and the last shuffle is left out,
            # so the stages of a job all read one shuffle of the graph.
            frames = [frame.repartition(self.blocks, "key") for frame in frames]
        return union(frames).repartition(self.blocks, "key")

    def _load(self, reads: list[Node]) -> Iterator[DataFrame]:
        by_folder: dict[tuple[Folder, int], dict[int, int]] = defaultdict(dict)
        for node in reads:
            if first := next(itertools.chain(*node.saved.addresses), None):
                by_folder[node.saved.folder, node.saved.holders][first.slot] = node.slot
        for (folder, holders), slots in by_folder.items():
            pairs = sorted(slots.items())
            renamed = f"map({', '.join(f'{old}L, {new}L' for old, new in pairs)})[slot]"
            yield (
                self.workspace.load(folder)
                .where(f"slot in ({', '.join(str(old) for old, _ in pairs)})")
                .withColumns({"slot": F.expr(renamed), "block": F.col("block") % holders})
            )

    def _roll_call(self, partitions: int) -> DataFrame:
        """A row for every block, so that one with no rows of its own still runs."""
        row = next(wire.encode(Address(0, NUMBER), None)).to_pylist()[0]
        row |= {"block": "id", "data": f"X'{row['data'].hex()}'"}
        blocks = self.workspace.spark.range(self.blocks, numPartitions=partitions)
        return blocks.selectExpr(*(f"{value} as {name}" for name, value in row.items()))


def _same(value: T) -> T:
    return value


def _nodes(args: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(arg.inner if isinstance(arg, Blocks) else arg for arg in args)


def _level(args: tuple[Any, ...]) -> int:
    return max((arg.ready for arg in args if isinstance(arg, Node)), default=0)


def _send(stage: Stage, batches: Batches) -> Iterator[pa.RecordBatch]:
    for address, value in stage.run(batches):
        yield from wire.encode(address, value)


def _save(
    stage: Stage, report: int | None, directory: Path | None, batches: Batches
) -> Iterator[pa.RecordBatch]:
    """Every block that ran sends a report, if only an empty one."""
    reports: dict[int, Any] = {}
    for address, value in stage.run(batches):
        reports.setdefault(address.block, None)
        if address.slot == report:
            reports[address.block] = value
        else:
            yield from wire.emit(directory, address, value)
    for block, value in reports.items():
        yield from wire.encode(Address(block, REPORT), value)


def _emit_rows(stage: Stage, batches: Batches) -> Iterator[pa.RecordBatch]:
    for _, tables in stage.run(batches):
        for table in tables:
            yield from table.to_batches(max_chunksize=8192)


@cache
def _partition_keys(blocks: int) -> list[int]:
    """For each partition, a key that Spark's hash sends to it."""
    from sklearn.utils import murmurhash3_32

    keys: dict[int, int] = {}
    candidates = itertools.count()
    while len(keys) < blocks:
        key = next(candidates)
        keys.setdefault(murmurhash3_32(key, seed=42) % blocks, key)
    return [keys[block] for block in range(blocks)]
