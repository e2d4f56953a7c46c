"""The size of the machine, or the container, that a process runs in."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Machine(NamedTuple):
    memory: int
    cores: int
    is_container: bool  # Its memory is a cgroup's limit, and its cores may be shared.

    @staticmethod
    def this() -> "Machine":
        memory = physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        for path in _CGROUP_LIMITS:
            with suppress(OSError, ValueError):
                memory = min(memory, int(Path(path).read_text()))
        return Machine(memory, os.cpu_count() or 1, memory < physical)
