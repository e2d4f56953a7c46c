"""The engine on a standalone cluster: how it chooses its transport, and what it survives."""

import json
import logging
import socket
import sys
import time
from dataclasses import dataclass

import pandas as pd
import pausing
import psutil
import pytest
from every_method import CLASSIFIERS, EDGES, EMBEDDERS, FEATURES, assert_agrees, run
from runners import on_spark
from services import (
    S3_JARS,
    jars,
    kill_tree,
    running,
    s3_server,
    s3_settings,
    spark_submit,
    standalone,
    wait_until,
)
from sessions import (
    PYTHONPATH,
    executor_of,
    paused,
    ports_of,
    session,
    site_settings,
    wait_for_executors,
)

import graphlab_spark as gl
from graphlab_spark.engine import Footprint
from graphlab_spark.engine.spark import barrier
from graphlab_spark.engine.workers.network import Credentials

WORK = "viewfs://lake/data/work"
TWO = gl.Execution(blocks=2, work_dir=WORK)
RELATIONAL = CLASSIFIERS[1]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def cluster(home):
    with standalone(home, "1g") as started:
        yield started


@pytest.fixture
def plans(caplog):
    caplog.set_level(logging.DEBUG, "graphlab_spark")
    return lambda: [line for line in caplog.messages if line.startswith("Plan: ")]


def how_it_ran(result):
    return gl.facts(result)["execution"]


def assert_nobody_listens(workers):
    wait_until(lambda: not any(map(ports_of, workers)), 40)


@dataclass(frozen=True)
class Firewalled(Credentials):
    """Every call goes to a port that never answers, as if a firewall dropped it."""

    port: int

    def connect(self, location):
        return super().connect(self.location("127.0.0.1", self.port))


class TestTwoExecutors:
    @pytest.fixture(scope="class")
    def s3(self, home):
        with s3_server(home) as client:
            yield client

    @pytest.fixture(scope="class")
    def spark(self, cluster, home, s3):
        path = jars(*S3_JARS).replace(",", ":")
        settings = {f"spark.{side}.extraClassPath": path for side in ("driver", "executor")}
        with session(cluster[0], home, 2, 1, settings | s3_settings(s3)) as spark:
            yield spark

    @pytest.fixture(scope="class")
    def graph(self, spark):
        return gl.Graph.from_edges(EDGES, features=FEATURES)

    @pytest.fixture(autouse=True)
    def both_executors(self, spark):
        wait_for_executors(spark, 2)

    @pytest.mark.parametrize("method", CLASSIFIERS + EMBEDDERS, ids=lambda method: method.name)
    def test_every_method_agrees_with_the_in_memory_engine(self, graph, method):
        result = run(graph, method, TWO)
        assert (how_it_ran(result)["runner"], how_it_ran(result)["workers"]) == ("resident", 2)
        assert_agrees(result.toPandas(), method, 2)

    @pytest.mark.parametrize("workers", [1, 2])
    def test_progress_and_errors_reach_the_driver(self, spark, caplog, workers):
        def refuse(block):
            time.sleep(2)
            if block == 1:
                raise gl.InputError("Block 1 has a bad row.")

        def program(engine):
            engine.progress(3, 4, "rounds")
            engine.collect(engine.map(refuse, engine.numbers()))

        caplog.set_level(logging.DEBUG, "graphlab_spark")
        with pytest.raises(gl.InputError, match=r"^Block 1 has a bad row\.$"):
            on_spark(spark, program, blocks=2, workers=workers, work_dir=WORK)
        assert any("75%" in line for line in caplog.messages)

    def test_closed_ports_lead_to_the_shuffle(self, graph, plans, monkeypatch):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            credentials = Firewalled("secret", None, silent.getsockname()[1])
            monkeypatch.setattr(Credentials, "new", lambda encrypted: credentials)
            result = run(graph, RELATIONAL, TWO)
        assert "through Spark's shuffle. Workers cannot connect" in plans()[-1]
        assert_agrees(result.toPandas(), RELATIONAL, 2)

    def test_slots_that_another_job_holds_lead_to_the_shuffle(
        self, spark, graph, plans, monkeypatch, tmp_path
    ):
        monkeypatch.setattr(barrier, "SLOT_WAIT_SECONDS", 5)
        with pausing.holding_a_slot(spark, tmp_path):
            result = run(graph, RELATIONAL, TWO)
        assert "through Spark's shuffle. Other jobs held task slots for 5 seconds" in plans()[-1]
        assert_agrees(result.toPandas(), RELATIONAL, 2)

    @pytest.mark.parametrize("interrupts", [False, True])
    def test_a_cancelled_job_leaves_nobody_behind(self, spark, tmp_path, interrupts):
        def start(directory, **execution):
            spark.sparkContext.setInterruptOnCancel(interrupts)
            pausing.classify(directory, **execution)

        own_ports = ports_of(psutil.Process())
        with paused(tmp_path, start, work_dir=WORK, checkpoint_interval=900) as (job, workers):
            assert all(map(ports_of, workers))
            spark.sparkContext.cancelAllJobs()
            with pytest.raises(gl.GraphLabError, match="cancelled"):
                job.result(40)
            assert ports_of(psutil.Process()) == own_ports
            assert_nobody_listens(workers)

    def test_a_long_job_waits_for_an_executor_that_is_being_replaced(self, spark):
        def executors(engine):
            return engine.collect(engine.map(lambda: executor_of(psutil.Process()).pid))

        long = {"footprint": Footprint(seconds=3600), "work_dir": WORK}
        first, second = on_spark(spark, executors, **long)[0]
        psutil.Process(first).kill()
        wait_for_executors(spark, 1)
        assert len({first, second, *on_spark(spark, executors, **long)[0]}) == 3

    def test_a_killed_executor_costs_one_interval_with_state_in_s3(self, s3, tmp_path):
        with paused(tmp_path, work_dir="s3a://lake/work", out="s3a://lake/out") as (job, workers):
            assert executor_of(workers[0]) != executor_of(workers[1])
            pausing.go_on(tmp_path, after=executor_of(workers[0]).kill)
        assert how_it_ran(job.result())["retries"] >= 1
        pausing.assert_lost_one_interval_at_most(tmp_path, job.result().toPandas())
        assert_nobody_listens(workers)
        keys = [item["Key"] for item in s3.list_objects_v2(Bucket="lake")["Contents"]]
        assert not [key for key in keys if "attempt-" in key]


