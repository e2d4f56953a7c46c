"""List, rename and delete paths, and keep small files, wherever Spark reads and writes."""

from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow.fs
from pyspark.sql import SparkSession

from graphlab_spark.errors import GraphLabError


class Files(ABC):
    @abstractmethod
    def resolve(self, path: str) -> str:
        """The absolute form of a path, with its scheme."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def names(self, directory: str) -> list[str]:
        """What a directory holds; nothing if it is absent."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def write(self, path: str, data: bytes) -> None:
        """Write a small file, and make its directory."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None: ...

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file or a whole directory, if it is there."""


def files_of(spark: SparkSession) -> Files:
    return _ArrowFiles() if is_connect(spark) else _HadoopFiles(spark)


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def local_path(resolved: str) -> Path | None:
    """The path as this machine opens it, or None if it is in a remote store."""
    if not resolved.startswith("file:"):
        return None
    return Path("/" + resolved.removeprefix("file:").lstrip("/"))


class _HadoopFiles(Files):
    """Hadoop's FileSystem, which has the cluster's credentials and mounts."""

    def __init__(self, spark: Any) -> None:
        self._path = spark._jvm.org.apache.hadoop.fs.Path
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()

    def _open(self, path: str) -> tuple[Any, Any]:
        hadoop_path = self._path(path)
        return hadoop_path.getFileSystem(self._conf), hadoop_path

    def resolve(self, path: str) -> str:
        system, target = self._open(path)
        return system.makeQualified(target).toString()

    def exists(self, path: str) -> bool:
        system, target = self._open(path)
        return system.exists(target)

    def names(self, directory: str) -> list[str]:
        system, target = self._open(directory)
        if not system.exists(target):
            return []
        return sorted(entry.getPath().getName() for entry in system.listStatus(target))

    def read(self, path: str) -> bytes:
        system, target = self._open(path)
        stream = system.open(target)
        try:
            return bytes(stream.readAllBytes())
        finally:
            stream.close()

    def write(self, path: str, data: bytes) -> None:
        system, target = self._open(path)
        stream = system.create(target, True)
        try:
            stream.write(bytearray(data))
        finally:
            stream.close()

    def rename(self, source: str, target: str) -> None:
        system, origin = self._open(source)
        # Hadoop would move the source into a directory that is already there.
        if self.exists(target) or not system.rename(origin, self._path(target)):
            raise GraphLabError(f"Could not rename {source} to {target}.")

    def delete(self, path: str) -> None:
        system, target = self._open(path)
        system.delete(target, True)


class _ArrowFiles(Files):
    """pyarrow's file systems, for Spark Connect, which has no JVM at hand."""

    def _open(self, path: str) -> tuple[pyarrow.fs.FileSystem, str]:
        resolved = self.resolve(path)
        if local := local_path(resolved):
            return pyarrow.fs.LocalFileSystem(), str(local)
        return pyarrow.fs.FileSystem.from_uri(resolved.replace("s3a://", "s3://", 1))

    def _kind(self, path: str) -> pyarrow.fs.FileType:
        system, target = self._open(path)
        return system.get_file_info(target).type

    def resolve(self, path: str) -> str:
        return path.rstrip("/") if urlsplit(path).scheme else f"file:{Path(path).absolute()}"

    def exists(self, path: str) -> bool:
        return self._kind(path) != pyarrow.fs.FileType.NotFound

    def names(self, directory: str) -> list[str]:
        system, target = self._open(directory)
        entries = system.get_file_info(pyarrow.fs.FileSelector(target, allow_not_found=True))
        return sorted(entry.base_name for entry in entries)

    def read(self, path: str) -> bytes:
        system, target = self._open(path)
        with system.open_input_stream(target, compression=None) as stream:
            return stream.read()

    def write(self, path: str, data: bytes) -> None:
        system, target = self._open(path)
        system.create_dir(target.rpartition("/")[0])
        with system.open_output_stream(target, compression=None) as stream:
            stream.write(data)

    def rename(self, source: str, target: str) -> None:
        if self.exists(target):
            raise GraphLabError(f"Could not rename {source} to {target}.")
        system, origin = self._open(source)
        system.move(origin, self._open(target)[1])

    def delete(self, path: str) -> None:
        system, target = self._open(path)
        is_directory = self._kind(path) == pyarrow.fs.FileType.Directory
        with suppress(FileNotFoundError):
            (system.delete_dir if is_directory else system.delete_file)(target)
