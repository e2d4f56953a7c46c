"""List, rename and delete paths, and keep small files, wherever Spark reads and writes."""

import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import pyarrow.fs
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from graphlab_spark.errors import GraphLabError, without_credentials

_ATOMIC_RENAME = ("file", "hdfs", "viewfs", "webhdfs", "ofs", "o3fs")
# Databricks knows these paths by their first name, and its shared mode forbids `file:`.
_VOLUMES = "/Volumes/"


class File(NamedTuple):
    """One entry of a recursive listing."""

    name: str  # the path below the directory that was walked
    size: int
    modified: float  # in seconds since 1970


class Files(ABC):
    """The operations that we need of a file system. Paths are given in full, with their scheme."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def is_file(self, path: str) -> bool: ...

    @abstractmethod
    def names(self, directory: str) -> list[str]:
        """What a directory holds, sorted; nothing if it is absent or a file."""

    @abstractmethod
    def walk(self, path: str) -> Iterator[File]:
        """Every file under a directory, or the file itself; nothing if it is absent."""

    @abstractmethod
    def read(self, path: str, last: int | None = None) -> bytes:
        """A whole file, or only its `last` bytes."""

    @abstractmethod
    def write(self, path: str, data: bytes) -> None:
        """Write a small file, and make its directory."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None:
        """The target must not exist."""

    @abstractmethod
    def delete(self, path: str, only_if_empty: bool = False) -> None:
        """Remove a file or a whole directory, if it is there."""


def open_path(spark: SparkSession, path: str) -> tuple[Files, str]:
    """The file system of a path, and the path in full, with its scheme."""
    if is_connect(spark):
        as_given = urlsplit(path).scheme or path.startswith(_VOLUMES)
        full = path.rstrip("/") if as_given else f"file:{Path(path).absolute()}"
    else:
        hadoop = _HadoopFiles(spark)
        full = hadoop.qualified(path)
        if not local_path(full):
            return hadoop, full
    local = local_path(full)
    return _ArrowFiles(), f"file:{local.resolve()}" if local else full


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith("pyspark.sql.connect")


def local_path(full: str) -> Path | None:
    """The path as this machine opens it, or None if it is in a remote store."""
    return Path("/" + full.removeprefix("file:").lstrip("/")) if full.startswith("file:") else None


def renames_atomically(full: str) -> bool:
    """A mount of an object store looks like a disk, but moves a directory file by file."""
    if local := local_path(full):
        with suppress(OSError):
            mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
            kinds = {Path(place): kind for _, place, kind, *_ in mounts}
            kind = next((kinds[above] for above in local.parents if above in kinds), "")
            return not kind.startswith("fuse") or kind in ("fuseblk", "fuse.fuse-overlayfs")
    return urlsplit(full).scheme in _ATOMIC_RENAME


