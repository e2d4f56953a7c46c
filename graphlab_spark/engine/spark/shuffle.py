"""The engine for clusters that allow no barrier stage, or no connections between executors.

The algorithm's function stays on the driver. The calls up to a total become one Spark job, with a
task for each worker and a shuffle for each exchange. What the algorithm still refers to then stays
in the executors' cache. If that is lost, the run goes back to its last checkpoint.
"""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from graphlab_spark.engine.errors import LostState
from graphlab_spark.engine.journal import Journal
from graphlab_spark.engine.plan import Plan
from graphlab_spark.engine.spark import blobs, rows, session, tasks
from graphlab_spark.engine.spark.attempt import Attempt, Outcome, partition_key
from graphlab_spark.engine.spark.inputs import union
from graphlab_spark.engine.workers.allocator import reusing_memory
from graphlab_spark.engine.workers.deferred import DeferredEngine
from graphlab_spark.engine.workers.spill import Store
from graphlab_spark.engine.workers.stages import Deferred, Stage, plan_stages
from graphlab_spark.engine.workers.worker import Address, Parcel, Worker
from graphlab_spark.files import is_connect

_EXCHANGES_PER_JOB = 12
# Spark keeps a job's shuffle files until it ends, so large rounds get shorter jobs.
_SHUFFLE_PER_WORKER = 8 << 30


def run(
    attempt: Attempt, spark: SparkSession, journal: Journal, new_folder: Callable[[], str]
) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="graphlab-log-") as directory, tasks.one_blas_thread():
        engine = ShuffleEngine(attempt, spark, journal, new_folder, attempt.log_store(directory))
        try:
            return replace(attempt.run_on(engine), folder=engine.folder)
        finally:
            engine.release(set())


@dataclass(eq=False)
class _Held:
    """Rows of values, already in their workers' partitions."""

    frame: DataFrame
    slots: set[int]
    is_cached: bool = True


class ShuffleEngine(DeferredEngine):
    keeps_order = False

    def __init__(
        self,
        attempt: Attempt,
        spark: SparkSession,
        journal: Journal,
        new_folder: Callable[[], str],
        log: Store,
    ) -> None:
        plan, self._attempt, self._new_folder = attempt.plan, attempt, new_folder
        rounds = _SHUFFLE_PER_WORKER * plan.workers // max(plan.round_bytes, 1)
        self.most_exchanges = max(min(rounds, _EXCHANGES_PER_JOB), 1)
        self.folder = ""  # the last that was written to
        self._spark = session.for_our_jobs(spark)
        self._key = partition_key(spark, attempt.plan.placement)
        self._promised: tuple[str, float, float, str] | None = None
        self._held = [
            self._load(saved, plan.sharding.blocks)
            for saved in attempt.saved
            if saved.addresses and not saved.mounted
        ]
        super().__init__(
            plan.sharding.blocks, journal, plan.sharding.budget, attempt.checkpointing, log
        )

    def progress(self, done: float, total: float, unit: str) -> None:
        self._promised = (self.journal.current, done, total, unit)

    def release(self, needed: set[int]) -> None:
        """Free the cached rows of values that nothing refers to any more."""
        for held in [held for held in self._held if not held.slots & needed]:
            self._held.remove(held)
            if held.is_cached and not is_connect(self._spark):  # Connect frees them itself.
                with suppress(Exception):  # Spark also does, at its next garbage collection.
                    held.frame._jdf.queryExecution().logical().rdd().unpersist(False)

    def _compute(self, live: list[Deferred], wanted: list[Deferred], writes: bool) -> list[Any]:
        if writes:  # A job either writes files or fills the cache, so the rest must wait.
            return self._run(plan_stages([], wanted), writes)
        reports = super()._compute(live, wanted, writes)
        self.release({value.slot for value in live})
        if self._promised and self._promised[0] == self.journal.current:
            self.journal.progress(*self._promised[1:])
        return reports

    def _run(self, stages: list[Stage], writes: bool = False) -> list[list[Any]]:
        made = {call.slot for stage in stages for call in stage.calls}
        plan, output, self.folder = self._attempt.plan, None, self._new_folder() if writes else ""
        for stage in stages:
            earlier = stage.inputs.keys() - made
            mounted = [
                saved
                for saved in self._attempt.saved
                if saved.mounted and earlier & set(saved.slots.values())
            ]
            is_last = stage is stages[-1]
            task: Any = _Task(stage, plan, stage.kept & made, mounted, is_last, writes)
            task = partial(blobs.writing_to, self.folder, task) if writes and is_last else task
            output = self._input_rows(earlier, output).mapInArrow(
                tasks.as_task(task, plan.threads), rows.SCHEMA
            )
        assert output is not None
        with session.described(self._spark, self.journal.current):
            reports = self._finish(output, stages[-1].kept & made, writes)
        if len(reports) != plan.workers:
            raise LostState.at(f"{plan.workers - len(reports)} worker(s)")
        return [values for worker in reports for values in worker]

    def _finish(self, output: DataFrame, kept: set[int], writes: bool) -> list[Any]:
        if writes:
            return blobs.reports_of(output, self.folder)
        if kept:
            output = self._by_worker(output).localCheckpoint(eager=False)
            self._held.append(_Held(output, kept))
        reports = output.where(F.col("slot") == rows.REPORT).select(*rows.SCHEMA.names)
        return rows.in_order(reports.collect())

    def _input_rows(self, slots: set[int], messages: DataFrame | None) -> DataFrame:
        """A partition for each worker, with its messages and the earlier values that it reads."""
        frames = [
            held.frame.where(f"slot in ({', '.join(map(str, sorted(wanted)))})")
            for held in self._held
            if (wanted := held.slots & slots)
        ]
        frames += [] if messages is None else [self._by_worker(messages)]
        workers = self._attempt.plan.workers
        if not frames:
            return self._spark.range(workers, numPartitions=workers)
        # From Spark 4.1 a union keeps a common partitioning, and so this shuffles nothing.
        return frames[0] if len(frames) == 1 else union(frames).repartition(workers, "key")

    def _by_worker(self, frame: DataFrame) -> DataFrame:
        return frame.withColumn("key", self._key).repartition(self._attempt.plan.workers, "key")

    def _load(self, saved: blobs.SavedValues, blocks: int) -> _Held:
        frame = self._by_worker(saved.frame(self._spark, blocks))
        if not self._attempt.checkpointing.resume_from:  # Inputs are read once or twice.
            return _Held(frame, set(saved.slots.values()), is_cached=False)
        return _Held(frame.localCheckpoint(eager=False), set(saved.slots.values()))


@dataclass(frozen=True)
class _Task:
    stage: Stage
    plan: Plan
    carried: set[int]  # the values that travel on with the messages
    mounted: list[blobs.SavedValues]
    is_last: bool  # of its job
    writes: bool

    def __call__(self, batches: tasks.Batches) -> None:
        placement = self.plan.placement

        def post(rank: int, parcel: Parcel) -> None:
            rows.send(Address(placement.blocks_of(rank)[0], parcel.slot, parcel.sender), parcel)

        worker = Worker(tasks.context().partitionId(), placement, Store(None, Path()), post)
        with reusing_memory(self.plan.task_bytes, not self.writes) as worker.after_call:
            blobs.load(worker, self.mounted, batches)
            reports = worker.run(self.stage)
            for address, value in worker.give_up(self.carried):
                rows.send(address, value)
        if self.is_last:
            rows.send(Address(worker.blocks[0], rows.REPORT), reports)
