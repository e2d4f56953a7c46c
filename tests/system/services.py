"""Real servers on loopback, and real jars."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

ROOT = Path(__file__).parents[2]
SPARK_BIN = Path(pyspark.__file__).parent / "bin"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"


def jars(*coordinates):
    """Fetched once, by Maven. Returns a value for spark.jars."""
    directory, paths = ROOT / ".cache/jars", []
    for coordinate in coordinates:
        _, name, version = coordinate.split(":")
        paths.append(directory / f"{name}-{version}.jar")
        if not paths[-1].exists():
            copy = ["dependency:copy", f"-Dartifact={coordinate}", f"-DoutputDirectory={directory}"]
            subprocess.run(["mvn", "--quiet", "--batch-mode", *copy], check=True)
    return ",".join(map(str, paths))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


@contextmanager
def running(command, log, port=None, **environment):
    """Starts in the directory of `log`, away from the checkout."""
    with log.open("w") as file:
        environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"} | environment
        process = psutil.Popen(
            list(map(str, command)), stdout=file, stderr=file, env=environment, cwd=log.parent
        )
    try:
        if port:
            wait_until(lambda: is_listening(port))
        yield process
    finally:
        kill_tree(process)
