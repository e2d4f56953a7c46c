"""Starts Spark for the command line. What spark-submit or a cluster has set is left alone."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.find_spark_home import _find_spark_home
from pyspark.sql import SparkSession

from graphlab_spark.cli import resources
from graphlab_spark.cli.inputs import Values
from graphlab_spark.engine.spark import session
from graphlab_spark.errors import GraphLabError, InputError, without_credentials
from graphlab_spark.io.reading.opening import format_by_ending
from graphlab_spark.io.reading.scan import may_scan
from graphlab_spark.options import Options, option

_LOCAL = re.compile(r"local(\[.*)?")
_SMALL_FILE = 8 << 20
_QUICK_START = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
# For a local master, and only where nothing else sets them. None changes a result.
LOCAL_SETTINGS = resources.SHUFFLE_SETTINGS | {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.classic.shuffleDependency.fileCleanup.enabled": "true",
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "4096",
    "spark.sql.files.maxPartitionBytes": "32m",
    "spark.sql.legacy.javaCharsets": "true",
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}


@dataclass(frozen=True, kw_only=True)
class Connection(Options):
    """Which Spark to use."""

    master: str | None = option(
        None, "A Spark master, or sc://HOST for Spark Connect. By default, Spark's own setting."
    )
    verbose: bool = option(False, "Show Spark's log, and stack traces.")


def start(connection: Connection, is_light: bool = False) -> SparkSession:
    master = connection.master or os.environ.get("SPARK_REMOTE")
    if running := SparkSession.getActiveSession():
        return running
    if master and master.startswith("sc://"):
        return SparkSession.builder.remote(master).getOrCreate()
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        _launch_jvm(connection.verbose, is_light and _will_be_local(master))
    elif master:
        raise InputError("Under spark-submit, give --master to spark-submit, before the job file.")
    SparkContext._ensure_initialized()
    conf = SparkConf().setIfMissing("spark.app.name", "graphlab-spark")
    if master:
        conf.setMaster(master)
    if _LOCAL.fullmatch(conf.get("spark.master") or "local"):
        for key, value in LOCAL_SETTINGS.items():
            conf.setIfMissing(key, value)
    else:
        resources.ask_for_what_we_need(conf)
    if not connection.verbose:
        conf.setIfMissing("spark.log.level", "ERROR")
    spark = SparkSession.builder.config(conf=conf).getOrCreate()
    session.warm_up(spark)
    return spark


def is_light_for_spark(values: Values) -> bool:
    """Whether few rows will pass through the JVM. It is a guess that only picks the JVM's flags."""

    def is_light(role: str, path: object) -> bool:
        if not isinstance(path, str) or not os.path.exists(path):  # noqa: PTH110  Any text is safe.
            return False
        where = values.get("where" if role == "edges" else f"{role}_where")
        is_scanned = role != "features" and may_scan(format_by_ending(Path(path).name), where)
        return is_scanned or (Path(path).is_file() and Path(path).stat().st_size < _SMALL_FILE)

    inputs = [("edges", path) for path in values.get("edges", [None])]
    inputs += [(role, values[role]) for role in ("labels", "features") if role in values]
    is_local = ":" not in values["out"] + values.get("work_dir", "")
    return is_local and "previous" not in values and all(starmap(is_light, inputs))


def _will_be_local(master: str | None) -> bool:
    """Before the JVM starts. False if any of the places where Spark looks might name a cluster."""
    if master:
        return bool(_LOCAL.fullmatch(master))
    conf = os.environ.get("SPARK_CONF_DIR") or f"{_find_spark_home()}/conf"
    has_settings = any(Path(conf, n).exists() for n in ("spark-defaults.conf", "spark-env.sh"))
    return not (has_settings or {"MASTER", "PYSPARK_SUBMIT_ARGS"} & os.environ.keys())


def _launch_jvm(verbose: bool, is_light: bool) -> None:
    _require_java()
    if is_light:  # The JVM's optimising compiler would cost seconds and save none.
        os.environ.setdefault("SPARK_SUBMIT_OPTS", _QUICK_START)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if not {"", str(Path.cwd())} & set(sys.path):
        os.environ.setdefault("PYTHONSAFEPATH", "1")  # Workers import what the driver does.
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{max(session.machine_memory() >> 22, 1024)}m")
    with tempfile.TemporaryFile() as log, _errors_to(2 if verbose else log.fileno()):
        try:
            SparkContext._ensure_initialized()
        except PySparkException as error:
            log.seek(0)
            said = without_credentials(log.read().decode(errors="replace").strip()[-600:])
            raise GraphLabError(f"Spark did not start. It said: {said}") from error


@contextmanager
def _errors_to(descriptor: int) -> Iterator[None]:
    """A process started inside keeps this as its standard error."""
    ours = os.dup(2)
    os.dup2(descriptor, 2)
    try:
        yield
    finally:
        os.dup2(ours, 2)
        os.close(ours)


def _require_java() -> None:
    suitable = (8, 11, 17) if pyspark.__version__.startswith("3.") else (17, 21)
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=f"{home}/bin" if home else None)
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    found = re.search(r'version "(?:1\.)?(\d+)', said)
    if not found or int(found[1]) not in suitable:
        has = f"Java {found[1]}" if found else "no Java"
        raise GraphLabError(
            f"Spark {pyspark.__version__} needs Java {' or '.join(map(str, suitable))}, but "
            f"{'JAVA_HOME' if home else 'PATH'} has {has}: install one and point JAVA_HOME at it."
        )
