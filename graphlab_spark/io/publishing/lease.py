"""Lets one run at a time write an output, on any store that lists what was just written.

A run writes a file `lease-ID` and then looks for others, so two that start together cannot both
miss each other. It rewrites the file as a heartbeat; one that stops changing was left by a crash.
A late heartbeat could bring back a lease that was revoked, so the right to publish lies in a
second file, `held-ID`, which is written only once.
"""

import logging
import threading
import time
import uuid
from contextlib import suppress

from graphlab_spark.engine.spark import owner
from graphlab_spark.errors import GraphLabError, without_credentials
from graphlab_spark.files import Files

log = logging.getLogger("graphlab_spark")

BEAT_SECONDS = 1.0
_BEATS_UNTIL_DEAD = 8


class Lease:
    """A lock on an output, which other runs may take over once its heartbeat stops."""

    def __init__(self, files: Files, directory: str, subject: str) -> None:
        self.id = uuid.uuid4().hex[:12]
        self._files, self._directory, self._subject = files, directory, subject
        self._path, self._token = f"{directory}/lease-{self.id}", f"{directory}/held-{self.id}"
        self._ended = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, daemon=True)
        try:
            files.write(self._path, owner.signature())
            files.write(self._token, b"")
            self._heartbeat.start()
            self._wait_for_others()
        except BaseException:
            self.end()
            raise

    def is_held(self) -> bool:
        return self._files.exists(self._token)

    def require_held(self) -> None:
        """A run that stalled for long enough was taken for dead, and must not go on."""
        if not self.is_held():
            raise GraphLabError(f"Another run took over {self._subject}. This one wrote nothing.")

    def end(self) -> None:
        self._ended.set()
        if self._heartbeat.is_alive():
            self._heartbeat.join()
        with suppress(Exception):  # The next run will find that the heartbeat has stopped.
            self._revoke(self.id)
            self._files.delete(self._directory, only_if_empty=True)

    def _beat(self) -> None:
        while not self._ended.wait(BEAT_SECONDS):
            with suppress(Exception):  # The next beat may get through.
                if self.is_held() and self._files.exists(self._path):
                    self._files.write(self._path, owner.signature())
                    if self.is_held():
                        continue
                self._revoke(self.id)
                return

    def _revoke(self, run: str) -> None:
        self._files.delete(f"{self._directory}/held-{run}")
        self._files.delete(f"{self._directory}/lease-{run}")

    def _others(self) -> dict[str, bytes]:
        """The last heartbeat of every other run that may be alive."""
        found = {}
        for name in self._files.names(self._directory):
            run, path = name.removeprefix("lease-"), f"{self._directory}/{name}"
            if run in (name, self.id):
                continue
            try:
                beat = self._files.read(path)
            except Exception:
                # S3 fails the read of a file that is being rewritten: that is a sign of life.
                if owner.changed_within(self._files, path, owner.DAY):
                    raise GraphLabError(
                        f"Another run is writing {self._subject}, as far as can be told. Wait for "
                        f"it to end. If there is none, delete {without_credentials(path)}."
                    ) from None
                beat = b""
            if owner.has_ended(beat):
                self._revoke(run)
            else:
                found[run] = beat
        return found

    def _wait_for_others(self) -> None:
        first = self._others()
        if first:
            log.info("Another run was writing %s. Checking that it has ended.", self._subject)
        for _ in range(_BEATS_UNTIL_DEAD if first else 0):
            time.sleep(BEAT_SECONDS)
            now = self._others()
            if any(now[run] != first[run] for run in now.keys() & first.keys()):
                raise GraphLabError(f"Another run is writing {self._subject}. Wait for it to end.")
            if not now.keys() & first.keys():
                break
        for run in first:
            self._revoke(run)
