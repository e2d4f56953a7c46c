"""Results as DataFrames, with the facts of the run that made them."""

import copy
import weakref
from typing import Any

from pyspark.sql import DataFrame

from graphlab_spark.errors import InputError
from graphlab_spark.graph.running import Finished

# A frame derived from a result reads the same files, so those stay until `release`.
_kept: list[Finished] = []
_runs: "weakref.WeakKeyDictionary[DataFrame, Finished]" = weakref.WeakKeyDictionary()


def as_frame(finished: Finished) -> DataFrame:
    frame = finished.workspace.spark.read.schema(finished.schemas[""]).parquet(finished.path)
    _runs[frame] = finished
    if finished.folder:
        _kept.append(finished)
    return frame


def facts(result: DataFrame) -> dict[str, Any]:
    """The manifest of a result: settings, counts, convergence and timings."""
    return copy.deepcopy(_run_of(result).manifest)


def release(result: DataFrame | None = None) -> None:
    """Delete the scratch files of a result, or of all. It cannot be read afterwards."""
    for finished in [_run_of(result)] if result is not None else list(_kept):
        if finished in _kept:
            _kept.remove(finished)
            finished.folder = None
            finished.workspace.sweep()


def _run_of(result: DataFrame) -> Finished:
    if not isinstance(result, DataFrame) or result not in _runs:
        raise InputError("Pass the DataFrame just as classify, rank, embed or walk returned it.")
    return _runs[result]
