"""Results as DataFrames, with the facts of the run that made them."""

import copy
import weakref
from typing import Any

from pyspark.sql import DataFrame

from graphlab_spark.errors import InputError
from graphlab_spark.graph.job import Finished
from graphlab_spark.io.manifests import Manifest
from graphlab_spark.io.reading import is_frame

# A frame derived from a result reads the same files, so those stay until `release`.
_kept: list[Finished] = []
_runs: "weakref.WeakKeyDictionary[DataFrame, Finished]" = weakref.WeakKeyDictionary()


def as_frame(finished: Finished) -> DataFrame:
    frame = finished.destination.rows()
    _runs[frame] = finished
    if finished.destination.kept:
        _kept.append(finished)
    return frame


def manifest_of(frame: Any) -> Manifest | None:
    return _runs[frame].manifest if is_frame(frame) and frame in _runs else None


def facts(result: DataFrame) -> dict[str, Any]:
    """The manifest of a result: settings, counts, convergence and timings."""
    return copy.deepcopy(_run_of(result).manifest)


def release(result: DataFrame | None = None) -> None:
    """Delete the scratch files of a result, or of all. It cannot be read afterwards."""
    for finished in [_run_of(result)] if result is not None else list(_kept):
        if finished in _kept:
            _kept.remove(finished)
            finished.destination.kept = None
            finished.workspace.sweep()


def _run_of(result: DataFrame) -> Finished:
    if manifest_of(result) is None:
        raise InputError("Pass the DataFrame just as classify, rank, embed or walk returned it.")
    return _runs[result]
