import json
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest
from support import random_edges

import graphlab_spark as gl
from graphlab_spark import files
from graphlab_spark.io import lease, publishing
from graphlab_spark.io.publishing import DirectoryPublication


class Client:
    """Local paths need nothing of a session."""


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.01)
    monkeypatch.setattr(
        publishing, "open_path", lambda _, path: (files._ArrowFiles(), f"file:{path}")
    )


def publish(out, value):
    publication = DirectoryPublication(Client(), str(out))
    try:
        publication.existing([])
        staging = files.local_path(publication.staging)
        staging.mkdir()
        for part in range(3):
            pd.DataFrame({"value": [value]}).to_parquet(staging / f"part-{part}-{value}.parquet")
        publication.commit(
            None,
            {"command": "embed", "versions": {"graphlab-spark": "0"}, "value": value},
            lambda: "report",
        )
    finally:
        publication.close()


def publish_and_die(out, steps):
    """The process ends, with no clean-up, just before its so-manyth change to the files."""

    def fatal(change):
        def call(self, path, *args, **keywords):
            nonlocal steps
            if "lease" not in path and (steps := steps - 1) < 0:
                os._exit(9)
            return change(self, path, *args, **keywords)

        return call

    for name in ("write", "rename", "delete"):
        setattr(files._ArrowFiles, name, fatal(getattr(files._ArrowFiles, name)))
    publish(out, "new")
    os._exit(0)


def seen_by_a_reader(out):
    try:
        return pd.read_parquet(out).value.tolist()
    except (FileNotFoundError, pa.ArrowInvalid):
        return "an error"


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("atomic", [True, False])
def test_a_kill_at_any_step_leaves_a_whole_result(tmp_path, quick, monkeypatch, atomic):
    monkeypatch.setattr(publishing, "renames_atomically", lambda path: atomic)
    outcomes = []
    for steps in range(100):
        out = tmp_path / str(steps) / "out"
        publish(out, "old")
        child = multiprocessing.get_context("fork").Process(
            target=publish_and_die, args=(out, steps)
        )
        child.start()
        child.join()
        assert seen_by_a_reader(out) in (["old"] * 3, ["new"] * 3, "an error")
        DirectoryPublication(Client(), str(out)).close()
        outcomes.append(json.loads((out / "_manifest.json").read_text())["value"])
        assert seen_by_a_reader(out) == [outcomes[-1]] * 3
        assert [path.name for path in out.parent.iterdir()] == ["out"]
        if child.exitcode == 0:
            break
    assert outcomes == sorted(outcomes, reverse=True)
    assert (outcomes[0], outcomes[-1], child.exitcode) == ("old", "new", 0)


def test_a_second_run_is_refused_while_the_first_lives(tmp_path, quick, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.1)
    first = DirectoryPublication(Client(), str(tmp_path / "out"))
    with pytest.raises(gl.GraphLabError, match="Another run is writing"):
        publish(tmp_path / "out", "second")
    first.close()


def test_runs_that_start_together_do_not_mix(tmp_path, quick, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.1)
    publish(tmp_path / "out", "first")
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(publish, tmp_path / "out", f"run{i}") for i in range(4)]
    assert all(isinstance(run.exception(), gl.GraphLabError | None) for run in runs)
    assert (
        seen_by_a_reader(tmp_path / "out")
        == [json.loads((tmp_path / "out/_manifest.json").read_text())["value"]] * 3
    )


def test_a_run_that_was_taken_for_dead_publishes_nothing(tmp_path, quick):
    stalled = DirectoryPublication(Client(), str(tmp_path / "out"))
    stalled._lease._ended.set()
    publish(tmp_path / "out", "second")
    with pytest.raises(gl.GraphLabError, match="took over"):
        stalled.commit(None, {}, None)
    assert seen_by_a_reader(tmp_path / "out") == ["second"] * 3


def test_only_our_own_results_are_replaced(spark, tmp_path):
    out, edges = tmp_path / "out", random_edges(0)
    gl.walk(edges, walks=1, out=out)
    with pytest.raises(gl.InputError, match="Give --overwrite"):
        gl.walk([(1, 2), (1, None)], out=out)
    with pytest.raises(gl.InputError, match="this job needs"):
        gl.embed(gl.Graph.from_walks(spark.read.parquet(str(out))), out=out, overwrite=True)
    assert gl.walk(edges, walks=2, out=out, overwrite=True).count() == 80
    (out / "notes.txt").write_text("mine")
    for target in (out, out / "notes.txt", tmp_path):
        with pytest.raises(gl.InputError, match="did not write"):
            gl.walk(edges, out=target, overwrite=True)
    assert len(pd.read_parquet(next(out.glob("part-*")))) == 80


def test_publishing_through_hadoop(spark, remote):
    for walks in (1, 2):
        result = gl.walk(random_edges(0), walks=walks, out=f"{remote}/[out]", overwrite=True)
        assert result.count() == 40 * walks
    store, path = files.open_path(spark, remote)
    assert store.names(path) == ["[out]"]


def test_a_plain_table_is_made_but_not_replaced(spark):
    assert gl.walk(random_edges(0), walks=1, out="table:plain_walks").count() == 40
    with pytest.raises(gl.InputError, match="cannot be replaced in one commit"):
        gl.walk(random_edges(0), out="table:plain_walks", overwrite=True)


def test_credentials_are_kept_out_of_messages(spark):
    with pytest.raises(gl.InputError) as caught:
        gl.Graph.from_edges("nofs://KEY:se/cret@bucket/edges.csv?X-Amz-Signature=abc123")
    assert "bucket/edges.csv" in str(caught.value)
    assert not any(secret in str(caught.value) for secret in ("KEY", "cret", "abc123"))
