"""Opens an earlier result for a job to build on."""

import logging
import os
from dataclasses import dataclass
from typing import Any

from graphlab_spark.api import results
from graphlab_spark.errors import InputError
from graphlab_spark.files import open_path
from graphlab_spark.graph.graph import Graph
from graphlab_spark.graph.job import RESULT_FORMAT_VERSION
from graphlab_spark.io import manifests
from graphlab_spark.io.columns import Input
from graphlab_spark.io.manifests import TABLE_PREFIX, Manifest, quoted_table
from graphlab_spark.io.publishing import finish_interrupted_swap
from graphlab_spark.options import Options, option

log = logging.getLogger("graphlab_spark")


@dataclass(frozen=True, kw_only=True)
class Previous(Options):
    """An earlier result."""

    previous: Any = option(
        None, "The last run's output, to compare with and stay close to. It may be --out."
    )
    previous_if_exists: Any = option(
        None, "The same, for a command line that also serves the first run."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.previous is not None and self.previous_if_exists is not None:
            raise InputError("Give --previous or --previous-if-exists, not both.")

    @property
    def given(self) -> Any:
        given = self.previous_if_exists if self.previous is None else self.previous
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    def open(self, graph: Graph, command: str) -> tuple[Input | None, Manifest | None]:
        """The table, and its manifest if it has one."""
        given = self.given
        if given is None:
            return None, None
        exists, manifest = (
            _look_up(graph, given) if isinstance(given, str) else (True, results.manifest_of(given))
        )
        if not exists and self.previous is None:
            log.info("There is no earlier result yet, so this is a first run.")
            return None, None
        table = graph.node_table(given, "previous")
        if manifest and manifest["command"] != command:
            raise table.error(f"came from {manifest['command']}, not {command}. Check --previous.")
        if manifest and manifest["format_version"] > RESULT_FORMAT_VERSION:
            raise table.error("came from a later release. Upgrade graphlab-spark.")
        return table, manifest


def _look_up(graph: Graph, name: str) -> tuple[bool, Manifest | None]:
    spark = graph.spark
    if name.startswith(TABLE_PREFIX):
        table = name.removeprefix(TABLE_PREFIX)
        exists = spark.catalog.tableExists(quoted_table(table))
        return exists, manifests.in_table(spark, table) if exists else None
    finish_interrupted_swap(spark, name)
    files, path = open_path(spark, name)
    if files.exists(f"{path}/_delta_log"):
        return True, manifests.in_table(spark, manifests.delta_table(path))
    return bool(files.names(path)) or files.is_file(path), manifests.in_directory(files, path)
