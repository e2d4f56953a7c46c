"""Opens an earlier result for a job to build on."""

import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from pyspark.sql import SparkSession

from graphlab_spark.api import results
from graphlab_spark.api.graph import Graph
from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.errors import GateError, InputError, without_credentials
from graphlab_spark.files import Files, is_connect, literal, open_path
from graphlab_spark.io import listing, manifests
from graphlab_spark.io.manifests import MANIFEST, REPORT, TABLE_PREFIX, Manifest, quoted_table
from graphlab_spark.io.publishing import contents, properties
from graphlab_spark.io.publishing.directories import finish_interrupted_swap
from graphlab_spark.io.publishing.swap import private_directory
from graphlab_spark.io.reading.columns import SourceTable
from graphlab_spark.io.reading.source import Source
from graphlab_spark.options import Options, option
from graphlab_spark.run.computation import RESULT_FORMAT_VERSION

log = logging.getLogger("graphlab_spark")

# Whether a result exists, its manifest, and how it is damaged.
_Found = tuple[bool, Manifest | None, str | None]
_OUR_PART = re.compile(r"part-\d{5}-\d{4}-\d{5}-\w+\.parquet")


@dataclass(frozen=True, kw_only=True)
class Previous(Options):
    """An earlier result."""

    previous: Any = option(
        None,
        "The last run's output, to compare with. embed also stays close to it. It may be --out.",
    )
    previous_if_exists: Any = option(
        None, "The same, for a command line that also serves the first run."
    )

    _needs_manifest = True

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Only the shrink gate needs the earlier manifest, and --max-shrink 1 turns it off."""
        picked = super().pick(values)
        object.__setattr__(picked, "_needs_manifest", values.get("max_shrink") != 1)
        return picked

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.previous is not None and self.previous_if_exists is not None:
            raise InputError("Give --previous or --previous-if-exists, not both.")

    @property
    def given(self) -> Any:
        given = self.previous_if_exists if self.previous is None else self.previous
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    def open(self, graph: Graph, command: str) -> tuple[SourceTable | None, Manifest | None]:
        """The table, and its manifest if it has one."""
        given = self.given
        if given is None:
            return None, None
        name = given.data if isinstance(given, Source) else given
        if not isinstance(name, str | os.PathLike):
            exists, manifest = True, results.manifest_of(name)
        else:
            exists, manifest = self._look_up(graph.spark, os.fspath(name))
        if not exists and self.previous is None:
            log.info("There is no earlier result yet, so this is a first run.")
            return None, None
        if manifest and manifest["command"] != command:
            raise InputError(
                f"The previous result came from {manifest['command']}, not {command}. "
                "Check --previous."
            )
        if manifest and manifest["format_version"] > RESULT_FORMAT_VERSION:
            raise InputError(
                "The previous result came from a later release. Upgrade graphlab-spark."
            )
        return graph.node_table(given, "previous"), manifest

    def _look_up(self, spark: SparkSession, name: str) -> tuple[bool, Manifest | None]:
        shown = without_credentials(name)
        try:
            with explained(f"Opening the previous result ({shown})", InputError):
                exists, manifest, damage = _inspect(spark, name)
        except manifests.Unreadable as error:
            if self._needs_manifest:
                raise GateError(
                    f"Nothing was published: --max-shrink needs the manifest of {shown}. {error}. "
                    "To run without that gate, give --max-shrink 1."
                ) from None
            return True, None
        if damage:
            raise InputError(
                f"The previous result ({shown}) is damaged: {damage}. Restore it, or run once "
                "without --previous and --previous-if-exists."
            )
        return exists, manifest


def _inspect(spark: SparkSession, name: str) -> _Found:
    if name.startswith(TABLE_PREFIX):
        table = quoted_table(name)
        return _in_table(spark, table) if spark.catalog.tableExists(table) else (False, None, None)
    files, path = open_path(spark, name)
    if is_connect(spark) and not _client_sees(spark, name):
        return _on_server(spark, name)
    finish_interrupted_swap(spark, name)
    if files.exists(f"{path}/_delta_log"):
        return _in_table(spark, manifests.delta_table(path))
    return _in_directory(spark, files, path)


def _in_table(spark: SparkSession, table: str) -> _Found:
    manifest = properties.read_manifest(spark, table)
    return True, manifest, contents.damaged_rows(spark.table(table), manifest) if manifest else None


def _in_directory(spark: SparkSession, files: Files, path: str) -> _Found:
    names, manifest = files.names(path), manifests.in_directory(files, path)
    if manifest is None:
        if MANIFEST in names or REPORT in names or any(map(_OUR_PART.fullmatch, names)):
            raise manifests.Unreadable(f"Its {MANIFEST} is missing or damaged")
        return bool(names) or files.is_file(path), None, None
    if "files" in manifest or manifest["command"] == "build":
        return True, manifest, contents.damaged_files(files, path, manifest)
    rows = spark.read.schema("unused int").parquet(literal(path))
    return True, manifest, contents.damaged_rows(rows, manifest)


def _client_sees(spark: SparkSession, name: str) -> bool:
    files, path = open_path(spark, name)
    with suppress(OSError):
        return files.exists(path) or files.exists(private_directory(path))
    return False


def _on_server(spark: SparkSession, path: str) -> _Found:
    if listing.exists(spark, f"{path}/_delta_log"):
        return _in_table(spark, manifests.delta_table(path))
    if listing.exists(spark, f"{path}/{MANIFEST}"):
        raise manifests.Unreadable(
            f"This Spark Connect client does not reach its {MANIFEST}, as it would that of a table"
        )
    return listing.holds_data(spark, path), None, None
