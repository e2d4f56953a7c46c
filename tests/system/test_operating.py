"""What an operator meets: signals to a real command, and a Connect server with its own store."""

import json
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
import test_connect
from every_method import CLASSIFIERS, EDGES, KNOWN
from services import wait_until

import graphlab_spark as gl

spark = test_connect.spark


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_one_line_and_leaves_no_scratch(tmp_path, number):
    EDGES.to_parquet(tmp_path / "edges.parquet")
    home, status = tmp_path / "home", tmp_path / "status.json"
    command = (
        f"embed --edges {tmp_path}/edges.parquet --method deepwalk --walks 5000 --blocks 1 "
        f"--out {home}/2027-01-02 --work-dir {home} --status-file {status}"
    )
    job = subprocess.Popen(
        [sys.executable, "-m", "graphlab_spark", *command.split()],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        wait_until(lambda: any(home.rglob("progress.json")) or job.poll() is not None)
        os.killpg(job.pid, number)  # As a terminal or YARN sends it.
        said = job.communicate(timeout=60)[1]
    finally:
        job.kill()
    assert job.returncode == 128 + number
    assert "Traceback" not in said
    assert said.splitlines()[-1].startswith("Error: Stopped by")
    assert json.loads(status.read_text())["status"] == "stopped"
    assert not list(home.iterdir())


def test_a_previous_result_that_only_the_server_reaches(spark, remote):
    def run(**options):
        return gl.classify(EDGES, KNOWN, CLASSIFIERS[1], previous_if_exists=remote, **options)

    first = run()
    assert "previous" not in gl.facts(first)
    first.write.parquet(remote)
    assert gl.facts(run())["previous"]["changed"] == 0
    spark.range(1).write.parquet(f"{remote}/_manifest.json")  # All that the client sees of one.
    with pytest.raises(gl.GateError, match="does not reach its _manifest"):
        run()
    assert gl.facts(run(max_shrink=1))["previous"]["changed"] == 0


def test_the_server_checks_and_decodes_the_files_that_only_it_reaches(
    spark, tmp_path_factory, remote
):
    (home,) = tmp_path_factory.getbasetemp().glob("connect[0-9]")
    folder = home / remote.rpartition("/")[2]
    folder.mkdir()

    def edges(pattern, **options):
        graph = gl.Graph.from_edges(f"{remote}/{pattern}", **options)
        return graph.inputs["edges 1"].frame.collect()

    for name in ("part 0.csv", "part 1.csv"):
        (folder / name).write_text("src,dst\n€œ,ab\n", "windows-1252")
    assert edges("*.csv", encoding="windows-1252") == [("€œ", "ab")] * 2
    (folder / "part 1.csv").write_text("src,dst\n€œ,a", "windows-1252")
    with pytest.raises(gl.InputError, match=r"part 1\.csv, that ends in the middle"):
        edges("*.csv", encoding="windows-1252")

    for name, unit in (("a", "ns"), ("b", "us")):
        times = pd.to_datetime(["2027-01-02"]).as_unit(unit)
        EDGES[:1].assign(at=times).to_parquet(folder / f"{name}.parquet")
    assert len(edges("a.parquet")) == 1
    with pytest.raises(gl.InputError, match=r"'at'.*b\.parquet"):
        edges("*.parquet")
