"""Keeps a job's latest checkpoint where a later run of the same job will find it."""

import pickle
import uuid
from contextlib import suppress
from dataclasses import dataclass

from graphlab_spark.engine.plan import Sharding
from graphlab_spark.engine.spark.blobs import SavedValues
from graphlab_spark.engine.workers.deferred import LOG, Position
from graphlab_spark.engine.workers.worker import Address
from graphlab_spark.files import Files

_RECORD = ".checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    """Where a job's saved state is, and how far the job had come."""

    folder: str
    position: Position
    sharding: Sharding
    number: int  # 1 for a job's first

    def values(self) -> SavedValues:
        slots, entries = self.position.slots, range(self.position.log_entries)
        addresses = [
            Address(block, slot) for slot in slots for block in range(self.sharding.blocks)
        ]
        addresses += [Address(0, LOG, entry) for entry in entries]
        return SavedValues(self.folder, addresses, {slot: slot for slot in [*slots, LOG]})


class Checkpoints:
    """The folders that a job's attempts write to, and the record of the last that saved state."""

    def __init__(self, files: Files | None, root: str) -> None:
        """`files` is None if the driver cannot reach `root`, so that only this run can resume."""
        self._files, self._root = files, root
        self.latest: Checkpoint | None = None
        for name in files.names(root) if files else []:
            if files and name.endswith(_RECORD):
                with suppress(EOFError, pickle.UnpicklingError):  # A crash may have cut it short.
                    self.latest = pickle.loads(files.read(f"{root}/{name}"))

    @staticmethod
    def for_key(files: Files, directory: str, key: str) -> "Checkpoints":
        """`key` stands for the inputs and the parameters. State under any other is deleted."""
        for name in files.names(directory):
            if name != key:
                files.delete(f"{directory}/{name}")
        return Checkpoints(files, f"{directory}/{key}")

    def new_folder(self) -> str:
        return f"{self._root}/attempt-{uuid.uuid4().hex[:12]}"

    def record(self, folder: str, position: Position, sharding: Sharding) -> None:
        number = self.latest.number + 1 if self.latest else 1
        self.latest = Checkpoint(folder, position, sharding, number)
        if files := self._files:
            record = f"{number:08}{_RECORD}"
            files.write(f"{self._root}/{record}", pickle.dumps(self.latest))
            for name in files.names(self._root):
                # Once parts of the result have been written, the log refers to earlier folders.
                is_spent = name.endswith(_RECORD) or not position.has_written
                if is_spent and name not in (record, folder.rpartition("/")[2]):
                    files.delete(f"{self._root}/{name}")

    def clear(self) -> None:
        self.latest = None
        if self._files:
            self._files.delete(self._root)
