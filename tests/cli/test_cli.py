import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import planted

import graphlab_spark as gl
from graphlab_spark.cli import main
from graphlab_spark.cli.spark import _will_be_local
from graphlab_spark.files import open_path

ROOT = Path(__file__).parents[2]


@pytest.fixture
def files(tmp_path):
    edges, truth = planted(0)
    edges.to_parquet(tmp_path / "edges.parquet")
    pd.DataFrame({"id": truth.index, "label": truth})[:60].to_parquet(tmp_path / "labels.parquet")
    return tmp_path


def test_build_then_classify(spark, files, capsys):
    assert main(["build", "--edges", f"{files}/edges.parquet", "--out", f"{files}/g"]) == 0
    command = f"classify --graph {files}/g --labels {files}/labels.parquet --out {files}/o".split()
    assert main([*command, "--method", "spreading", "--alpha", "0.5"]) == 0
    assert "Method: spreading, converged after" in capsys.readouterr().out
    assert json.loads((files / "o/_manifest.json").read_text())["parameters"]["alpha"] == 0.5
    assert main(command) == 2
    assert "already exists" in capsys.readouterr().err
    next((files / "o").glob("part-*")).unlink()
    assert main([*command, "--overwrite", "--previous", f"{files}/o"]) == 2
    assert "is damaged: files are missing" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "exit_status", "status"),
    [
        (None, 0, "succeeded"),
        (ZeroDivisionError(), 1, "failed"),
        (gl.InputError("bad"), 2, "bad_input"),
        (gl.GateError("low"), 3, "gate_failed"),
        (signal.SIGTERM, 143, "stopped"),
        (signal.SIGINT, 130, "stopped"),
    ],
)
def test_the_status_file_says_how_a_command_ended(
    spark, remote, monkeypatch, capsys, error, exit_status, status
):
    store, path = open_path(spark, f"{remote}/status.json")

    def demo():
        assert json.loads(store.read(path))["status"] == "running"
        if isinstance(error, signal.Signals):
            signal.raise_signal(error)
        if error:
            raise error
        return ""

    monkeypatch.setattr("graphlab_spark.cli.demo.run", demo)
    assert main(["demo", "--status-file", path]) == exit_status
    written = json.loads(store.read(path))
    assert (written["status"], written["exit_status"]) == (status, exit_status)
    assert capsys.readouterr().err == (f"Error: {written['message']}\n" if error else "")


def test_a_mistyped_command_has_a_status_too(tmp_path):
    assert main(["embed", "--dims", "4", f"--status-file={tmp_path}/new/status.json"]) == 2
    assert json.loads((tmp_path / "new/status.json").read_text())["status"] == "bad_input"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("classify --edges e --out o", "needs --labels"),
        ("embed --out o", "--edges or --graph"),
        ("classify --edges e --labels l --out o --method relatonal", "Did you mean 'relational'"),
        ("embed --edges e --out o --dim 0", "must be at least 1"),
        ("embed --edges e --out o --dim many", "many"),
        ("embed --edges e --out o --dims 4", "--dim"),
        ("embed --graph g --directed --out o", "Give --directed to `build`"),
        (
            "classify --edges e --labels l --out o --method relational --alpha 0.5",
            "for --method spreading",
        ),
        (
            "classify --edges e --labels l --out o --method spreading --directed",
            "only on undirected",
        ),
        ("embed --edges /absent/[red]e.parquet --out o", "[red]e.parquet"),
    ],
)
def test_bad_usage_exits_with_2_and_a_message(spark, capsys, command, message):
    assert main(command.split()) == 2
    said = capsys.readouterr().err
    assert message in said
    assert "Traceback" not in said


def test_help_has_examples_and_defaults(capsys):
    assert main(["embed", "--help"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "graphlab-spark embed --edges" in text
    assert "Default: 128" in text


@pytest.mark.parametrize("version", [None, "11.0.2"])
def test_missing_or_unsuitable_java_gets_one_sentence(tmp_path, version):
    if version:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        (tmp_path / "bin/java").chmod(0o755)
    environment = os.environ | {"JAVA_HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-m", "graphlab_spark", "demo"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert "needs Java 17 or 21" in done.stderr


@pytest.mark.parametrize(
    ("master", "site", "is_quick"),
    [
        (None, None, True),
        ("local[2]", "spark-defaults.conf", True),
        ("yarn", None, False),
        (None, "spark-defaults.conf", False),
        (None, "spark-env.sh", False),
        (None, "PYSPARK_SUBMIT_ARGS", False),
    ],
)
def test_quick_start_flags_are_never_given_to_a_cluster(
    tmp_path, monkeypatch, master, site, is_quick
):
    environment = {"SPARK_CONF_DIR": str(tmp_path)}
    if site == "PYSPARK_SUBMIT_ARGS":
        environment[site] = "--master yarn pyspark-shell"
    elif site:
        (tmp_path / site).touch()
    monkeypatch.setattr("os.environ", environment)
    assert _will_be_local(master) == is_quick
