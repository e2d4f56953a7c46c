"""Puts a finished result in place of the last one, so that no reader finds part of either.

A hidden directory beside the output holds the run's lease, its new files and its saved state.
Once the new files are complete, a file `ready` names them. From then on the swap is only ever
carried forward, by this run or, if it is killed, by the next.
"""

import re
from collections.abc import Iterable

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from graphlab_spark.engine.workspace import Workspace
from graphlab_spark.errors import InputError, without_credentials
from graphlab_spark.files import Files, open_path, renames_atomically, spark_sees_the_same
from graphlab_spark.io import manifests
from graphlab_spark.io.destination import Destination, Report
from graphlab_spark.io.lease import Lease
from graphlab_spark.io.manifests import MANIFEST, REPORT, TABLE_PREFIX, Manifest

# Where renames are copies, this file makes readers fail while the directory is half changed.
GUARD = "0-being-replaced.parquet"
_OUR_NAMES = re.compile(
    r"part-.*|\..*\.crc|\.[0-9a-f]{32}|\.DS_Store|_SUCCESS|_committed.*|_started.*|_manifest\.json|_report\.html"
)
_STORE_TABLES = ("vertices", "edges", "arcs", "features")


class DirectoryPublication(Destination):
    def __init__(self, spark: SparkSession, out: str) -> None:
        super().__init__(spark)
        self.shown = without_credentials(out)
        self._schema: StructType | None = None
        self.files, self.path = open_path(spark, out)
        parent, _, name = self.path.rpartition("/")
        if not name or parent.endswith(":/"):
            raise InputError(f"--out {self.shown} is the root of a store. Name a directory in it.")
        self.name, self.private = self.path, _private_directory(self.path)
        if not spark_sees_the_same(spark, self.files, self.private):
            raise InputError(
                f"This Spark Connect client and its server do not both reach {self.shown}. "
                "Write a table instead, with --out table:db.name and a --work-dir that Spark "
                "reaches."
            )
        self._lease = Lease(self.files, self.private, self.shown)
        self.staging = f"{self.private}/new-{self._lease.id}"
        try:
            self._recover()
        except BaseException:
            self._lease.end()
            raise

    def existing(self, inputs: Iterable[str]) -> Manifest | None:
        names = self.files.names(self.path)
        if not names and not self.files.is_file(self.path):
            return None
        manifest = manifests.in_directory(self.files, self.path) if names else None
        tables = _STORE_TABLES if manifest and manifest["command"] == "build" else ()
        foreign = [name for name in names if not _OUR_NAMES.fullmatch(name) and name not in tables]
        if manifest is None or foreign:
            raise InputError(
                f"{self.shown} already exists, and holds what graphlab-spark did not write"
                f"{f', such as {foreign[0]}' if foreign else ''}. It is never replaced: choose "
                "another --out."
            )
        for path in inputs:
            if path.startswith(TABLE_PREFIX):
                continue
            if f"{open_path(self.spark, path)[1]}/".startswith(f"{self.path}/"):
                raise InputError(
                    f"{self.shown} already exists, and this job needs {without_credentials(path)} "
                    "in it. Choose another --out."
                )
        return manifest

    def stage(self, workspace: Workspace, work_dir: str | None) -> str:
        # If this run is killed, the next one deletes its scratch.
        self.files.write(f"{self.private}/scratch", workspace.root.encode())
        return self.staging

    def resume_directory(self, work_dir: str | None) -> str:
        return super().resume_directory(work_dir) or f"{self.private}/resume"

    def rows(self) -> DataFrame:
        return self.read(self.path, self._schema)

    def commit(self, schema: StructType | None, manifest: Manifest, report: Report) -> None:
        self._schema = schema
        if report:
            self.files.write(f"{self.staging}/{REPORT}", report().encode())
        self.files.write(f"{self.staging}/{MANIFEST}", manifests.as_json(manifest).encode())
        self._lease.require_held()
        self.existing([])  # Someone may have put files there meanwhile.
        self.files.write(f"{self.private}/ready-{self._lease.id}", b"")
        _swap(self.files, self.path, self._lease.id)

    def close(self) -> None:
        try:
            if not self.files.exists(f"{self.private}/ready-{self._lease.id}"):
                self.files.delete(self.staging)
            self.files.delete(f"{self.private}/scratch")
        finally:
            self._lease.end()
        self.files.delete(self.private, only_if_empty=True)

    def _recover(self) -> None:
        for name in self.files.names(self.private):
            if name.startswith("ready-"):
                _swap(self.files, self.path, name.removeprefix("ready-"))
        for name in self.files.names(self.private):
            if name == "scratch":
                root = self.files.read(f"{self.private}/scratch").decode()
                if re.search(r"/\.?graphlab-\w+$", root):
                    open_path(self.spark, root)[0].delete(root)
            if name.startswith(("new-", "old-", "cleared-", "scratch")):
                self.files.delete(f"{self.private}/{name}")


def finish_interrupted_swap(spark: SparkSession, out: str) -> None:
    """Call this before reading an earlier result."""
    files, path = open_path(spark, out)
    if any(name.startswith("ready-") for name in files.names(_private_directory(path))):
        DirectoryPublication(spark, out).close()


def _private_directory(path: str) -> str:
    parent, _, name = path.rpartition("/")
    return f"{parent}/.{name}.graphlab"


def _swap(files: Files, path: str, run: str) -> None:
    """Every step may be repeated."""
    new, old, cleared, ready = (
        f"{_private_directory(path)}/{kind}-{run}" for kind in ("new", "old", "cleared", "ready")
    )
    if renames_atomically(path):
        if files.exists(new):
            if files.exists(path):
                files.rename(path, old)
            files.rename(new, path)
    else:
        files.write(f"{path}/{GUARD}", b"graphlab-spark is replacing this result.\n")
        if not files.exists(cleared):
            files.delete(f"{path}/{MANIFEST}")
            for name in files.names(path):
                if name != GUARD:
                    files.delete(f"{path}/{name}")
            files.write(cleared, b"")
        _move_contents(files, new, path)
        files.delete(f"{path}/{GUARD}")
    for leftover in (ready, old, new, cleared):
        files.delete(leftover)


def _move_contents(files: Files, source: str, target: str) -> None:
    for name in sorted(files.names(source), key=lambda name: name in (MANIFEST, "_SUCCESS")):
        if files.is_file(f"{source}/{name}"):
            files.delete(f"{target}/{name}")
            files.rename(f"{source}/{name}", f"{target}/{name}")
        else:
            files.write(f"{target}/{name}/{GUARD}", b"graphlab-spark is replacing this table.\n")
            _move_contents(files, f"{source}/{name}", f"{target}/{name}")
            files.delete(f"{target}/{name}/{GUARD}")
