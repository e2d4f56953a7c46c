"""Runs resident workers as one Spark stage: a barrier stage, or for a lone worker a plain task."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspark import BarrierTaskContext
from pyspark.resource import ResourceProfileBuilder, TaskResourceRequests
from pyspark.sql import DataFrame, SparkSession

from graphlab_spark.engine.errors import PortsClosed
from graphlab_spark.engine.journal import Journal
from graphlab_spark.engine.spark import blobs, cluster, rows, session, tasks
from graphlab_spark.engine.spark.attempt import Attempt, Outcome, partition_key
from graphlab_spark.engine.spark.inputs import union
from graphlab_spark.engine.spark.monitor import Monitor, ProgressFile
from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.engine.workers.allocator import reusing_memory
from graphlab_spark.engine.workers.resident import LEADER, PeerLeft, ResidentEngine, ResidentWorker
from graphlab_spark.engine.workers.spill import Store
from graphlab_spark.errors import GraphLabError
from graphlab_spark.files import is_connect

if TYPE_CHECKING:  # A lone worker does without gRPC.
    from graphlab_spark.engine.spark.coordinator import DriverPort
    from graphlab_spark.engine.workers.network import Credentials

SLOT_WAIT_SECONDS = 60


class SlotsTaken(GraphLabError):
    """Other jobs hold task slots that a stage needs all at once."""


def run(attempt: Attempt, workspace: Workspace, monitor: Monitor, folder: str) -> Outcome:
    spark, plan = workspace.spark, attempt.plan
    with ExitStack() as stack:
        task = _connected(_Task(attempt), workspace, monitor, stack)
        function = tasks.as_task(partial(blobs.writing_to, folder, task), plan.threads)
        cores = _cores(spark, plan.threads)
        output = _input_rows(spark, attempt).mapInArrow(
            function, rows.SCHEMA, barrier=plan.workers > 1, **cores
        )
        if (plan.workers > 1 or cores) and not is_connect(spark):
            stack.enter_context(_giving_up_on_slots(spark))
        outcomes = blobs.reports_of(output, folder)
    return replace(
        outcomes[LEADER],
        error=next((outcome.error for outcome in outcomes if outcome.error), None),
        folder=folder,
        sent_bytes=sum(outcome.sent_bytes for outcome in outcomes),
        spilled_bytes=sum(outcome.spilled_bytes for outcome in outcomes),
    )


@dataclass(frozen=True)
class _Task:
    attempt: Attempt
    credentials: "Credentials | None" = None
    driver_port: "DriverPort | None" = None
    progress_file: ProgressFile | None = None

    def __call__(self, batches: tasks.Batches) -> None:
        attempt, plan, rank = self.attempt, self.attempt.plan, tasks.context().partitionId()
        with tasks.local_directory() as directory, ExitStack() as stack:
            store = Store(plan.capacity, Path(directory), attempt.encrypts_spills)
            member = ResidentWorker(rank, plan.placement, store, plan.concurrent_blocks)
            is_done = None
            member.worker.after_call = stack.enter_context(reusing_memory(plan.task_bytes))
            try:
                if plan.workers > 1:
                    self._connect(member, rank, stack)
                try:
                    blobs.load(member.worker, attempt.saved, batches)
                    outcome = self._work(member, directory)
                    is_done = True
                except (GraphLabError, PeerLeft) as error:
                    # Raised here, it would be retried and then wrapped in a Java stack trace.
                    ours = error if isinstance(error, GraphLabError) else None
                    outcome, is_done = Outcome(error=ours), False
            finally:
                member.leave(is_done)
                member.worker.clear()
        outcome.sent_bytes, outcome.spilled_bytes = member.sent_bytes, store.spilled_bytes
        rows.report(outcome)

    def _connect(self, member: ResidentWorker, rank: int, stack: ExitStack) -> None:
        from graphlab_spark.engine.spark.coordinator import meeting

        assert self.credentials
        address = BarrierTaskContext.get().getTaskInfos()[rank].address
        location = member.listen(address.rpartition(":")[0] or address, self.credentials)
        locations = stack.enter_context(meeting(rank, location, self.driver_port))
        member.connect(locations, self.credentials)

    def _work(self, member: ResidentWorker, directory: str) -> Outcome:
        if member.worker.rank != LEADER:
            member.follow()
            return Outcome()
        attempt, journal = self.attempt, Journal(listener=self.progress_file)
        with ExitStack() as stack:
            if self.driver_port and not self.progress_file:
                journal.listener = stack.enter_context(self.driver_port.listener())
            budget, log = attempt.plan.sharding.budget, attempt.log_store(directory)
            outcome = attempt.run_on(
                ResidentEngine(member, journal, budget, attempt.checkpointing, log)
            )
        return replace(outcome, journal=replace(journal, listener=None, before_stage=None))


def _connected(task: _Task, workspace: Workspace, monitor: Monitor, stack: ExitStack) -> _Task:
    """Give the task its ways to reach its peers and the driver."""
    spark, workers = workspace.spark, task.attempt.plan.workers
    folder = workspace.folder("progress")
    if folder.mounted and workspace.is_visible:
        folder.mounted.mkdir(parents=True)
        task = replace(task, progress_file=ProgressFile(folder.mounted / "progress.json"))
        stack.enter_context(monitor.following(task.progress_file))
        stack.callback(lambda: folder)  # It is deleted once nothing refers to it.
    if workers == 1 and (task.progress_file or is_connect(spark)):
        return task

    from graphlab_spark.engine.spark.coordinator import Coordinator, DriverPort
    from graphlab_spark.engine.workers.network import Credentials

    credentials = Credentials.new(cluster.encrypts_traffic(spark))
    host = None if is_connect(spark) else session.setting(spark, "spark.driver.host")
    if host:
        with suppress(PortsClosed):
            own = session.setting(spark, "spark.driver.bindAddress") or host
            coordinator = Coordinator(own, credentials, workers)
            stack.callback(coordinator.stop)
            port = DriverPort(credentials.location(host, coordinator.port), credentials)
            task = replace(task, driver_port=port)
            stack.enter_context(monitor.following(task.progress_file or coordinator))
    return replace(task, credentials=credentials)


def _input_rows(spark: SparkSession, attempt: Attempt) -> DataFrame:
    """A partition for each worker, with the saved values that it cannot open itself."""
    placement = attempt.plan.placement
    if not (remote := [saved for saved in attempt.saved if saved.addresses and not saved.mounted]):
        return spark.range(placement.workers, numPartitions=placement.workers)
    spark = session.for_our_jobs(spark)
    saved = union([values.frame(spark, placement.blocks) for values in remote])
    if placement.workers == 1:
        return saved.coalesce(1)
    return saved.repartition(placement.workers, partition_key(spark, placement))


def _cores(spark: SparkSession, threads: int) -> dict[str, Any]:
    """Asking for an executor's cores puts one worker on each, and keeps other tasks off them."""
    if threads <= int(session.setting(spark, "spark.task.cpus") or 1):
        return {}
    if not cluster.can_take_whole_executors(spark):
        return {}
    return {"profile": ResourceProfileBuilder().require(TaskResourceRequests().cpus(threads)).build}


@contextmanager
def _giving_up_on_slots(spark: SparkSession) -> Iterator[None]:
    """Spark would wait for ever for slots that other jobs hold."""
    context: Any = spark.sparkContext
    tag, finished, gave_up = f"graphlab-{uuid.uuid4().hex}", threading.Event(), threading.Event()

    def watch() -> None:
        tracker, busy = context._jsc.sc().statusTracker(), time.monotonic()
        while not finished.wait(1):
            jobs = map(context.statusTracker().getJobInfo, tracker.getJobIdsForTag(tag))
            ids = [id for job in jobs if job for id in job.stageIds]
            stages = map(context.statusTracker().getStageInfo, ids)
            if not ids or any(stage and stage.numActiveTasks for stage in stages):
                busy = time.monotonic()
            elif time.monotonic() - busy > SLOT_WAIT_SECONDS:
                gave_up.set()
                return context.cancelJobsWithTag(tag)

    context.addJobTag(tag)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except Exception:
        if gave_up.is_set():
            raise SlotsTaken from None
        raise
    finally:
        finished.set()
        context.removeJobTag(tag)
