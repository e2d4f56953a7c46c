"""The work directory: where inputs and results wait between Spark jobs, and how it is cleaned."""

import atexit
import re
import tempfile
import threading
import time
import uuid
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import SparkSession

from graphlab_spark.engine.spark import owner, session
from graphlab_spark.engine.spark.machine import Machine
from graphlab_spark.errors import InputError
from graphlab_spark.files import (
    Files,
    is_connect,
    local_path,
    open_path,
    spark_sees_the_same,
)

_OWNER = "graphlab-owner"
_SIGN_EVERY_SECONDS = 600
_NEEDS_WORK_DIR = (
    "On a cluster, a job needs a scratch directory that all executors reach. "
    "Pass execution=gl.Execution(work_dir=...), or --work-dir."
)


@dataclass(frozen=True, eq=False)
class Folder:
    """A directory of the workspace. It is deleted soon after the last reference to it goes."""

    path: str

    @property
    def mounted(self) -> Path | None:
        """Tasks open a mounted directory themselves. Any other is reached through Spark."""
        return local_path(self.path)


class Workspace:
    """One session's own directory in the work directory."""

    _open: dict[tuple[int, str | None], "Workspace"] = {}  # noqa: RUF012

    def __init__(self, spark: SparkSession, parent: str | None) -> None:
        self.spark = spark
        session.share_this_python(spark)
        session.spare_address_space(spark)
        may_be_local = session.local_cores(spark) or is_connect(spark)
        if parent is None and not may_be_local:
            raise InputError(_NEEDS_WORK_DIR)
        name = (
            f"{parent}/.graphlab-{uuid.uuid4().hex[:12]}"
            if parent
            else "file:" + tempfile.mkdtemp(prefix="graphlab-")
        )
        self.files, self.root = open_path(spark, name)
        self.machines: set[Machine] = set()  # where tasks have run
        self._folders: dict[str, weakref.ref[Folder]] = {}
        atexit.register(self._close)
        # A Connect client may be unable to list or delete what its server writes.
        self.is_visible = spark_sees_the_same(spark, self.files, self.root)
        if parent is None and not self.is_visible:
            raise InputError(_NEEDS_WORK_DIR)
        if self.is_visible:
            self._sign()
            threading.Thread(target=self._keep_signing, daemon=True).start()
            _remove_abandoned(self.files, self.root.rpartition("/")[0])

    @classmethod
    def of(cls, spark: SparkSession, parent: str | None) -> "Workspace":
        key = (id(spark), parent)
        if key not in cls._open:
            cls._open[key] = cls(spark, parent)
        return cls._open[key]

    def folder(self, name: str) -> Folder:
        folder = Folder(f"{self.root}/{name}-{uuid.uuid4().hex[:8]}")
        self._folders[folder.path] = weakref.ref(folder)
        return folder

    def sweep(self) -> None:
        """Delete the folders that nothing refers to any more."""
        for path, folder in list(self._folders.items()):
            if folder() is None:
                self._folders.pop(path, None)
                self._delete(path)

    def _delete(self, path: str) -> None:
        if self.is_visible:
            self.files.delete(path)
        else:
            self.spark.range(0).write.mode("overwrite").parquet(path)

    def _sign(self) -> None:
        self.files.write(f"{self.root}/{_OWNER}", owner.signature())

    def _keep_signing(self) -> None:
        """Other runs remove a workspace whose owner has fallen silent."""
        while True:
            time.sleep(_SIGN_EVERY_SECONDS)
            with suppress(Exception):  # The next time may get through.
                self._sign()

    def _close(self) -> None:
        with suppress(Exception):  # The JVM may be gone by now.
            self._delete(self.root)


def _remove_abandoned(files: Files, parent: str) -> None:
    """Delete the workspaces of runs that were killed, and saved state that nobody came back for."""
    names = []
    with suppress(Exception):  # Tidying never fails a job.
        names = files.names(parent)
    for name in names:
        path = f"{parent}/{name}"
        with suppress(Exception):  # It may be another user's, or have no owner yet.
            if re.fullmatch(r"\.graphlab-resume-[0-9a-f]{12}", name):
                if any(files.walk(path)) and not owner.changed_within(
                    files, path, owner.RESUME_SECONDS
                ):
                    files.delete(path)
            elif re.fullmatch(r"\.graphlab-[0-9a-f]{12}|graphlab-\w{8}", name) and (
                owner.is_abandoned(files, f"{path}/{_OWNER}")
            ):
                # The owner's file goes last, so that a later run can finish this.
                for folder in set(files.names(path)) - {_OWNER}:
                    files.delete(f"{path}/{folder}")
                files.delete(path)
