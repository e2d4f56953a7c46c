"""A small file that tells a scheduler how a command ended, where the exit status gets lost."""

import json
import os
from argparse import ArgumentParser
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from pyspark.sql import SparkSession

from graphlab_spark.cli import spark
from graphlab_spark.cli.spark import Connection
from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.errors import InputError, without_credentials
from graphlab_spark.files import local_path, open_path
from graphlab_spark.options import Options, option

_STATUSES = {None: "running", 0: "succeeded", 1: "failed", 2: "bad_input", 3: "gate_failed"}


@dataclass(frozen=True, kw_only=True)
class Scheduling(Options):
    """For a scheduler."""

    status_file: str | None = option(
        None, "A JSON file, on any store, that says how the command ended."
    )


class StatusFile:
    """The file that --status-file names. Without that flag, it writes nothing."""

    def __init__(self, arguments: list[str]) -> None:
        # These are parsed apart from the rest, so that a mistyped command has a status too.
        parser = ArgumentParser(add_help=False, allow_abbrev=False)
        for flag in ("--status-file", "--master"):
            parser.add_argument(flag, nargs="?")
        given = parser.parse_known_args(arguments)[0]
        self._path, self._master, self._started = given.status_file, given.master, _now()
        # Under spark-submit, a path without a scheme is on the cluster's store, as --out is.
        self._local: Path | None = None
        if self._path and urlsplit(self._path).scheme:
            self._local = local_path(self._path)
        elif self._path and "PYSPARK_GATEWAY_PORT" not in os.environ:
            self._local = Path(self._path)

    def begin(self, session: SparkSession | None) -> None:
        """As early as the store can be reached, so that no crash leaves the last run's status."""
        if self._local or session:
            self.write(None, "")

    def write(self, exit_status: int | None, message: str) -> None:
        if not self._path:
            return
        status = {
            "status": _STATUSES.get(exit_status, "stopped"),
            "exit_status": exit_status,
            "message": without_credentials(message),
            "started": self._started,
            "finished": None if exit_status is None else _now(),
        }
        text = json.dumps(status, indent=2) + "\n"
        with explained("Writing --status-file", InputError):
            if self._local:
                self._local.parent.mkdir(parents=True, exist_ok=True)
                self._local.write_text(text)
            else:
                files, path = open_path(spark.start(Connection(master=self._master)), self._path)
                files.write(path, text.encode())


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
