"""Real servers on loopback, and real jars."""

import json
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


@contextmanager
def standalone(home, worker_memory):
    """A master and two workers of one core each. Yields the master's address and the workers."""
    port = free_port()
    master = f"spark://127.0.0.1:{port}"
    jvm = {"SPARK_DAEMON_JAVA_OPTS": f"{QUICK_JVM} -Dspark.master.rest.enabled=false"}

    def daemon(kind, name, *arguments, port=None):
        command = [SPARK_BIN / "spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}"]
        command += ["--host", "127.0.0.1", "--webui-port", free_port(), *arguments]
        return running(command, home / f"{name}.log", port, **jvm)

    def worker(name):
        return daemon("Worker", name, "-c", 1, "-m", worker_memory, "-d", home / name, master)

    with (
        daemon("Master", "master", "--port", port, port=port),
        worker("first") as first,
        worker("second") as second,
    ):
        yield master, [first, second]


def pipeline(graph, blocks, steps):
    """TOML for the keys of [graph] and of each step."""
    tables = [("[graph]", graph), ("[execution]", {"blocks": blocks})]
    return "\n".join(
        "\n".join([title, *(f"{k} = {json.dumps(v)}" for k, v in keys.items() if v is not None)])
        for title, keys in tables + [("[[steps]]", step) for step in steps]
    )
