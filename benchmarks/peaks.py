"""The peak resident memory of the processes that a benchmark starts. It needs Linux."""

import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

# The first that a command line has names its process.
_KINDS = {
    "pyspark.daemon": "task",
    "ExecutorBackend": "executor_jvm",
    "SparkSubmit": "driver_jvm",
    "python": "driver_python",
}


def peak_of(pid: int) -> int:
    """Unlike getrusage's figure, this leaves out what the process that started it held."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


@contextmanager
def peak_memory() -> Iterator[Counter[str]]:
    """For each kind of process, the bytes of the largest one so far."""
    peaks, finished = Counter[str](), threading.Event()

    def watch() -> None:
        while not finished.wait(0.5):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error, OSError, StopIteration, TypeError):
                    command = " ".join(child.cmdline())
                    kind = next(kind for sign, kind in _KINDS.items() if sign in command)
                    peaks[kind] = max(peaks[kind], peak_of(child.pid))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peaks
    finally:
        finished.set()
