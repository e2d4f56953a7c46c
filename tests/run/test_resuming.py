"""What a rerun may reuse, and what it clears away."""

import os
import subprocess
import sys
import time
from types import ModuleType

import pytest
from pyspark.errors import PySparkException

import graphlab_spark as gl
from graphlab_spark import files
from graphlab_spark.engine.spark import owner
from graphlab_spark.engine.spark.checkpoints import Checkpoints
from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.run import code_digest

HELPERS = """
def far(x): return x + 1
def imported(x): return x + 2
"""
METHOD = """
import threading
from dataclasses import dataclass
import numba, numpy as np
import graphlab_spark as gl
import my_helpers

DECAY, LOCK, TABLE = 0.5, threading.Lock(), np.arange(3)

@numba.njit
def kernel(x): return x * 3

def step(x, scale=4):
    from my_helpers import imported
    with LOCK:
        return [kernel(v) * DECAY for v in my_helpers.far(x)] + imported(TABLE)
    return step(x in {"a", "b"})

@dataclass(frozen=True, kw_only=True)
class Base(gl.Relational):
    @property
    def rate(self): return 5

@dataclass(frozen=True, kw_only=True)
class Mine(Base):
    def predict(self, problem): return step(problem) + 6
"""


def digest_of_method(monkeypatch, before="", after=""):
    for name, source in (("my_helpers", HELPERS), ("my_method", METHOD)):
        module = ModuleType(name)
        monkeypatch.setitem(sys.modules, name, module)
        exec(source.replace(before, after), vars(module))
    return code_digest.digest(module.Mine(), module.Mine())


@pytest.mark.parametrize(
    "before", ["+ 1", "+ 2", "* 3", "scale=4", "return 5", "+ 6", "= 0.5", "arange(3"]
)
def test_the_key_follows_the_code_of_a_method(monkeypatch, before):
    first = digest_of_method(monkeypatch)
    assert digest_of_method(monkeypatch, "def step", "# A comment.\ndef step") == first
    assert digest_of_method(monkeypatch, before, before + "7") != first


def test_the_key_is_the_same_in_another_process(monkeypatch):
    script = "import pytest, test_resuming as t; print(t.digest_of_method(pytest.MonkeyPatch()))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == digest_of_method(monkeypatch)


def test_a_corpus_resumes_rightly_in_other_partitions(spark, tmp_path, monkeypatch):
    def run(partitions, out, **execution):
        walks = spark.range(0, 40, 1, partitions).selectExpr("sequence(id, id + id % 5 + 2) walk")
        execution = gl.Execution(blocks=2, workers=1, **execution)
        method = gl.DeepWalk(dim=4, trainer="factorize")
        return gl.embed(gl.Graph.from_walks(walks), method, execution=execution, out=tmp_path / out)

    def record_and_die(*checkpoint):
        record(*checkpoint)
        raise RuntimeError("the driver dies")

    record = Checkpoints.record
    with monkeypatch.context() as patch, pytest.raises(Exception, match="the driver dies"):
        patch.setattr(Checkpoints, "record", record_and_die)
        run(2, "resumed", checkpoint_interval=0)
    resumed = run(3, "resumed")
    assert gl.facts(resumed)["execution"]["resumed_from_checkpoint"] == 1
    assert sorted(resumed.collect()) == sorted(run(1, "undisturbed").collect())


def ended_process():
    child = subprocess.Popen(["true"])
    child.wait()
    return owner.signature().replace(b" %d " % os.getpid(), b" %d " % child.pid)


def plant(path, content=b"", days_old=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (time.time() - days_old * owner.DAY,) * 2)


@pytest.mark.parametrize("through_hadoop", [False, True])
def test_a_run_removes_the_scratch_of_killed_runs_only(
    spark, tmp_path_factory, remote, through_hadoop
):
    home = tmp_path_factory.getbasetemp() / remote.rpartition("/")[2]
    gone = {
        ".graphlab-00000000000a/graphlab-owner": (ended_process(), 0),
        ".graphlab-00000000000b/graphlab-owner": (b"elsewhere 1 0", 2),
        ".graphlab-resume-00000000000c/key/job-1.done": (b"", 8),
    }
    kept = {
        ".graphlab-00000000000d/graphlab-owner": (owner.signature(), 2),
        ".graphlab-00000000000e/graphlab-owner": (b"elsewhere 1 0", 0),
        ".graphlab-resume-00000000000f/key/job-1.done": (b"", 6),
        "graphlab-projects/notes": (b"", 99),
    }
    for name, (content, days_old) in (gone | kept).items():
        plant(home / name, content, days_old)
    Workspace(spark, remote if through_hadoop else str(home))
    assert {name for name in gone | kept if (home / name).exists()} == set(kept)


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (PySparkException("AWSS3IOException: Slow (Service: S3, Status Code: 503)"), 1),
        (PySparkException("Caused by: java.net.SocketTimeoutException: Read"), 1),
        (PySparkException("java.io.IOException: 503 Service Unavailable"), 1),
        (OSError(5, "Input/output error"), 1),
        (ConnectionResetError(), 1),
        (PySparkException("AccessDeniedException: Status Code: 403"), 2),
        (PySparkException("[PATH_NOT_FOUND] Path does not exist: /timed out/503.csv"), 2),
        (FileNotFoundError(2, "No such file"), 2),
    ],
)
def test_trouble_that_may_pass_is_not_bad_input(error, status):
    with pytest.raises(gl.GraphLabError) as caught, explained("Reading", gl.InputError):
        raise error
    assert caught.value.exit_status == status


def test_a_connect_client_leaves_volumes_as_given_and_knows_its_reach(monkeypatch):
    monkeypatch.setattr(files, "is_connect", lambda spark: True)
    assert files.open_path(None, "/Volumes/main/work/")[1] == "/Volumes/main/work"
    store, path = files.open_path(None, "dbfs:/edges")
    with pytest.raises(OSError, match="cannot open dbfs:/edges"):
        store.names(path)