def literal(path: str) -> str:
    """A path as Spark's readers must be given it, since they take a pattern."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


def spark_sees_the_same(spark: SparkSession, files: Files, directory: str) -> bool:
    """A Connect client may have other disks and other credentials than its server."""
    if not is_connect(spark):
        return True
    token = uuid.uuid4().hex
    probe = f"{directory}/probe-{token}"
    with suppress(OSError, pyarrow.ArrowException, PySparkException):
        files.write(probe, token.encode())
        try:
            return spark.read.text(literal(probe)).collect()[0][0] == token
        finally:
            files.delete(probe)
    return False


class _HadoopFiles(Files):
    """Hadoop's FileSystem, which has the cluster's credentials and mounts."""

    def __init__(self, spark: Any) -> None:
        self._path = spark._jvm.org.apache.hadoop.fs.Path
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()
        self._read_all = spark._jvm.org.apache.hadoop.io.IOUtils.readFullyToByteArray

    def _open(self, path: str) -> tuple[Any, Any]:
        hadoop_path = self._path(path)
        return hadoop_path.getFileSystem(self._conf), hadoop_path

    def qualified(self, path: str) -> str:
        system, target = self._open(path)
        return system.makeQualified(target).toString().rstrip("/")

    def exists(self, path: str) -> bool:
        system, target = self._open(path)
        return system.exists(target)

    def is_file(self, path: str) -> bool:
        system, target = self._open(path)
        return system.isFile(target)

    def names(self, directory: str) -> list[str]:
        system, target = self._open(directory)
        if not system.isDirectory(target):
            return []
        return sorted(entry.getPath().getName() for entry in system.listStatus(target))

    def walk(self, path: str) -> Iterator[File]:
        system, target = self._open(path)
        if not system.exists(target):
            return
        for status in system.listStatus(target):  # A file lists itself.
            name = status.getPath().getName()
            if status.isFile():
                yield File(name, status.getLen(), status.getModificationTime() / 1000)
            else:
                for file in self.walk(f"{path}/{name}"):
                    yield file._replace(name=f"{name}/{file.name}")

    def read(self, path: str, last: int | None = None) -> bytes:
        system, target = self._open(path)
        with closing(system.open(target)) as stream:
            if last:
                stream.seek(max(system.getFileStatus(target).getLen() - last, 0))
            return bytes(self._read_all(stream))

    def write(self, path: str, data: bytes) -> None:
        system, target = self._open(path)
        with closing(system.create(target, True)) as stream:
            stream.write(bytearray(data))

    def rename(self, source: str, target: str) -> None:
        system, origin = self._open(source)
        if not system.rename(origin, self._path(target)):
            raise GraphLabError(f"Could not rename {source} to {target}.")

    def delete(self, path: str, only_if_empty: bool = False) -> None:
        system, target = self._open(path)
        if not (only_if_empty and self.names(path)):
            system.delete(target, not only_if_empty)


class _ArrowFiles(Files):
    """pyarrow's file systems: for mounted directories, and for Connect, which has no JVM."""

    def _open(self, path: str) -> tuple[pyarrow.fs.FileSystem, str]:
        if (local := local_path(path)) or path.startswith(_VOLUMES):
            return pyarrow.fs.LocalFileSystem(), str(local or path)
        try:
            return pyarrow.fs.FileSystem.from_uri(path.replace("s3a://", "s3://", 1))
        except (OSError, pyarrow.ArrowException) as error:
            raise OSError(
                f"This Spark Connect client cannot open {without_credentials(path)} itself."
            ) from error

    def _kind(self, path: str) -> pyarrow.fs.FileType:
        system, target = self._open(path)
        return system.get_file_info(target).type

    def exists(self, path: str) -> bool:
        return self._kind(path) != pyarrow.fs.FileType.NotFound

    def is_file(self, path: str) -> bool:
        return self._kind(path) == pyarrow.fs.FileType.File

    def names(self, directory: str) -> list[str]:
        if self._kind(directory) != pyarrow.fs.FileType.Directory:
            return []
        system, target = self._open(directory)
        return sorted(
            entry.base_name for entry in system.get_file_info(pyarrow.fs.FileSelector(target))
        )

    def walk(self, path: str) -> Iterator[File]:
        system, target = self._open(path)
        entries = [top := system.get_file_info(target)]
        if top.type == pyarrow.fs.FileType.Directory:
            entries = system.get_file_info(pyarrow.fs.FileSelector(target, recursive=True))
        for entry in entries:
            if entry.is_file:
                name = entry.path.removeprefix(top.path).lstrip("/")
                yield File(name, entry.size, (entry.mtime_ns or 0) / 1e9)

    def read(self, path: str, last: int | None = None) -> bytes:
        system, target = self._open(path)
        with system.open_input_file(target) as file:
            if last:
                file.seek(max(file.size() - last, 0))
            return file.read()

    def write(self, path: str, data: bytes) -> None:
        system, target = self._open(path)
        system.create_dir(target.rpartition("/")[0])
        with system.open_output_stream(target, compression=None) as stream:
            stream.write(data)

    def rename(self, source: str, target: str) -> None:
        system, origin = self._open(source)
        system.move(origin, self._open(target)[1])

    def delete(self, path: str, only_if_empty: bool = False) -> None:
        system, target = self._open(path)
        if only_if_empty and (local := local_path(path)):
            with suppress(OSError):
                local.rmdir()
        elif not (only_if_empty and self.names(path)):
            is_directory = self._kind(path) == pyarrow.fs.FileType.Directory
            with suppress(FileNotFoundError):
                (system.delete_dir if is_directory else system.delete_file)(target)
