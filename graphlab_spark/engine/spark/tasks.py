"""What runs in Spark's Python workers around our functions."""

import gc
import os
import queue
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any
from zipimport import zipimporter

import pyarrow as pa
from pyspark import TaskContext
from threadpoolctl import ThreadpoolController

from graphlab_spark.engine.workers.allocator import save_address_space
from graphlab_spark.kernels import kernel
from graphlab_spark.kernels.threads import use_threads

Batches = Iterable[pa.RecordBatch]

# A Python process runs one task at a time, whose rows wait here for Spark to take them.
_output: queue.Queue[pa.RecordBatch | BaseException | None] = queue.Queue()


def as_task(
    function: Callable[[Batches], None], threads: int | None = None
) -> Callable[[Batches], Batches]:
    """Wrap a function for `mapInArrow`. It returns rows by calling `emit`, from any depth.

    It gets the cores that Spark grants, or `threads`.
    """
    return lambda batches: _run(function, threads, batches)


def emit(batch: pa.RecordBatch) -> None:
    _output.put(batch)


def _run(function: Callable[[Batches], None], threads: int | None, batches: Batches) -> Batches:
    global _output
    output = _output = queue.Queue(maxsize=2)

    def work() -> None:
        try:
            with use_threads(threads or context().cpus()):
                function(batches)
            output.put(None)
        except BaseException as error:
            output.put(error)

    save_address_space()
    with one_blas_thread():
        threading.Thread(target=work, daemon=True).start()
        while (item := output.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
    _shorten_next_task()


def warm_up(batches: Batches) -> Iterator[pa.RecordBatch]:
    """A task that only loads what the others need."""
    _blas()
    _nothing()
    yield from batches


@kernel
def _nothing() -> None:
    """The first kernel that is called loads Numba's runtime."""


def one_blas_thread() -> Any:
    """A context in which BLAS leaves the cores to us, and rounds alike on any number of them."""
    return _blas().limit(limits=1)


def context() -> Any:
    return TaskContext.get()


def local_directory() -> tempfile.TemporaryDirectory[str]:
    """A new directory on the disks that Spark spills to, which it clears if the task dies."""
    disks = [path for path in os.environ.get("SPARK_LOCAL_DIRS", "").split(",") if path]
    parent = disks[context().partitionId() % len(disks)] if disks else None
    if parent:
        Path(parent).mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="spill-", dir=parent, ignore_cleanup_errors=True)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg.cython_blas  # noqa: F401  Kernels call this BLAS; it must be loaded first.

    return ThreadpoolController()


@cache
def _freeze_modules() -> None:
    gc.freeze()


def _shorten_next_task() -> None:
    """Between tasks a worker collects all garbage and reads its zip files again, for 0.1 s."""
    _freeze_modules()
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimporter):
            del sys.path_importer_cache[path]
