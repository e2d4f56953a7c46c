"""Executors with two cores: their cores, their memory limits, their encryption and their ports."""

import json
import os
import socket
import ssl
from dataclasses import replace
from pathlib import Path

import numpy as np
import pausing
import psutil
import pyarrow as pa
import pytest
import support
from every_method import EDGES, EMBEDDERS, FEATURES, assert_agrees, run
from pyarrow import flight
from pyspark import TaskContext
from runners import on_spark
from services import standalone
from sessions import executor_of, paused, ports_of, session

import graphlab_spark as gl
from graphlab_spark.engine import Footprint
from graphlab_spark.engine.footprint import spare_memory
from graphlab_spark.engine.spark import barrier
from graphlab_spark.engine.workers.network import Credentials
from graphlab_spark.kernels.threads import thread_count

WORK = "viewfs://lake/data/work"
SITE_SECRET = "not-a-real-secret"
LARGER, TRUTH = support.planted(0, nodes=3000)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("executors")


@pytest.fixture(scope="module")
def master(home):
    with standalone(home, "1g", cores=2) as (master, _):
        yield master


def places(engine):
    """For each block: its executor, its threads, and the cores that Spark has granted it."""

    def place(block):
        return executor_of(psutil.Process()).pid, thread_count(), TaskContext.get().cpus()

    return engine.collect(engine.map(place, engine.numbers()))


def assert_3000_nodes_run(**execution):
    graph, execution = gl.Graph.from_edges(LARGER), gl.Execution(work_dir=WORK, **execution)
    labels = gl.classify(graph, TRUTH[:300].to_dict(), execution=execution).toPandas()
    assert (labels.set_index("id").label.sort_index() == TRUTH).mean() > 0.95
    assert gl.embed(graph, execution=execution).count() == len(TRUTH)


class TestOneExecutorWithLittleMemory:
    @pytest.fixture(scope="class")
    def spark(self, master, home):
        with session(master, home, 1, 2, {"spark.executor.memoryOverhead": "512m"}) as spark:
            yield spark

    def test_one_worker_has_both_cores(self, spark):
        found, ran = on_spark(spark, places, work_dir=WORK)
        assert (ran["workers"], [place[1:] for place in found]) == (1, [(2, 2)])

    def test_it_makes_do_with_one_core_if_another_job_holds_the_other(
        self, spark, monkeypatch, tmp_path
    ):
        monkeypatch.setattr(barrier, "SLOT_WAIT_SECONDS", 3)
        with pausing.holding_a_slot(spark, tmp_path):
            assert on_spark(spark, places, work_dir=WORK)[0][0][1:] == (1, 1)

    def test_a_small_graph_runs_and_a_larger_job_is_told_the_setting(self, spark):
        assert_3000_nodes_run()
        with pytest.raises(gl.InputError, match=r"--conf spark.executor.memoryOverhead=\d+m"):
            gl.embed(LARGER, gl.Spectral(dim=2048), execution=gl.Execution(work_dir=WORK))


def test_two_workers_run_within_a_limit_on_their_address_space(master, home):
    limits = {"spark.executor.pyspark.memory": "4g", "spark.task.cpus": 2}
    limits["spark.executorEnv.OPENBLAS_NUM_THREADS"] = 2
    with session(master, home, 2, 2, limits) as spark:
        assert_3000_nodes_run(workers=2)
        graph = gl.Graph.from_edges(EDGES, features=FEATURES)
        result = run(graph, EMBEDDERS[2], gl.Execution(workers=2, work_dir=WORK))
        assert_agrees(result.toPandas(), EMBEDDERS[2], 2)

        def fill(engine):
            """What the planner promises a worker can be allocated."""
            size = spare_memory(engine.memory)
            return engine.total(engine.map(lambda: np.ones(size, np.uint8).nbytes))

        assert on_spark(spark, fill, workers=2, work_dir=WORK)[0] > 2 * (750 << 20)


