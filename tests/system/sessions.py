"""Sessions on a standalone cluster, with this process as their driver."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pausing
import psutil
from pyspark.sql import SparkSession
from services import QUICK_JVM, ROOT, wait_until

# Executors import this checkout, and the tests' own functions.
PYTHONPATH = os.pathsep.join(map(str, [ROOT, ROOT / "tests", ROOT / "tests/system"]))


def site_settings(home):
    """`lake` is `home` as a store that Python cannot open, as HDFS or S3 would be."""
    return {
        "spark.hadoop.fs.viewfs.mounttable.lake.link./data": home.as_uri(),
        "spark.executorEnv.PYTHONPATH": PYTHONPATH,
        "spark.executor.memory": "600m",
        "spark.shuffle.io.maxRetries": 0,
    }


@contextmanager
def session(master, home, executors, cores, settings=None):
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    ours = {f"spark.{side}.extraJavaOptions": QUICK_JVM for side in ("driver", "executor")} | {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.executor.cores": cores,
        "spark.cores.max": max(executors, 1) * cores,
    }
    settings = ours | site_settings(home) | (settings or {})
    spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    try:
        wait_for_executors(spark, executors)
        yield spark
    finally:
        spark.stop()
        # The next session in this JVM would inherit this one's mounts and settings.
        spark._jvm.org.apache.hadoop.fs.FileSystem.closeAll()
        for key in settings:
            spark._jvm.System.clearProperty(key)


def wait_for_executors(spark, count):
    store = spark.sparkContext._jsc.sc().statusStore()
    wait_until(lambda: store.executorList(True).size() == count + 1)


@contextmanager
def paused(directory, start=pausing.classify, **execution):
    """Yields a job's future and its two Python workers, while it is paused."""
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(start, directory, **execution)
        try:
            workers = pausing.paused_workers(directory, job.done)
            assert not job.done(), job.result()
            yield job, workers
        finally:
            pausing.go_on(directory)


def executor_of(worker):
    return next(parent for parent in worker.parents() if parent.name() == "java")


def ports_of(process):
    """Where a process listens."""
    with suppress(psutil.NoSuchProcess):
        return [c.laddr for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    return []
