import json
import multiprocessing
import os
import shutil
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import random_edges
from test_resuming import ended_process, plant

import graphlab_spark as gl
from graphlab_spark import files
from graphlab_spark.cli.pipeline import _as_sql_text as sql_text
from graphlab_spark.engine.spark import owner
from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.io.publishing import contents, directories, lease, leftovers, properties, swap
from graphlab_spark.io.publishing.directories import DirectoryPublication
from graphlab_spark.io.publishing.tables import TablePublication


class Client:
    """Local paths need nothing of a session."""


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.01)
    monkeypatch.setattr(
        directories, "open_path", lambda _, path: (files._ArrowFiles(), f"file:{path}")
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
    monkeypatch.setattr(swap, "renames_atomically", lambda path: atomic)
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


class Killed(BaseException):
    pass


class FaultyStore(files._ArrowFiles):
    """Fails at one call: before it, after it, or halfway. If `dies`, all later calls fail too."""

    def __init__(self, at, when, dies, file_by_file):
        self.calls_left, self.when, self.dies, self.file_by_file = at, when, dies, file_by_file

    def _call(self, name, path, *arguments, **keywords):
        real = getattr(files._ArrowFiles(), name)
        if threading.current_thread() is not threading.main_thread():
            return real(path, *arguments, **keywords)
        self.calls_left -= 1
        if self.calls_left == -1:
            if self.when == "after":
                real(path, *arguments, **keywords)
            elif self.when == "halfway":
                self._do_half(name, files.local_path(path), *arguments)
        if self.calls_left == -1 or (self.dies and self.calls_left < 0):
            raise Killed if self.dies else OSError("503 Slow Down")
        return real(path, *arguments, **keywords)

    def _do_half(self, name, path, argument=None):
        inside = sorted(path.rglob("*.*"))[::2] if path.is_dir() else []
        if name == "write":
            files._ArrowFiles().write(f"file:{path}", argument[: len(argument) // 2])
        elif name == "delete" and argument is None:
            for file in filter(Path.is_file, inside):
                file.unlink()
        elif name == "rename" and self.file_by_file:
            target = files.local_path(argument)
            if path.is_file():
                target.write_bytes(path.read_bytes()[:9])
            for file in inside:
                target.mkdir(exist_ok=True)
                shutil.move(file, target / file.name)


for _name in files.Files.__abstractmethods__:
    setattr(
        FaultyStore,
        _name,
        lambda self, *args, _name=_name, **keywords: self._call(_name, *args, **keywords),
    )


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    at=st.integers(0, 70),
    when=st.sampled_from(["before", "after", "halfway"]),
    dies=st.booleans(),
    kind=st.sampled_from(["disk", "object store", "mount that looks like a disk"]),
)
def test_a_failure_at_any_store_call_leaves_a_whole_result(tmp_path, quick, at, when, dies, kind):
    out = Path(tempfile.mkdtemp(dir=tmp_path)) / "out"
    store, succeeded = FaultyStore(at, when, dies, kind != "disk"), False
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(swap, "renames_atomically", lambda path: kind != "object store")
        patch.setattr(lease, "_BEATS_UNTIL_DEAD", 1)
        publish(out, "old")
        with patch.context() as faulty, suppress(OSError, Killed, gl.GraphLabError):
            faulty.setattr(directories, "open_path", lambda _, path: (store, f"file:{path}"))
            publish(out, "new")
            succeeded = True
        whole = [["new"] * 3] if succeeded else [["old"] * 3, ["new"] * 3]
        if not dies:
            assert seen_by_a_reader(out) in whole
        elif kind != "mount that looks like a disk":
            assert seen_by_a_reader(out) in [*whole, "an error"]
        DirectoryPublication(Client(), str(out)).close()
    assert seen_by_a_reader(out) in whole
    assert json.loads((out / "_manifest.json").read_text())["value"] == seen_by_a_reader(out)[0]
    assert [path.name for path in out.parent.iterdir()] == ["out"]


def test_a_file_lost_in_the_swap_brings_the_old_result_back(tmp_path, quick, monkeypatch):
    publish(tmp_path / "out", "old")
    rename = files._ArrowFiles.rename

    def lossy(self, source, target):
        rename(self, source, target)
        (files.local_path(target) / "part-1-new.parquet").unlink(missing_ok=True)

    monkeypatch.setattr(files._ArrowFiles, "rename", lossy)
    with pytest.raises(gl.GraphLabError, match="missing, such as part-1-new"):
        publish(tmp_path / "out", "new")
    assert seen_by_a_reader(tmp_path / "out") == ["old"] * 3


def test_the_list_of_files_is_bounded_and_still_covers_all(tmp_path):
    for part in range(1000):
        (tmp_path / f"part-{part:04}").write_text("rows")
    place = files._ArrowFiles(), f"file:{tmp_path}"
    manifest = {"files": contents.inventory(*place)}
    assert len(json.dumps(manifest)) < 5000
    assert contents.damaged_files(*place, manifest) is None
    (tmp_path / "part-0999").write_text("row")
    assert "3,999 bytes" in contents.damaged_files(*place, manifest)


def test_an_unreadable_lease_is_alive(tmp_path, quick, monkeypatch):
    first = DirectoryPublication(Client(), str(tmp_path / "out"))
    with monkeypatch.context() as patch:
        patch.setattr(files._ArrowFiles, "read", lambda *_: 1 / 0)
        with pytest.raises(gl.GraphLabError, match="Another run is writing"):
            publish(tmp_path / "out", "second")
    first._lease.require_held()
    first.close()


def test_a_late_heartbeat_does_not_bring_back_a_revoked_lease(tmp_path, quick):
    stalled, revoked = threading.Event(), threading.Event()

    class Stalling(files._ArrowFiles):
        def write(self, path, data):
            if threading.current_thread() is not threading.main_thread():
                stalled.set()
                revoked.wait()
            super().write(path, data)

    first = lease.Lease(Stalling(), f"file:{tmp_path}", "out")
    stalled.wait()
    second = lease.Lease(files._ArrowFiles(), f"file:{tmp_path}", "out")
    revoked.set()
    first._heartbeat.join(5)
    with pytest.raises(gl.GraphLabError, match="took over"):
        first.require_held()
    assert [path.name for path in tmp_path.glob("lease-*")] == [f"lease-{second.id}"]
    second.end()


@pytest.mark.parametrize("layout", ["labels-2027-01-0{}", "day=2027-01-0{}/labels"])
def test_leftovers_of_other_dates_are_removed(tmp_path, layout):
    def private(day):
        return Path(swap.private_directory(f"{tmp_path}/{layout.format(day)}"))

    for day, signed, days_old in [(1, ended_process(), 8), (2, ended_process(), 1)]:
        plant(private(day) / "lease-a", signed)
        plant(private(day) / "new-a/part-0.parquet")
        plant(private(day) / "resume/key/job-1.done", days_old=days_old)
    plant(private(3) / "lease-b", owner.signature())
    plant(private(3) / "new-b/part-0.parquet")
    leftovers.remove_near(files._ArrowFiles(), f"file:{tmp_path}/{layout.format(4)}")
    assert not private(1).exists()
    assert [path.name for path in private(2).iterdir()] == ["resume"]
    assert (private(3) / "new-b/part-0.parquet").exists()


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
    with pytest.raises(gl.InputError, match="Give overwrite=True"):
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


def test_a_plain_table_keeps_a_long_manifest_that_spark_would_redact(spark):
    manifest = {"versions": {"graphlab-spark": "0"}, "note": "hourly \token's ${x} " * 400}
    stored = properties.of_manifest(manifest, "parquet")
    assert max(map(len, stored.values())) <= 4000
    for name, values in (("long", stored), ("old", {"graphlab.manifest": json.dumps(manifest)})):
        pairs = ", ".join(f"'{k}' = '{sql_text(v)}'" for k, v in values.items())
        spark.conf.set("spark.sql.variable.substitute", "false")
        spark.sql(f"CREATE TABLE {name}_manifest (id int) USING parquet TBLPROPERTIES ({pairs})")
        spark.conf.unset("spark.sql.variable.substitute")
        assert properties.read_manifest(spark, f"`{name}_manifest`") == manifest


def test_two_runs_to_one_table_do_not_mix(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.1)
    first = TablePublication(spark, "table:Default.contested", None)
    first.stage(Workspace.of(spark, str(tmp_path)), str(tmp_path))
    with pytest.raises(gl.GraphLabError, match="Another run is writing"):
        gl.walk([(1, 2)], out="table:contested", execution=gl.Execution(work_dir=tmp_path))
    first.close()


def test_credentials_are_kept_out_of_messages(spark):
    with pytest.raises(gl.InputError) as caught:
        gl.Graph.from_edges("nofs://KEY:se/cret@bucket/edges.csv?X-Amz-Signature=abc123")
    assert "bucket/edges.csv" in str(caught.value)
    assert not any(secret in str(caught.value) for secret in ("KEY", "cret", "abc123"))
