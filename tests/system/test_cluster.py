"""The packed environment under spark-submit, on a standalone master with two workers."""

import json
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import support
from every_method import CLASSIFIERS, EDGES, EMBEDDERS, FEATURES, KNOWN, assert_agrees
from numpy.testing import assert_array_equal
from services import (
    QUICK_JVM,
    ROOT,
    SPARK_BIN,
    kill_tree,
    pipeline,
    running,
    standalone,
    wait_until,
)
from support import matrix

import graphlab_spark as gl

LONG_BP = gl.BeliefPropagation(max_iter=30, tol=0)
LONG_DEEPWALK = gl.DeepWalk(dim=8, walks=2, length=6, epochs=2)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    subprocess.run([ROOT / "scripts/package", home], check=True)
    EDGES.to_parquet(home / "edges.parquet")
    FEATURES.to_parquet(home / "features.parquet")
    pd.DataFrame(KNOWN.items(), columns=["id", "label"]).to_parquet(home / "labels.parquet")
    return home


@pytest.fixture(scope="module")
def cluster(home):
    with standalone(home, "1g") as started:
        yield started


def step(out, method):
    labelled = {"command": "classify", "labels": "labels.parquet"}
    command = {"command": "embed"} if hasattr(method, "dim") else labelled
    return command | method.parameters() | {"out": out}


def submit(home, cluster, name, steps):
    """Executors get neither the checkout nor this process's packages."""
    graph = {"edges": "edges.parquet", "features": "features.parquet"}
    (home / f"{name}.toml").write_text(pipeline(graph, 2, map(step, steps, steps.values())))
    command = [SPARK_BIN / "spark-submit", "--master", cluster[0], "--executor-memory", "1g"]
    command += ["--properties-file", ROOT / "conf/spark.conf"]
    command += ["--archives", "environment.tar.gz#environment"]
    command += [
        f"--conf=spark.{side}.extraJavaOptions={QUICK_JVM}" for side in ("driver", "executor")
    ]
    command += ["--conf=spark.ui.enabled=false", "--conf=spark.shuffle.io.maxRetries=0"]
    pythons = {
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        "PYSPARK_PYTHON": "./environment/bin/python",
    }
    return running(
        [*command, ROOT / "jobs/run.py", f"{name}.toml"], home / f"{name}.log", **pythons
    )


def saved_jobs(home, out):
    return len(list(home.glob(f".{out}.graphlab/resume/*/*.done")))


def assert_done(driver, home, name):
    assert driver.wait(900) == 0, (home / f"{name}.log").read_text()[-3000:]


def assert_identical(home, out, method):
    found = pd.read_parquet(home / out).set_index("id").sort_index()
    if hasattr(method, "dim"):
        assert_array_equal(
            matrix(found.vector), matrix(support.embed(EDGES, method, blocks=2).vector)
        )
    else:
        expected = support.classify(EDGES, KNOWN, method, features=FEATURES, blocks=2)
        assert_array_equal(matrix(found.probabilities), matrix(expected.probabilities))


def test_every_method_agrees_and_executors_may_die(home, cluster):
    steps = {method.name: method for method in CLASSIFIERS + EMBEDDERS}
    victims = {"long-bp": LONG_BP, "long-deepwalk": LONG_DEEPWALK}
    with submit(home, cluster, "all", steps | victims) as driver:
        for (out, after), worker in zip(
            [("long-bp", 14), ("long-deepwalk", 9)], cluster[1], strict=True
        ):
            wait_until(
                lambda out=out, after=after: (
                    saved_jobs(home, out) >= after or driver.poll() is not None
                ),
                900,
            )
            assert not (home / out).exists()
            for executor in worker.children():
                kill_tree(executor)
        assert_done(driver, home, "all")
    assert (home / "all.log").read_text().count("Lost executor") >= 2
    for out, method in steps.items():
        assert_agrees(pd.read_parquet(home / out), method, 2)
    for out, method in victims.items():
        assert_identical(home, out, method)
    assert not list(home.glob(".*graphlab*"))


def test_a_killed_driver_is_resumed(home, cluster):
    method = gl.Relational(max_iter=40, tol=0)
    with submit(home, cluster, "resumed", {"resumed": method}) as driver:
        wait_until(lambda: saved_jobs(home, "resumed") >= 5 or driver.poll() is not None)
    finished_jobs = saved_jobs(home, "resumed")
    assert not (home / "resumed").exists()
    with submit(home, cluster, "resumed", {"resumed": method}) as driver:
        assert_done(driver, home, "resumed")
    assert (
        json.loads((home / "resumed/_manifest.json").read_text())["execution"]["jobs_resumed"]
        == finished_jobs
        >= 5
    )
    assert_identical(home, "resumed", method)
    assert not list(home.glob(".*graphlab*"))


def test_the_demo_runs_from_the_wheel_and_from_git(home):
    """In the packed environment, which has the wheel; it borrows only Spark from this one."""
    shutil.unpack_archive(home / "environment.tar.gz", home / "unpacked", filter="fully_trusted")
    python, spark_home = home / "unpacked/bin/python", SPARK_BIN.parent
    (home / "spark").mkdir()
    for package in ("pyspark", "py4j"):
        (home / "spark" / package).symlink_to(spark_home.parent / package)
    environment = os.environ | {
        "PYTHONPATH": str(home / "spark"),
        "PYSPARK_PYTHON": str(python),
        "TMPDIR": str(home),
    }
    for source in (None, f"git+{ROOT.as_uri()}"):
        if source:
            subprocess.run(
                [
                    python,
                    "-m",
                    "pip",
                    "install",
                    "--quiet",
                    "--no-deps",
                    "--force-reinstall",
                    source,
                ],
                check=True,
            )
        done = subprocess.run(
            [python, "-m", "graphlab_spark", "demo"],
            cwd=home,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert "_report.html" in done.stdout.splitlines()[-1]
