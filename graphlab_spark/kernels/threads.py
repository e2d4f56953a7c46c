"""Runs kernels on a worker's threads, in pieces that do not depend on how many there are."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from graphlab_spark.kernels.compiling import Array

T = TypeVar("T")

_ENTRIES_PER_CALL = 1 << 17
_ROWS_PER_CALL = 1 << 13
_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)


@contextmanager
def use_threads(count: int) -> Iterator[None]:
    """Let `in_parallel` use this many threads."""
    with ThreadPoolExecutor(count) as pool:
        token = _pool.set((pool, count) if count > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def thread_count() -> int:
    return granted[1] if (granted := _pool.get()) else 1


def in_parallel(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    granted = _pool.get()
    return list(granted[0].map(function, items) if granted else map(function, items))


def spans(rows: int, size: int = _ROWS_PER_CALL) -> list[slice]:
    """Ranges of rows. Their size is fixed, so that sums are the same on any number of threads."""
    return [slice(start, start + size) for start in range(0, rows, size)]


def over_spans(function: Callable[[slice], T], rows: int, size: int = _ROWS_PER_CALL) -> list[T]:
    return in_parallel(function, spans(rows, size))


def over_rows(function: Callable[..., T], indptr: Array, *args: Any) -> list[T]:
    """Call `function(start, stop, indptr, *args)` on ranges of rows with about equal entries.

    The ranges depend on the data alone, so results are the same on any number of threads.
    """
    cuts = np.searchsorted(indptr, np.arange(_ENTRIES_PER_CALL, indptr[-1], _ENTRIES_PER_CALL))
    edges = [0, *np.unique(cuts).tolist(), len(indptr) - 1]
    return in_parallel(lambda span: function(*span, indptr, *args), pairwise(edges))
