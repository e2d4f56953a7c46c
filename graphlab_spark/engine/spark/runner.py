"""Runs a program to its end: attempt after attempt, each from the last checkpoint."""

import logging
import re
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql.types import StructType

from graphlab_spark.engine.errors import LostState
from graphlab_spark.engine.plan import Cluster, Plan, Planner
from graphlab_spark.engine.spark import barrier, blobs, cluster, results, session, shuffle
from graphlab_spark.engine.spark.attempt import Attempt, Outcome, Program
from graphlab_spark.engine.spark.checkpoints import Checkpoints
from graphlab_spark.engine.spark.inputs import SavedChunks
from graphlab_spark.engine.spark.monitor import Monitor
from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.engine.workers.deferred import Checkpointing

log = logging.getLogger("graphlab_spark")

MOST_RETRIES = 3  # without reaching a new checkpoint
_SETTLING_SECONDS = 3  # for Spark to take note of a lost executor
_STARTUP_SECONDS = 60  # the longest wait for executors that have not yet come
# Spark retries neither a barrier stage nor a job whose cached rows were lost.
_LOST_WORKER = re.compile(
    r"PeerLost|ExecutorLostFailure|Python worker exited|FetchFailed|CHECKPOINT_RDD_BLOCK_ID_NOT"
    r"|Checkpoint block rdd_|BarrierJobSlotsNumberCheckFailed|TaskResultLost|Connection reset"
    r"|MapOutputTracker|ShuffleStatusNotFound"  # It tried to redo a shuffle that was cleared away.
)


@dataclass
class Runner:
    workspace: Workspace
    monitor: Monitor
    planner: Planner
    checkpoints: Checkpoints
    _obstacle: str | None = None  # to direct connections, as met during this run
    _is_crowded: bool = False
    _expects_executors: bool = True  # until it has waited for them in vain
    _counts: Counter[str] = field(default_factory=Counter)

    def plan(self) -> Plan:
        """For the executors that there are now. A resumed job keeps its blocks."""
        latest, started = self.checkpoints.latest, time.monotonic()
        sharding = latest.sharding if latest else None
        while True:
            found, awaited = self._cluster(), self._cluster(counts_awaited=True)
            plan = self.planner.plan(found, sharding)
            if awaited.places == found.places or not self._expects_executors:
                return plan
            # Executors that are still starting, or being replaced, are worth a part of their gain.
            gain = plan.seconds - self.planner.plan(awaited, sharding).seconds
            if gain < 1:
                return plan
            self._expects_executors = time.monotonic() - started < min(gain / 2, _STARTUP_SECONDS)
            time.sleep(0.25)

    def _cluster(self, counts_awaited: bool = False) -> Cluster:
        workspace, workers = self.workspace, self.planner.execution.workers
        found = cluster.describe(
            workspace.spark, workspace.machines, workers, self._is_crowded, counts_awaited
        )
        return replace(found, obstacle=found.obstacle or self._obstacle)

    def run(
        self, program: Program, inputs: dict[str, SavedChunks], directory: str
    ) -> dict[str, StructType]:
        """Leave the program's tables under `directory`, as Parquet, and return their schemas."""
        journal, workspace = self.monitor.journal, self.workspace
        resumed = self.checkpoints.latest.number if self.checkpoints.latest else 0
        try:
            plan, tables = self._run_to_the_end(program, inputs)
        except LostState as error:
            if not self.checkpoints.latest:
                raise
            log.warning("The checkpoint cannot be used, so the job starts over. %s", error)
            self.checkpoints.clear()
            resumed, (plan, tables) = 0, self._run_to_the_end(program, inputs)
        with journal.stage("write"):
            for name, table in tables.items():
                path = f"{directory}/{name}" if name else directory
                results.move(workspace.spark, table, path, workspace.is_visible)
        counts = ("checkpoints", "retries", "sent_bytes", "spilled_bytes")
        journal.record(
            rows={name: table.rows for name, table in tables.items()},
            execution={
                "runner": plan.runner,
                "workers": plan.workers,
                "blocks": plan.sharding.blocks,
                "task_bytes": plan.task_bytes,
                "resumed_from_checkpoint": resumed,
            }
            | {name: self._counts[name] for name in counts},
        )
        return {name: table.schema for name, table in tables.items()}

    def _run_to_the_end(self, program: Program, inputs: dict[str, SavedChunks]) -> tuple[Plan, Any]:
        said, retries = None, 0
        while True:
            plan = self.plan()
            if str(plan) != said:
                log.info("Plan: %s.", said := str(plan))
            try:
                outcome = self._attempt(program, inputs, plan)
            except barrier.SlotsTaken:
                self._is_crowded = True
                self._obstacle = (
                    f"Other jobs held task slots for {barrier.SLOT_WAIT_SECONDS} seconds, so fewer "
                    "--workers or executors of its own would be faster"
                )
            except (Py4JJavaError, PySparkException) as error:
                retries += 1
                self._prepare_retry(error, plan, retries)
            else:
                if outcome.error:
                    raise outcome.error
                if outcome.tables is not None:
                    return plan, outcome.tables
                assert outcome.position
                self.checkpoints.record(outcome.folder, outcome.position, plan.sharding)
                self._counts["checkpoints"] += 1
                retries = 0

    def _attempt(self, program: Program, inputs: dict[str, SavedChunks], plan: Plan) -> Outcome:
        spark, journal, latest = self.workspace.spark, self.monitor.journal, self.checkpoints.latest
        interval = self.planner.execution.checkpoint_interval
        chunks = [saved.loaded_into(slot) for slot, saved in enumerate(inputs.values(), 1)]
        attempt = Attempt(
            program,
            {name: saved.lengths(plan.sharding.blocks) for name, saved in inputs.items()},
            [latest.values()] if latest else blobs.by_folder(chunks),
            plan,
            Checkpointing(interval, blobs.write_value, latest.position if latest else None),
            session.is_on(spark, "spark.io.encryption.enabled"),
        )
        if plan.shuffles:
            return shuffle.run(attempt, spark, journal, self.checkpoints.new_folder)
        with journal.stage("start"), session.described(spark, "resident workers"):
            outcome = barrier.run(
                attempt, self.workspace, self.monitor, self.checkpoints.new_folder()
            )
            journal.absorb(outcome.journal)
        self._counts.update(sent_bytes=outcome.sent_bytes, spilled_bytes=outcome.spilled_bytes)
        return outcome

    def _prepare_retry(self, error: Exception, plan: Plan, retries: int) -> None:
        """Raises the error unless another attempt may get past it."""
        text = str(error)
        if closed := re.search(r"PortsClosed: (.*)", text):
            self._obstacle = (
                f"Workers cannot connect to each other ({closed[1].strip()}), so open ports "
                "between the executors would be faster"
            )
            return
        is_retried_by_spark = plan.workers == 1 and not plan.shuffles
        if retries > MOST_RETRIES or is_retried_by_spark or not _LOST_WORKER.search(text):
            raise error
        start = "its last checkpoint" if self.checkpoints.latest else "the start"
        log.info("A worker was lost, so the job goes on from %s.", start)
        self._counts["retries"] += 1
        self._expects_executors = True
        time.sleep(_SETTLING_SECONDS)
