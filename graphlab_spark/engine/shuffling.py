"""Runs stages as one Spark job, with a task for each block and a shuffle for each exchange."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from graphlab_spark.engine import wire, worker
from graphlab_spark.engine.stages import NUMBER, Node, Result, Stage
from graphlab_spark.engine.stash import union
from graphlab_spark.engine.wire import REPORT, Address
from graphlab_spark.engine.worker import Batches
from graphlab_spark.engine.workspace import PIECES, Folder, Workspace

Stages = list[tuple[Stage, list[Node]]]


@dataclass(frozen=True)
class Shuffles:
    workspace: Workspace
    blocks: int
    threads: int | None

    def run(self, stages: Stages, report: int | None, folder: Folder) -> list[Any]:
        """Save what the last stage keeps in `folder`, and return each block's report."""
        finish = partial(_save, report, folder.mounted)
        reports = self.workspace.save(self._chain(stages, finish, PIECES), folder)
        if len(reports) != self.blocks:
            raise wire.LostState.at(f"{self.blocks - len(reports)} block(s)")
        return [value for _, value in sorted(reports.items())]

    def rows(self, stages: Stages, schema: StructType) -> DataFrame:
        """The rows of the Arrow tables that the last stage keeps."""
        return self._chain(stages, _rows, schema)

    def _chain(
        self, stages: Stages, finish: Callable[..., Batches], schema: StructType
    ) -> DataFrame:
        def run(
            function: Callable[..., Batches], stage: Stage, rows: DataFrame, schema: Any
        ) -> Any:
            return rows.mapInArrow(worker.as_task(partial(function, stage), self.threads), schema)

        # Most stages read the same saved values, and each call to Spark takes milliseconds.
        load = cache(lambda reads: list(map(self._by_block, self._load(reads))))
        *early, (last, last_reads) = stages
        messages = None
        for stage, reads in early:
            rows = self._feed(reads, load(tuple(reads)), messages)
            messages = run(_send, stage, rows, PIECES)
        return run(finish, last, self._feed(last_reads, load(tuple(last_reads)), messages), schema)

    def _feed(
        self, reads: list[Node], saved: list[DataFrame], messages: DataFrame | None
    ) -> DataFrame:
        """One partition for each block, with its messages and its saved values."""
        if messages is not None:
            frames = [*saved, self._by_block(messages)]
        elif not saved:
            return self._roll_call(partitions=self.blocks)
        elif all(node.lengths and not all(node.lengths) for node in reads):
            frames = [*saved, self._by_block(self._roll_call(partitions=1))]
        else:
            frames = saved
        rows = union(frames)
        return rows.coalesce(1) if self.blocks == 1 else rows.repartition(self.blocks, "key")

    def _by_block(self, rows: DataFrame) -> DataFrame:
        if self.blocks == 1:
            return rows
        rows = rows.withColumn("key", self._key)
        if self.workspace.spark.version.startswith(("3.", "4.0")):
            return rows
        # From 4.1 a union keeps a common partitioning and the last shuffle is left out,
        # so the stages of a job all read one shuffle of the graph.
        return rows.repartition(self.blocks, "key")

    @cached_property
    def _key(self) -> Column:
        keys = ", ".join(map(str, partition_keys(self.workspace.spark, self.blocks)))
        return F.expr(f"array({keys})[int(block)]")

    def _load(self, reads: tuple[Node, ...]) -> Iterator[DataFrame]:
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


def _results(stage: Stage, batches: Batches) -> Iterator[tuple[int, Iterator[Result]]]:
    """Run the stage on the block, or blocks, that the rows are addressed to."""
    arrived: dict[int, dict[int, list[Any]]] = defaultdict(lambda: defaultdict(list))
    decoded = wire.decode(wire.pieces_of(batches))
    for address in sorted(decoded):
        arrived[address.block][address.slot].append(decoded.pop(address))
    for block in sorted(arrived):
        yield block, stage.run(block, arrived.pop(block))


def _send(stage: Stage, batches: Batches) -> Iterator[pa.RecordBatch]:
    for block, results in _results(stage, batches):
        for slot, value, is_exchange in results:
            for to, message in enumerate(value) if is_exchange else [(block, value)]:
                yield from wire.encode(Address(to, slot, block), message)
            del value


def _save(
    report: int | None, directory: Path | None, stage: Stage, batches: Batches
) -> Iterator[pa.RecordBatch]:
    """Every block that ran sends a report, if only an empty one."""
    for block, results in _results(stage, batches):
        reported = None
        for slot, value, _ in results:
            if slot == report:
                reported = value
            else:
                yield from wire.emit(directory, Address(block, slot), value)
        yield from wire.encode(Address(block, REPORT), reported)


def _rows(stage: Stage, batches: Batches) -> Iterator[pa.RecordBatch]:
    for _, results in _results(stage, batches):
        for result in results:
            for table in result.value:
                yield from table.to_batches(max_chunksize=8192)


def partition_keys(spark: SparkSession, blocks: int) -> list[int]:
    """For each partition, a key that Spark's hash sends to it."""
    query = f"select transform(sequence(0, {30 * blocks}), key -> pmod(hash(key), {blocks}))"
    (places,) = spark.sql(query).collect()[0]
    keys = {place: key for key, place in enumerate(places)}
    return [keys[block] for block in range(blocks)]
