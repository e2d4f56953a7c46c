"""Tells the scratch files of a process that was killed from those of one that still runs."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from graphlab_spark.files import Files

DAY = 24 * 3600
# Saved state is kept this long for a rerun to resume from.
RESUME_SECONDS = 7 * DAY


def signature() -> bytes:
    """Names this process. An owner writes it to a file, and again from time to time."""
    return f"{_machine()} {os.getpid()} {time.time():.6f}".encode()


def has_ended(signed: bytes) -> bool:
    """Whether the signer is known to be gone, which only its own machine can tell."""
    words = signed.decode(errors="replace").split()
    if len(words) != 3 or words[0] != _machine() or not words[1].isdigit():
        return False
    try:
        os.kill(int(words[1]), 0)  # Signal 0 only asks whether the process exists.
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def is_abandoned(files: Files, path: str) -> bool:
    """Whether the process that signed a file has ended, or has not signed for a day."""
    signed = files.read(path)
    if signed.split()[:2] == signature().split()[:2]:
        return False
    return has_ended(signed) or not changed_within(files, path, DAY)


def changed_within(files: Files, path: str, seconds: float) -> bool:
    return any(time.time() - file.modified < seconds for file in files.walk(path))


def _machine() -> str:
    """Containers may share a host name without sharing process ids."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}:{Path('/proc/self/ns/pid').stat().st_ino}"
    return socket.gethostname()