def test_a_killed_driver_costs_one_interval_on_fewer_executors(cluster, home, tmp_path):
    def submit(cores):
        settings = site_settings(home) | {"spark.cores.max": cores}
        settings["spark.scheduler.minRegisteredResourcesRatio"] = 1
        job = [pausing.__file__, tmp_path, WORK, "viewfs://lake/data/resumed"]
        python = {"PYSPARK_PYTHON": sys.executable, "PYTHONPATH": PYTHONPATH}
        return running(spark_submit(cluster[0], settings, *job), tmp_path / "log", **python)

    with submit(2) as driver:
        workers = pausing.paused_workers(tmp_path, driver.poll)
        assert len(workers) == 2, (tmp_path / "log").read_text()[-3000:]
    assert_nobody_listens(workers)
    assert not (home / "resumed").exists()
    pausing.go_on(tmp_path)
    with submit(1) as driver:
        assert driver.wait(400) == 0, (tmp_path / "log").read_text()[-3000:]
    ran = json.loads((home / "resumed/_manifest.json").read_text())["execution"]
    assert (ran["workers"], ran["blocks"]) == (1, 2)
    assert ran["resumed_from_checkpoint"] > 0
    pausing.assert_lost_one_interval_at_most(tmp_path, pd.read_parquet(home / "resumed"))
    assert not list(home.glob(".resumed*"))


def test_dynamic_allocation_leads_to_the_shuffle_which_survives_an_executor(
    cluster, home, plans, tmp_path
):
    dynamic = {"enabled": "true", "shuffleTracking.enabled": "true", "minExecutors": 2}
    settings = {f"spark.dynamicAllocation.{key}": value for key, value in dynamic.items()}
    with session(cluster[0], home, 2, 1, settings):
        with paused(tmp_path, work_dir=WORK) as (job, workers):
            pausing.go_on(tmp_path, after=executor_of(workers[0]).kill)
        assert how_it_ran(job.result())["runner"] == "shuffle"
        pausing.assert_lost_one_interval_at_most(tmp_path, job.result().toPandas())
    (line,) = plans()
    assert line.endswith("--conf spark.dynamicAllocation.enabled=false would be faster.")


def test_an_executor_that_is_not_replaced_costs_one_interval(cluster, home, tmp_path):
    """This ends one of the cluster's two machines, so it comes last."""
    with session(cluster[0], home, 2, 1):
        with paused(tmp_path, work_dir=WORK) as (job, _):
            pausing.go_on(tmp_path, after=lambda: kill_tree(cluster[1][0]))
        assert (how_it_ran(job.result())["workers"], how_it_ran(job.result())["blocks"]) == (1, 2)
        pausing.assert_lost_one_interval_at_most(tmp_path, job.result().toPandas())
