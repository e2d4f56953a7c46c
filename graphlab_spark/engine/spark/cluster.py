"""Finds out from a SparkSession where workers can run, and what memory Python has there."""

import math
from collections.abc import Collection
from functools import partial
from typing import Any

from pyspark.sql import SparkSession

from graphlab_spark.engine.plan import Cluster
from graphlab_spark.engine.spark import overhead, session
from graphlab_spark.engine.spark.machine import Machine
from graphlab_spark.engine.spark.overhead import OVERHEAD, PYTHON_MEMORY, Settings
from graphlab_spark.files import is_connect

# What the JVM takes of the overhead: its code, stacks and network buffers.
JVM_OVERHEAD = 256 << 20
# Each task slot keeps a Python process for a minute after it has read the inputs.
IDLE_PROCESS = 200 << 20
# Spark limits a process's address space, of which libraries map this much that they never use.
_UNUSED_ADDRESSES = 700 << 20
_ARROW_RESERVE = 1 << 30  # unless Arrow uses the system's allocator
_BUFFERS_PER_THREAD = 80 << 20  # of BLAS, in NumPy and in SciPy
_THREAD_STACK = 8 << 20  # A worker has a thread for each peer.
_UNKNOWN_MEMORY = 2 << 30
_UNKNOWN_SLOTS = 8


def describe(
    spark: SparkSession,
    machines: Collection[Machine],
    workers: int | None,
    is_crowded: bool = False,
    counts_awaited: bool = False,
) -> Cluster:
    """`machines` are those that read the inputs. `workers` is what the user asked for.

    On a crowded cluster, other jobs hold slots, so a worker cannot have a whole executor.
    With `counts_awaited`, executors count that the session has asked for and not yet been given.
    """
    if cores := session.local_cores(spark):
        too_few = workers and workers > cores
        obstacle = f"A local master with {workers} cores would be faster" if too_few else None
        return Cluster(1, cores, Machine.this().memory // 2, cores, obstacle)
    task_cpus = int(session.setting(spark, "spark.task.cpus") or 1)
    executors, cores = _executors(spark, task_cpus)
    if counts_awaited and not _is_dynamic(spark):
        executors = max(executors, _requested(spark, "spark.executor.instances", cores))
    slots = max(cores // task_cpus, 1)
    obstacle = _obstacle(spark, executors * slots, workers)
    settings = partial(session.setting, spark)
    if limit := overhead.size(settings, PYTHON_MEMORY):
        # Spark divides this limit by the executor's cores, whatever a task's own cores are.
        share = int(session.setting(spark, "spark.executor.cores") or 1)
        unused = _UNUSED_ADDRESSES + _BUFFERS_PER_THREAD * task_cpus
        unused += _THREAD_STACK * (0 if obstacle else executors * slots)
        unused += 0 if session.arrow_allocator(spark) == "system" else _ARROW_RESERVE
        more = partial(_advice, PYTHON_MEMORY, unused, share, 1)
        memory = max(limit // share - unused, 0)
        return Cluster(executors * slots, task_cpus, memory, 1, obstacle, more)
    memory, taken = _python_memory(settings, machines, cores), JVM_OVERHEAD
    if is_crowded or (executors > 1 and not obstacle and not can_take_whole_executors(spark)):
        more = partial(_advice, OVERHEAD, taken // slots, slots, task_cpus)
        return Cluster(executors * slots, task_cpus, memory // slots, 1, obstacle, more)
    idle = IDLE_PROCESS * (slots - 1)
    more = partial(_advice, OVERHEAD, taken + idle, 1, cores)
    return Cluster(executors, cores, max(memory - idle, 0), slots, obstacle, more)


def can_take_whole_executors(spark: SparkSession) -> bool:
    """Whether a stage can ask for other cores than spark.task.cpus."""
    return not (
        is_connect(spark)
        or spark.version.startswith("3.")
        or session.local_cores(spark)
        or _is_dynamic(spark)
    )


def encrypts_traffic(spark: SparkSession) -> bool:
    keys = ("network.crypto.enabled", "authenticate.enableSaslEncryption", "ssl.rpc.enabled")
    return any(session.is_on(spark, f"spark.{key}") for key in keys)


def _executors(spark: SparkSession, task_cpus: int) -> tuple[int, int]:
    """How many executors the job can have, and the cores of the smallest."""
    cores = int(session.setting(spark, "spark.executor.cores") or task_cpus)
    if is_connect(spark):
        slots = int(session.setting(spark, "spark.default.parallelism") or _UNKNOWN_SLOTS)
        return int(session.setting(spark, "spark.executor.instances") or -(-slots // cores)), cores
    context: Any = spark.sparkContext
    listed = context._jsc.sc().statusStore().executorList(True)
    summaries = [listed.apply(at) for at in range(listed.size())]
    sizes = [one.totalCores() for one in summaries if one.id() != "driver" and not one.isExcluded()]
    count, cores = max(len(sizes), 1), min(sizes, default=cores)
    if _is_dynamic(spark):
        count = max(count, _requested(spark, "spark.dynamicAllocation.maxExecutors", cores))
    return count, cores


def _requested(spark: SparkSession, key: str, cores: int) -> int:
    """The executors that this setting asks for, or else spark.cores.max. 0 if neither tells."""
    count = int(session.setting(spark, key) or 0)
    count = count or int(session.setting(spark, "spark.cores.max") or 0) // cores
    return count if count < 2**31 - 1 else 0


def _obstacle(spark: SparkSession, slots: int, workers: int | None) -> str | None:
    if _is_dynamic(spark):
        return (
            "Dynamic allocation rules out barrier stages, so "
            "--conf spark.dynamicAllocation.enabled=false would be faster"
        )
    if is_connect(spark):
        unknown = "Spark Connect does not tell its executors, so --workers N would be faster"
        return None if workers else f"{unknown} if the cluster has N free task slots"
    if workers and workers > slots:
        return f"The cluster has {slots} task slots, so --workers {slots} would be faster"
    return None


def _python_memory(settings: Settings, machines: Collection[Machine], cores: int) -> int:
    """What all the Python processes of one executor may use."""
    heap = overhead.jvm_memory(settings)
    if granted := overhead.granted(settings):
        limits = [machine.memory - heap for machine in machines if machine.is_container]
        return max(min([granted, *limits]) - JVM_OVERHEAD, 0)
    # A standalone cluster sets no limit: take half of the machine's share that goes with the cores.
    shares = (m.memory * (1 if m.is_container else min(cores / m.cores, 1)) for m in machines)
    found = (min(share / 2, 0.9 * share - heap - JVM_OVERHEAD) for share in shares)
    return max(int(min(found, default=_UNKNOWN_MEMORY)), 0)


def _is_dynamic(spark: SparkSession) -> bool:
    return session.is_on(spark, "spark.dynamicAllocation.enabled")


def _advice(key: str, taken: int, processes: int, cores: int, needed: int) -> str:
    """The least that fits would mean thousands of blocks, so the advice is never that small."""
    each = max(needed, overhead.WANTED_PER_CORE * cores) + taken
    return f"Give spark-submit --conf {key}={math.ceil(each * processes / 2**28) * 256}m"
