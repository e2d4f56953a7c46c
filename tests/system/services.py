"""Real servers on loopback, and real jars."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

ROOT = Path(__file__).parents[2]
SPARK_BIN = Path(pyspark.__file__).parent / "bin"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
S3_SECRET = "not-a-real-secret"
S3_JARS = ("org.apache.hadoop:hadoop-aws:3.4.2", "software.amazon.awssdk:bundle:2.29.52")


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
def standalone(home, worker_memory, cores=1, **environment):
    """A master and two workers. Yields the master's address and the workers."""
    port = free_port()
    master = f"spark://127.0.0.1:{port}"
    jvm = {"SPARK_DAEMON_JAVA_OPTS": f"{QUICK_JVM} -Dspark.master.rest.enabled=false"}

    def daemon(kind, name, *arguments, port=None):
        command = [SPARK_BIN / "spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}"]
        command += ["--host", "127.0.0.1", "--webui-port", free_port(), *arguments]
        return running(command, home / f"{name}.log", port, **jvm | environment)

    def worker(name):
        return daemon("Worker", name, "-c", cores, "-m", worker_memory, "-d", home / name, master)

    with (
        daemon("Master", "master", "--port", port, port=port),
        worker("first") as first,
        worker("second") as second,
    ):
        yield master, [first, second]


@contextmanager
def s3_server(home):
    """Yields a client of a server that has the bucket `lake`."""
    import boto3

    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with running(command, home / "s3.log", port):
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": S3_SECRET}
        client = boto3.client("s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{port}", **keys)
        client.create_bucket(Bucket="lake")
        yield client


def s3_settings(client):
    s3a = {
        "endpoint": client.meta.endpoint_url,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": "test",
        "secret.key": S3_SECRET,
        "input.stream.type": "classic",
        # The work directory is deleted at exit, when the server is gone.
        "attempts.maximum": "1",
        "retry.limit": "1",
    }
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in s3a.items()}


def spark_submit(master, settings, *arguments):
    quick = {f"spark.{side}.extraJavaOptions": QUICK_JVM for side in ("driver", "executor")}
    settings = quick | {"spark.ui.enabled": "false"} | settings
    flags = [f"--conf={key}={value}" for key, value in settings.items()]
    return [SPARK_BIN / "spark-submit", "--master", master, *flags, *arguments]


def pipeline(graph, blocks, steps):
    """TOML for the keys of [graph] and of each step."""
    tables = [("[graph]", graph), ("[execution]", {"blocks": blocks})]
    return "\n".join(
        "\n".join([title, *(f"{k} = {json.dumps(v)}" for k, v in keys.items() if v is not None)])
        for title, keys in tables + [("[[steps]]", step) for step in steps]
    )
