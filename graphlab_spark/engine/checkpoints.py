"""Lets a sharded run go on after a crash.

An algorithm is deterministic, so it asks for the same Spark jobs in the same order. Each job's
state and totals are kept under its number, and a rerun skips the jobs that it finds there.
"""

import pickle
from contextlib import suppress
from typing import Any

from graphlab_spark.engine.workspace import Folder, Folders
from graphlab_spark.files import Files


class Checkpoints:
    def __init__(self, files: Files, directory: str, key: str) -> None:
        """`key` stands for the inputs and the parameters. State under any other is deleted."""
        self._files, self._directory, self._root = files, directory, f"{directory}/{key}"
        for name in files.names(directory):
            if name != key:
                files.delete(f"{directory}/{name}")
        self._folders = Folders(files.delete)
        self._jobs = self.skipped = 0

    def next_job(self) -> tuple[Folder, Any]:
        """Its folder, and what it reported if it has run before."""
        self._jobs += 1
        folder = self._folders.at(f"{self._root}/job-{self._jobs}")
        if self.skipped == self._jobs - 1 and self._files.exists(f"{folder.path}.done"):
            with suppress(EOFError, pickle.UnpicklingError):  # The crash may have cut it short.
                reports = pickle.loads(self._files.read(f"{folder.path}.done"))
                self.skipped += 1
                return folder, reports
        return folder, None

    def record(self, folder: Folder, reports: Any) -> None:
        self._files.write(f"{folder.path}.done", pickle.dumps(reports))

    def sweep(self) -> None:
        self._folders.sweep()

    def discard(self) -> None:
        self._files.delete(self._directory)
