"""Puts a finished result in place of the last one, so that no reader finds part of either.

A hidden directory beside the output holds the run's lease, its new files and its saved state.
Once the new files are complete, a file `ready` names them. From then on the swap is only ever
carried forward, by this run or, if it is killed, by the next.
"""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.errors import GraphLabError, InputError, without_credentials
from graphlab_spark.files import open_path, spark_sees_the_same
from graphlab_spark.io import manifests
from graphlab_spark.io.manifests import MANIFEST, REPORT, TABLE_PREFIX, Manifest
from graphlab_spark.io.publishing import contents, leftovers
from graphlab_spark.io.publishing.destination import Destination, Report
from graphlab_spark.io.publishing.lease import Lease
from graphlab_spark.io.publishing.swap import GUARD, private_directory, swap

log = logging.getLogger("graphlab_spark")

_OUR_NAMES = re.compile(
    r"part-.*|\..*\.crc|\.[0-9a-f]{32}|\.DS_Store|_SUCCESS|_committed.*|_started.*|_manifest\.json|_report\.html"
)
_STORE_TABLES = ("vertices", "edges", "arcs", "features")


class DirectoryPublication(Destination):
    """Publishes a result as a directory of Parquet files."""

    def __init__(self, spark: SparkSession, out: str) -> None:
        super().__init__(spark)
        self.shown = without_credentials(out)
        self._schema: StructType | None = None
        self.files, self.path = open_path(spark, out)
        parent, _, name = self.path.rpartition("/")
        if not name or parent.endswith(":/"):
            raise InputError(f"--out {self.shown} is the root of a store. Name a directory in it.")
        self.name, self.private = self.path, private_directory(self.path)
        if not spark_sees_the_same(spark, self.files, self.private):
            raise InputError(
                f"This Spark Connect client and its server do not both reach {self.shown}. "
                "Write a table instead, with --out table:db.name and a --work-dir that Spark "
                "reaches."
            )
        self._lease = Lease(self.files, self.private, self.shown)
        self.staging = f"{self.private}/new-{self._lease.id}"
        self._ready = f"{self.private}/ready-{self._lease.id}"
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
        foreign = [n for n in names if not _OUR_NAMES.fullmatch(n) and n not in (*tables, GUARD)]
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

    def damage(self, manifest: Manifest) -> str | None:
        return contents.damaged_files(self.files, self.path, manifest)

    def stage(self, workspace: Workspace, work_dir: str | None) -> str:
        # If this run is killed, the next one deletes its scratch, even from another machine.
        self.files.write(f"{self.private}/scratch", workspace.root.encode())
        leftovers.remove_near(self.files, self.path)
        return self.staging

    def resume_directory(self, work_dir: str | None) -> str:
        return super().resume_directory(work_dir) or f"{self.private}/resume"

    def rows(self) -> DataFrame:
        return self.read(self.path, self._schema)

    def commit(self, schema: StructType | None, manifest: Manifest, report: Report) -> None:
        self._schema = schema
        manifest["files"] = contents.inventory(self.files, self.staging)
        if report:
            self.files.write(f"{self.staging}/{REPORT}", report().encode())
        self.files.write(f"{self.staging}/{MANIFEST}", manifests.as_json(manifest).encode())
        self._lease.require_held()
        self.existing([])  # Someone may have put files there meanwhile.
        self.files.write(self._ready, b"")
        try:
            damage = self._swap()
        except Exception:
            # Readers may be without a result just now, so this cannot wait for the next run.
            damage = self._swap() if self.files.exists(self._ready) else None
        published = manifests.in_directory(self.files, self.path) or {}
        if damage or published.get("files") != manifest["files"]:
            raise GraphLabError(
                f"The new result was not published to {self.shown}, because the store did not "
                f"keep it whole: {damage or 'its manifest is not there'}. Run the job again."
            )

    def close(self) -> None:
        try:
            with suppress(Exception):  # The next run does whatever is left undone.
                if self.files.exists(self._ready):  # The swap was interrupted.
                    self._swap()
                self.files.delete(self.staging)
                if self._lease.is_held():
                    self.files.delete(f"{self.private}/scratch")
        finally:
            self._lease.end()

    def _swap(self) -> str | None:
        self._lease.require_held()
        return swap(self.files, self.path, self._lease.id)

    def _recover(self) -> None:
        for name in self.files.names(self.private):
            run = name.removeprefix("ready-")
            if run != name and (damage := swap(self.files, self.path, run)):
                log.info("The result of an interrupted run is not used: %s.", damage)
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
    if any(name.startswith("ready-") for name in files.names(private_directory(path))):
        DirectoryPublication(spark, out).close()
