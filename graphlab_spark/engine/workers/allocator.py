"""Makes a worker reuse the memory of freed arrays.

The C library returns a large array to the system as soon as it is freed, and the system then has
to clear each page of the next one. For a method that makes new arrays every round, that can take
as long as the arithmetic. This needs Linux's glibc; elsewhere nothing changes.
"""

import ctypes
import mmap
import platform
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

# The numbers of mallopt's settings.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8
_TRIM_SHARE = 0.85
_REUSING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
# What glibc's own settings have grown to once large arrays have been freed.
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20}


@contextmanager
def reusing_memory(limit: int, for_next_task: bool = False) -> Iterator[Callable[[], None]]:
    """Gives a function to call now and then, which frees what is unused near `limit` bytes."""
    if _has_address_limit() or not (libc := _glibc()):  # Trimming gives no addresses back.
        yield lambda: None
        return
    _configure(libc, _REUSING)
    try:
        yield partial(_trim_above, libc, limit)
    finally:
        if not for_next_task:
            _configure(libc, _USUAL)
            libc.malloc_trim(0)


def save_address_space() -> None:
    """glibc reserves 64 MiB of addresses for each thread, and gRPC starts many. They all count
    against spark.executor.pyspark.memory, so under that limit the threads share one heap."""
    if _has_address_limit() and (libc := _glibc()):
        _configure(libc, {_ARENA_MAX: 1})


def _has_address_limit() -> bool:
    return resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY


def _glibc() -> ctypes.CDLL | None:
    libc = ctypes.CDLL(None) if platform.system() == "Linux" else None
    return libc if hasattr(libc, "malloc_trim") else None


def _configure(libc: ctypes.CDLL, settings: dict[int, int]) -> None:
    for name, value in settings.items():
        libc.mallopt(name, value)


def _trim_above(libc: ctypes.CDLL, limit: int) -> None:
    resident_pages = int(Path("/proc/self/statm").read_bytes().split()[1])
    if resident_pages * mmap.PAGESIZE > _TRIM_SHARE * limit:
        libc.malloc_trim(0)
