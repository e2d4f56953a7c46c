"""What scripts/package builds: the environment under spark-submit, and the wheel."""

import os
import shutil
import subprocess
import sys
import tarfile

import pandas as pd
import pytest
from every_method import CLASSIFIERS, as_step, assert_agrees, write_inputs
from services import ROOT, SPARK_BIN, pipeline, running, spark_submit, standalone


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("package")
    subprocess.run([ROOT / "scripts/package", home], check=True)
    return home


def test_executors_need_only_the_slim_archive(home):
    write_inputs(home)
    step = as_step(CLASSIFIERS[1], "labels.parquet", "out")
    (home / "job.toml").write_text(pipeline({"edges": "edges.parquet"}, 2, [step]))
    job = ["--archives", "executors.tar.gz#environment", ROOT / "jobs/run.py", "job.toml"]
    pythons = {
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        "PYSPARK_PYTHON": "./environment/bin/python",
    }
    with (
        standalone(home, "1g", PYTHONPATH="") as (master, _),
        running(spark_submit(master, {}, *job), home / "log", **pythons) as driver,
    ):
        assert driver.wait(900) == 0, (home / "log").read_text()[-3000:]
    assert_agrees(pd.read_parquet(home / "out"), CLASSIFIERS[1], 2)
    assert not list(home.glob(".*graphlab*"))
    with tarfile.open(home / "executors.tar.gz") as archive:
        shipped = {name.partition("site-packages/")[2] for name in archive.getnames()}
    assert "numba" in shipped and not shipped & {"vl_convert", "duckdb", "cyclopts", "rich"}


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
