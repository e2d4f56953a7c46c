"""Real YARN and HDFS, in cluster deploy mode, with two executors and YARN's memory checks on."""

import json
import re
import sys

import pandas as pd
import pytest
import support
from every_method import CLASSIFIERS, EMBEDDERS, as_step, assert_agrees, write_inputs
from hadoop import LARGEST_CONTAINER_MB, SPARK_JARS, minicluster
from services import ROOT, pipeline, running, spark_submit

import graphlab_spark as gl

# Like jobs/run.py, but the session is the user's own.
OWN_SESSION = """
import sys
from pyspark.sql import SparkSession
from graphlab_spark.cli import main
SparkSession.builder.getOrCreate()
sys.exit(main(["run", *sys.argv[1:]]))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("yarn")


@pytest.fixture(scope="module")
def copy(home):
    (home / "in").mkdir()
    write_inputs(home / "in")
    support.planted(0, nodes=3000)[0].to_parquet(home / "in/larger.parquet")
    with minicluster(home) as copy:
        copy(home / "in", "hdfs:/in")
        yield copy


def submit(home, copy, name, job, graph, steps, cores):
    """Returns the status file, the driver's log, and the sizes of the executors' containers."""
    steps = [as_step(m, "hdfs:/in/labels.parquet", f"hdfs:/{name}/{m.name}") for m in steps]
    (home / f"{name}.toml").write_text(pipeline(graph, 2, steps))
    environment = {"SPARK_LOCAL_IP": "127.0.0.1", "PYTHONPATH": ROOT}
    settings = {
        f"spark.{side}.{key}": value
        for side in ("yarn.appMasterEnv", "executorEnv")
        for key, value in environment.items()
    } | {
        "spark.pyspark.python": sys.executable,
        "spark.yarn.jars": f"local:{SPARK_JARS}/*",
        "spark.yarn.maxAppAttempts": 1,
        "spark.executor.instances": 2,
        "spark.executor.cores": cores,
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
    }
    arguments = ["--deploy-mode", "cluster", "--files", f"{name}.toml", job, f"{name}.toml"]
    arguments += ["--status-file", f"hdfs:/{name}/status.json"]
    command, log = spark_submit("yarn", settings, *arguments), home / f"{name}.log"
    with running(command, log, HADOOP_CONF_DIR=str(home / "conf")) as client:
        client.wait(800)
    application = re.search(r"application_(\d+_\d+)", log.read_text())
    assert application, log.read_text()[-3000:]
    logs = home.glob(f"**/container_{application[1]}_01_000001/std*")
    said = "".join(path.read_text() for path in logs)
    assert "graphlab_spark" in said or "Plan: " in said, said[-3000:] or log.read_text()[-3000:]
    copy(f"hdfs:/{name}", home / name)
    yarn = (home / "hadoop.log").read_text()
    assert "Physical memory check enabled: true" in yarn
    assert "beyond the" not in yarn
    sizes = re.findall(rf"container_{application[1]}_01_0+[2-9] of capacity <memory:(\d+)", yarn)
    return json.loads((home / name / "status.json").read_text()), said, set(map(int, sizes))


def test_our_job_asks_for_its_memory_and_runs_on_resident_workers(home, copy):
    graph = {"edges": "hdfs:/in/edges.parquet", "features": "hdfs:/in/features.parquet"}
    methods = [CLASSIFIERS[0], EMBEDDERS[2]]
    status, said, sizes = submit(home, copy, "ours", ROOT / "jobs/run.py", graph, methods, 2)
    assert status["status"] == "succeeded", said[-3000:]
    # Two cores would have 4 GiB, but the largest container must also hold a heap of 1 GiB.
    assert "the job asks for spark.executor.memoryOverhead=3072m" in said
    assert sizes == {LARGEST_CONTAINER_MB}
    assert said.count("Plan: 2 workers with 2 cores") >= len(methods)
    for method in methods:
        out = home / "ours" / method.name
        assert json.loads((out / "_manifest.json").read_text())["execution"]["runner"] == "resident"
        assert_agrees(pd.read_parquet(out), method, 2)


def test_a_session_without_a_memory_setting_is_never_planned_beyond(home, copy):
    (home / "own.py").write_text(OWN_SESSION)
    graph, methods = {"edges": "hdfs:/in/larger.parquet"}, [CLASSIFIERS[4], gl.Spectral(dim=2048)]
    status, said, sizes = submit(home, copy, "own", home / "own.py", graph, methods, 1)
    assert sizes == {1024 + 384}
    assert status["status"] == "bad_input", said[-3000:]
    assert len(pd.read_parquet(home / "own/bp")) == 3000
    assert "a worker may use 128.0 MiB" in status["message"]
    assert "--conf spark.executor.memoryOverhead=" in status["message"]
