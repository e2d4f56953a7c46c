"""The size of the machine, or the container, that a process runs in."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# For cgroup v2 and v1: the controller's name, its folder, and the file of the limit.
_CGROUPS = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


class Machine(NamedTuple):
    memory: int
    cores: int
    is_container: bool  # Its memory is a cgroup's limit, and its cores may be shared.

    @staticmethod
    def this(root: Path = Path("/")) -> "Machine":
        memory = physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        for path in _limit_files(root):
            with suppress(OSError, ValueError):  # It is absent, or says "max".
                memory = min(memory, int(path.read_text()))
        return Machine(memory, os.cpu_count() or 1, memory < physical)


def _limit_files(root: Path) -> Iterator[Path]:
    """Those of this process's cgroup, and of every group above it."""
    lines = []
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    groups = dict(line.split(":", 2)[1:] for line in lines)
    for controller, (folder, name) in _CGROUPS.items():
        own = Path(groups.get(controller, "").lstrip("/"))
        yield from (root / "sys/fs/cgroup" / folder / group / name for group in (own, *own.parents))