class TestTwoExecutorsWithEncryption:
    @pytest.fixture(scope="class")
    def master(self, home):
        options = f"-Dspark.authenticate=true -Dspark.authenticate.secret={SITE_SECRET}"
        options += " -Dspark.network.crypto.enabled=true"
        (home / "site").mkdir()
        site = {"SPARK_MASTER_OPTS": options, "SPARK_WORKER_OPTS": options}
        with standalone(home / "site", "1g", cores=2, **site) as (master, _):
            yield master

    @pytest.fixture(scope="class")
    def spark(self, master, home):
        (home / "events").mkdir()
        keys = ("authenticate", "network.crypto.enabled", "io.encryption.enabled")
        settings = {f"spark.{key}": "true" for key in (*keys, "eventLog.enabled")} | {
            "spark.authenticate.secret": SITE_SECRET,
            "spark.eventLog.dir": (home / "events").as_uri(),
            "spark.eventLog.compress": "false",
        }
        with session(master, home, 2, 2, settings) as spark:
            yield spark

    def test_each_executor_has_one_worker_with_both_cores(self, spark):
        (first, second), _ = on_spark(spark, places, workers=2, work_dir=WORK)
        assert first[0] != second[0]
        assert first[1:] == second[1:] == (2, 2)

    def test_spills_are_encrypted(self, spark):
        def spilled(value):
            disks = os.environ["SPARK_LOCAL_DIRS"].split(",")
            files = [file for disk in disks for file in Path(disk).glob("spill-*/*")]
            return len(files), any(value[:64].tobytes() in file.read_bytes() for file in files)

        def program(engine):
            values = engine.map(lambda block: np.full(1 << 20, 7.0), engine.numbers())
            engine.flush()
            return engine.collect(engine.map(spilled, values))

        tight = {"footprint": Footprint(fixed=100 << 20), "memory": "432m", "blocks": 4}
        found, ran = on_spark(spark, program, workers=2, work_dir=WORK, **tight)
        assert ran["spilled_bytes"] > 0
        assert all(files > 0 and not is_readable for files, is_readable in found)

    def test_ports_speak_tls_and_refuse_a_caller_without_the_secret(
        self, spark, home, tmp_path, monkeypatch, caplog
    ):
        caplog.set_level("DEBUG", "graphlab_spark")
        made, new = [], Credentials.new
        monkeypatch.setattr(Credentials, "new", lambda tls: made.append(new(tls)) or made[-1])
        before = set(ports_of(psutil.Process()))
        out, options = "viewfs://lake/data/out", {"work_dir": WORK, "checkpoint_interval": 900}
        with paused(tmp_path, out=out, **options) as (job, workers):
            ours = set(ports_of(psutil.Process())) - before
            ports = [*ours, *(port for worker in workers for port in ports_of(worker))]
            assert len(ports) == 3
            for host, port in ports:
                assert host.endswith("127.0.0.1")
                assert_is_closed_to_strangers(port, made[-1])
        pausing.assert_undisturbed(job.result().toPandas())

        spark.stop()  # This completes the event log.
        logs = [
            *home.glob("site/*.log"),
            *home.glob("site/*/app-*/*/std*"),
            *home.glob("events/*/events_*"),
        ]
        assert {"stderr", "master.log", "events_1"} <= {p.name.split("_app")[0] for p in logs}
        texts = [path.read_bytes() for path in [*logs, *(home / "out").glob("_*")]]
        key = made[-1].certificate.key.splitlines()[1]
        for text in [*texts, caplog.text.encode(), json.dumps(gl.facts(job.result())).encode()]:
            assert made[-1].secret.encode() not in text
            assert key not in text


def assert_is_closed_to_strangers(port, credentials):
    context = ssl.create_default_context(cadata=credentials.certificate.cert.decode())
    context.set_alpn_protocols(["h2"])
    with socket.create_connection(("127.0.0.1", port), 20) as plain:
        context.wrap_socket(plain, server_hostname="graphlab-worker").close()

    in_the_clear = replace(credentials, certificate=None)
    with pytest.raises(flight.FlightUnavailableError):
        client = in_the_clear.connect(in_the_clear.location("127.0.0.1", port))
        list(client.do_action("reach", in_the_clear.call_options(20)))

    client = credentials.connect(credentials.location("127.0.0.1", port))
    for options in (None, replace(credentials, secret="wrong").call_options(20)):
        with pytest.raises(flight.FlightUnauthenticatedError):
            list(client.do_action("reach", options))
        with pytest.raises(flight.FlightUnauthenticatedError):
            descriptor = flight.FlightDescriptor.for_command("1")
            client.do_put(descriptor, pa.schema([]), options)[0].close()
    client.close()
