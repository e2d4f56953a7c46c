"""Lets one run at a time write an output, on any store that lists what was just written.

A run writes a file of its own and then looks for others, so two that start together cannot both
miss each other. It rewrites the file as a heartbeat; one that stops changing was left by a crash.
"""

import itertools
import logging
import threading
import time
import uuid
from contextlib import suppress

from graphlab_spark.errors import GraphLabError
from graphlab_spark.files import Files

log = logging.getLogger("graphlab_spark")

BEAT_SECONDS = 1.0
_BEATS_UNTIL_DEAD = 8


class Lease:
    def __init__(self, files: Files, directory: str, subject: str) -> None:
        self.id = uuid.uuid4().hex[:12]
        self._files, self._directory, self._subject = files, directory, subject
        self._path = f"{directory}/lease-{self.id}"
        self._ended = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)
        files.write(self._path, b"")
        self._heart.start()
        try:
            self._outlast_others()
        except BaseException:
            self.end()
            raise

    def require_held(self) -> None:
        """A run that stalled for long enough was taken for dead, and must not go on."""
        if not self._files.exists(self._path):
            raise GraphLabError(f"Another run took over {self._subject}. This one wrote nothing.")

    def end(self) -> None:
        self._ended.set()
        self._heart.join()
        self._files.delete(self._path)

    def _beat(self) -> None:
        for beat in itertools.count():
            if self._ended.wait(BEAT_SECONDS):
                return
            with suppress(Exception):  # The next beat may get through.
                if not self._files.exists(self._path):
                    return
                self._files.write(self._path, str(beat).encode())

    def _others(self) -> dict[str, bytes]:
        found = {}
        for name in self._files.names(self._directory):
            if name.startswith("lease-") and name != f"lease-{self.id}":
                with suppress(Exception):  # It may have just ended.
                    found[name] = self._files.read(f"{self._directory}/{name}")
        return found

    def _outlast_others(self) -> None:
        first = self._others()
        if first:
            log.info("Another run was writing %s. Checking that it has ended.", self._subject)
        for _ in range(_BEATS_UNTIL_DEAD if first else 0):
            time.sleep(BEAT_SECONDS)
            now = self._others()
            if any(now[name] != first[name] for name in now.keys() & first.keys()):
                raise GraphLabError(f"Another run is writing {self._subject}. Wait for it to end.")
            if not now.keys() & first.keys():
                return
        for name in first:
            self._files.delete(f"{self._directory}/{name}")
