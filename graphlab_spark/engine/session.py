"""What we ask of a SparkSession. Classic Spark tells more than Connect; none of it is needed."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from graphlab_spark.engine import worker
from graphlab_spark.engine.plan import parse_bytes
from graphlab_spark.files import is_connect

_CLUSTER_BUDGET = 2 << 30


def setting(spark: SparkSession, key: str) -> str | None:
    with suppress(PySparkException):  # Serverless Spark hides most settings.
        return spark.conf.get(key, None)
    return None


def local_cores(spark: SparkSession) -> int | None:
    """The cores of a local master on this machine, or None on a cluster."""
    found = re.fullmatch(r"local(?:\[(\d+|\*)(?:, *\d+)?\])?", setting(spark, "spark.master") or "")
    if not found or is_connect(spark):
        return None
    return spark.sparkContext.defaultParallelism if found[1] == "*" else int(found[1] or 1)


def share_this_python(spark: SparkSession) -> None:
    """A local master's workers would run the `python3` on PATH, which may lack our package."""
    if local_cores(spark) and spark.sparkContext.pythonExec == "python3":
        spark.sparkContext.pythonExec = sys.executable


def task_slots(spark: SparkSession) -> int:
    """How many tasks run at once, as far as the session tells."""
    if is_connect(spark):
        return int(setting(spark, "spark.default.parallelism") or 8)
    return max(spark.sparkContext.defaultParallelism // _task_cpus(spark), 1)


def default_budget(spark: SparkSession) -> int:
    """What one task may use when the user does not say."""
    if local_cores(spark):
        return machine_memory() // 2
    for key in ("spark.executor.pyspark.memory", "spark.executor.memoryOverhead"):
        if value := setting(spark, key):
            slots = max(int(setting(spark, "spark.executor.cores") or 1) // _task_cpus(spark), 1)
            return parse_bytes(value + "m" if value.isdigit() else value) // slots
    return _CLUSTER_BUDGET


def machine_memory() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return physical


@contextmanager
def described(spark: SparkSession, description: str) -> Iterator[None]:
    """Name the jobs started inside, for the Spark UI."""
    if is_connect(spark):  # The server writes the description itself, but the UI shows tags.
        tag = f"graphlab-spark: {description}".replace(",", ";")
        spark.addTag(tag)
        try:
            yield
        finally:
            spark.removeTag(tag)
        return
    context = spark.sparkContext
    before = context.getLocalProperty("spark.job.description")
    context.setJobDescription(f"graphlab-spark: {description}")
    try:
        yield
    finally:
        context.setJobDescription(before)  # type: ignore[arg-type]


def running_tasks(spark: SparkSession) -> tuple[int, int]:
    """How many tasks of the running stages are done, and how many they have."""
    if is_connect(spark):
        return 0, 0
    tracker = spark.sparkContext.statusTracker()
    stages = [info for id in tracker.getActiveStageIds() if (info := tracker.getStageInfo(id))]
    return sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)


def _task_cpus(spark: SparkSession) -> int:
    return int(setting(spark, "spark.task.cpus") or 1)


def warm_up(spark: SparkSession) -> None:
    """Start a local master's Python workers in the background, while the driver plans."""

    def run(cores: int) -> None:
        with suppress(Exception):  # A real job will meet any fault again, and report it.
            spark.range(cores, numPartitions=cores).mapInArrow(worker.warm_up, "id long").collect()

    if cores := local_cores(spark):
        threading.Thread(target=run, args=[cores], daemon=True).start()
