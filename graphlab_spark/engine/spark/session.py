"""What we ask of a SparkSession. Classic Spark tells more than Connect; none of it is needed."""

import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from graphlab_spark.engine.spark import tasks
from graphlab_spark.engine.spark.machine import Machine
from graphlab_spark.engine.spark.overhead import PYTHON_MEMORY
from graphlab_spark.files import is_connect

_ARROW_ALLOCATOR = "ARROW_DEFAULT_MEMORY_POOL"
_FOR_OUR_JOBS = {
    "spark.sql.adaptive.enabled": "false",  # Blocks are already even.
    "spark.sql.classic.shuffleDependency.fileCleanup.enabled": "true",
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2 << 20),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "16",  # Spark 3.5 counts only rows.
}


def setting(spark: SparkSession, key: str) -> str | None:
    with suppress(PySparkException):  # Serverless Spark hides most settings.
        return spark.conf.get(key, None)
    return None


def is_on(spark: SparkSession, key: str) -> bool:
    return (setting(spark, key) or "").strip().lower() == "true"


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


def spare_address_space(spark: SparkSession) -> None:
    """Arrow's own allocator would reserve 1 GiB of spark.executor.pyspark.memory at once."""
    if not is_connect(spark) and setting(spark, PYTHON_MEMORY):
        spark.sparkContext.environment.setdefault(_ARROW_ALLOCATOR, "system")


def arrow_allocator(spark: SparkSession) -> str | None:
    """The one that the executors' Python processes are told to use."""
    if is_connect(spark):
        return setting(spark, f"spark.executorEnv.{_ARROW_ALLOCATOR}")
    return spark.sparkContext.environment.get(_ARROW_ALLOCATOR)


def machine_memory() -> int:
    return Machine.this().memory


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


def for_our_jobs(spark: SparkSession) -> SparkSession:
    """A copy of the session with SQL settings for large binary rows. The user's is unchanged."""
    if is_connect(spark):
        return spark
    copy = SparkSession(spark.sparkContext, spark._jsparkSession.cloneSession())
    for key, value in _FOR_OUR_JOBS.items():
        copy.conf.set(key, value)
    return copy


def warm_up(spark: SparkSession) -> None:
    """Start a local master's Python workers in the background, while the driver plans."""

    def run(cores: int) -> None:
        with suppress(Exception):  # A real job will meet any fault again, and report it.
            spark.range(cores, numPartitions=cores).mapInArrow(tasks.warm_up, "id long").collect()

    if cores := local_cores(spark):
        threading.Thread(target=run, args=[cores], daemon=True).start()
