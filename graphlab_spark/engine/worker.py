"""What runs in Spark's Python workers around our functions."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any
from zipimport import zipimporter

import pyarrow as pa
from pyspark import TaskContext
from threadpoolctl import ThreadpoolController

from graphlab_spark.engine.kernels import kernel, use_threads

Batches = Iterable[pa.RecordBatch]


def as_task(
    function: Callable[[Batches], Batches], threads: int | None = None
) -> Callable[[Batches], Batches]:
    """Wrap a function for `mapInArrow`. It gets the cores that Spark grants, or `threads`."""

    def task(batches: Batches) -> Iterator[pa.RecordBatch]:
        with _blas().limit(limits=1), use_threads(threads or context().cpus()):
            yield from function(batches)
        _shorten_next_task()

    return task


def warm_up(batches: Batches) -> Batches:
    """A task that only loads what the others need."""
    _blas()
    _nothing()
    return batches


@kernel
def _nothing() -> None:
    """The first kernel that is called loads Numba's runtime."""


def context() -> Any:
    return TaskContext.get()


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
