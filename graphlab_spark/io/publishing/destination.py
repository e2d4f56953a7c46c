"""The base class of the places that a result can go, and the one for unpublished results."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from graphlab_spark.engine.spark.workspace import Folder, Workspace
from graphlab_spark.files import literal
from graphlab_spark.io.manifests import Manifest

Report = Callable[[], str] | None


def tag(name: str) -> str:
    """A short hash of the name of an output, for use in the name of a directory."""
    return hashlib.sha256(name.encode()).hexdigest()[:12]


class Destination(ABC):
    """Where a result goes. A run calls `existing`, `stage`, `commit` and `close`, in that order."""

    name = ""  # tells it from every other output
    kept: Folder | None = None  # holds the files of a result that is not published

    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark
        self.folder: Folder | None = None

    def existing(self, inputs: Iterable[str]) -> Manifest | None:
        """The manifest of the result that is there. Refuses what must not be replaced."""
        return None

    def damage(self, manifest: Manifest) -> str | None:
        """How the result that is there differs from what its manifest says, if it does."""
        return None

    def stage(self, workspace: Workspace, work_dir: str | None) -> str:
        """The directory that the job writes to."""
        self.folder = workspace.folder("result")
        return self.folder.path

    def resume_directory(self, work_dir: str | None) -> str | None:
        """Where a rerun would look for saved state."""
        return f"{work_dir}/.graphlab-resume-{tag(self.name)}" if work_dir and self.name else None

    @abstractmethod
    def commit(self, schema: StructType | None, manifest: Manifest, report: Report) -> None: ...

    @abstractmethod
    def rows(self) -> DataFrame: ...

    def close(self) -> None:
        self.folder = None

    def read(self, path: str, schema: StructType | None) -> DataFrame:
        reader = self.spark.read.schema(schema) if schema else self.spark.read
        return reader.parquet(literal(path))


class Scratch(Destination):
    """Keeps a result in the work directory, when there is no --out."""

    def commit(self, schema: StructType | None, manifest: Manifest, report: Report) -> None:
        self.kept, self._schema = self.folder, schema

    def rows(self) -> DataFrame:
        assert self.kept is not None
        return self.read(self.kept.path, self._schema)
