"""Logs the progress of a run from a thread of the driver, so that no stage is silent for long."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Protocol, Self

from pyspark.sql import SparkSession

from graphlab_spark.engine.journal import Journal, Progress
from graphlab_spark.engine.spark import session

log = logging.getLogger("graphlab_spark")

_TICK_SECONDS = 0.5
_LINE_SECONDS = 8


class ProgressSource(Protocol):
    def read(self) -> Progress | None: ...


@dataclass
class ProgressFile:
    """How a task tells the driver its progress, where they share a directory."""

    path: Path
    _last: tuple[str, float] = ("", 0)

    def __call__(self, progress: Progress) -> None:
        if progress.stage != self._last[0] or time.monotonic() - self._last[1] > _TICK_SECONDS:
            self._last = (progress.stage, time.monotonic())
            with suppress(OSError):
                self.path.write_text(json.dumps(astuple(progress)))

    def read(self) -> Progress | None:
        with suppress(OSError, ValueError):  # It may be half written.
            return Progress(*json.loads(self.path.read_text()))
        return None


class Monitor:
    """Logs a line at INFO every few seconds, and between them at DEBUG for a progress bar."""

    def __init__(self, spark: SparkSession) -> None:
        self.journal = Journal(listener=self._hear)
        self._spark = spark
        self._latest = Progress("start")
        self._since = time.monotonic()
        self._source: ProgressSource | None = None
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._thread.join()
        for warning in self.journal.warnings:
            log.warning(warning)

    @contextmanager
    def following(self, source: ProgressSource | None) -> Iterator[None]:
        """Show the progress of a task in place of the driver's own."""
        self._source = source
        try:
            yield
        finally:
            self._source = None

    def _hear(self, progress: Progress) -> None:
        if progress.stage != self._latest.stage:
            self._since = time.monotonic()
        self._latest = progress

    def _watch(self) -> None:
        started = last_line = time.monotonic()
        while not self._finished.wait(_TICK_SECONDS):
            now, source = time.monotonic(), self._source
            progress = (source and source.read()) or self._latest
            level = logging.INFO if now - last_line >= _LINE_SECONDS else logging.DEBUG
            if level == logging.INFO:
                last_line = now
                if not progress.total:
                    done, total = session.running_tasks(self._spark)
                    progress = Progress(progress.stage, done, total, "tasks", now - self._since)
            log.log(level, "[%.0f s] %s", now - started, progress, extra={"progress": progress})
