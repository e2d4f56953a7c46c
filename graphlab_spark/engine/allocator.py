"""Makes a worker reuse the memory of freed arrays.

The C library returns a large array to the system as soon as it is freed, and the system then has
to clear each page of the next one. For a method that makes new arrays every round, that can take
as long as the arithmetic. This needs Linux's glibc; elsewhere nothing changes.
"""

import ctypes
import mmap
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # the numbers of mallopt's settings
_TRIM_SHARE = 0.85
_REUSING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
# What glibc's own settings have grown to once large arrays have been freed.
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20}


@contextmanager
def reusing_memory(limit: int, for_next_task: bool = False) -> Iterator[Callable[[], None]]:
    """Gives a function to call now and then, which frees what is unused near `limit` bytes."""
    if platform.system() != "Linux" or not hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        yield lambda: None
        return
    _configure(libc, _REUSING)
    try:
        yield partial(_trim_above, libc, limit)
    finally:
        if not for_next_task:
            _configure(libc, _USUAL)
            libc.malloc_trim(0)


def _configure(libc: ctypes.CDLL, settings: dict[int, int]) -> None:
    for name, value in settings.items():
        libc.mallopt(name, value)


def _trim_above(libc: ctypes.CDLL, limit: int) -> None:
    resident_pages = int(Path("/proc/self/statm").read_bytes().split()[1])
    if resident_pages * mmap.PAGESIZE > _TRIM_SHARE * limit:
        libc.malloc_trim(0)
