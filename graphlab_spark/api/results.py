"""Results as DataFrames, with the facts of the run that made them."""

import copy
import os
import weakref
from typing import Any

from pyspark.sql import DataFrame

from graphlab_spark.caller import for_python
from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.errors import InputError, without_credentials
from graphlab_spark.files import open_path
from graphlab_spark.io import manifests
from graphlab_spark.io.manifests import TABLE_PREFIX, Manifest
from graphlab_spark.io.publishing import properties
from graphlab_spark.io.reading import lakes
from graphlab_spark.io.reading.opening import is_frame, session_for
from graphlab_spark.run.computation import RunResult

# A frame derived from a result reads the same files, so those stay until `release`.
_kept: list[RunResult] = []
_runs: "weakref.WeakKeyDictionary[DataFrame, RunResult]" = weakref.WeakKeyDictionary()


def as_frame(finished: RunResult) -> DataFrame:
    frame = finished.destination.rows()
    _runs[frame] = finished
    if finished.destination.kept:
        _kept.append(finished)
    return frame


def manifest_of(frame: Any) -> Manifest | None:
    return _runs[frame].manifest if is_frame(frame) and frame in _runs else None


@for_python
def facts(result: DataFrame | str | os.PathLike[str]) -> dict[str, Any]:
    """The manifest of a result: settings, counts, convergence and timings.

    `result` is what a job returned, or where it was published: a directory or "table:db.name".
    """
    if not isinstance(result, str | os.PathLike):
        return copy.deepcopy(_run_of(result).manifest)
    shown = without_credentials(name := os.fspath(result))
    with explained(f"Reading the manifest of {shown}", InputError):
        manifest = _published(name) if name.strip() else None
    if manifest is None:
        raise InputError(f"{shown!r} has no manifest of ours. Name what a job was given as --out.")
    return manifest


def _published(name: str) -> Manifest | None:
    spark = session_for(None)
    if name.startswith(TABLE_PREFIX):
        return properties.read_manifest(spark, manifests.quoted_table(name))
    files, path = open_path(spark, name)
    if lakes.table_format(spark, path, "results") == "delta":
        return properties.read_manifest(spark, manifests.delta_table(path))
    return manifests.in_directory(files, path)


def release(result: DataFrame | None = None) -> None:
    """Delete the scratch files of a result, or of all. It cannot be read afterwards."""
    for finished in [_run_of(result)] if result is not None else list(_kept):
        if finished in _kept:
            _kept.remove(finished)
            finished.destination.kept = None
            finished.workspace.sweep()


def _run_of(result: DataFrame) -> RunResult:
    if manifest_of(result) is None:
        raise InputError("Pass the DataFrame just as classify, rank, embed or walk returned it.")
    return _runs[result]
