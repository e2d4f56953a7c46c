"""Tables and graphs that are in Python's memory, as Spark DataFrames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from graphlab_spark.engine import lists
from graphlab_spark.errors import InputError
from graphlab_spark.io.reading.columns import SourceTable
from graphlab_spark.io.reading.source import Source


def from_object(spark: SparkSession, source: Source, role: str) -> SourceTable:
    data = source.data
    if type(data).__name__ == "GraphFrame":
        return SourceTable(role, source, data.edges, nodes=data.vertices.select("id"))
    try:
        table, nodes = _edges(data) if role == "edges" else (_node_rows(data, role), None)
        return SourceTable(
            role,
            source,
            _frame(spark, table),
            nodes=nodes and _frame(spark, nodes),
            is_symmetric=hasattr(data, "is_multigraph") and not data.is_directed(),
        )
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"The {role} ({source.describe()}) make no table: {error}. Give a DataFrame or a path, "
            "with ids that are all integers or all text."
        ) from None


def _edges(data: Any) -> tuple[pa.Table, pa.Table | None]:
    library = type(data).__module__.partition(".")[0]
    if library == "scipy":
        entries, is_square = data.tocoo(), data.shape[0] == data.shape[1]
        names = ["src", "dst"] if is_square else ["row_id", "column_id"]
        columns = [
            entries.row.astype(np.int64),
            entries.col.astype(np.int64),
            entries.data.astype(float),
        ]
        nodes = pa.table({"id": np.arange(data.shape[0])}) if is_square else None
        return pa.table(columns, [*names, "weight"]), nodes
    if hasattr(data, "is_multigraph"):
        nodes = pa.array(list(data.nodes))
        src, dst, weights = list(zip(*data.edges(data="weight"), strict=True)) or ((), (), ())
        ends = {"src": pa.array(src, nodes.type), "dst": pa.array(dst, nodes.type)}
        if any(weight is not None for weight in weights):
            ends["weight"] = pa.array(
                [1.0 if weight is None else float(weight) for weight in weights]
            )
        return pa.table(ends), pa.table({"id": nodes})
    if isinstance(data, list | tuple | np.ndarray):
        columns = list(
            np.transpose(data) if isinstance(data, np.ndarray) else zip(*data, strict=True)
        )
        return pa.table(columns, ["src", "dst", "weight"][: len(columns)]), None
    return _table(data), None


def _node_rows(data: Any, role: str) -> pa.Table:
    """Row i of a matrix is node i. A mapping or a Series goes from id to value."""
    if type(data).__module__.startswith("scipy"):
        rows = data.tocsr()
        arrays = (
            pa.ListArray.from_arrays(rows.indptr, values)
            for values in (rows.indices, rows.data.astype(float))
        )
        return pa.table([np.arange(rows.shape[0]), *arrays], ["id", "indices", "values"])
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return pa.table({"id": np.arange(len(data)), "values": lists(data.astype(float))})
    is_series = type(data).__name__ == "Series"
    if role in ("labels", "features", "priors") and (isinstance(data, Mapping) or is_series):
        values = pa.array(data if is_series else list(data.values()), from_pandas=True)
        return pa.table(
            {"id": list(data.keys()), "label" if role == "labels" else "values": values}
        )
    if (
        is_series
        or isinstance(data, list | tuple | set | range | np.ndarray)
        or type(data).__name__ == "Index"
    ):
        return pa.table({"walk" if role == "corpus" else "id": list(data)})
    return _table(data)


def _table(data: Any) -> pa.Table:
    if hasattr(data, "reset_index"):
        has_named_index = any(data.index.names)
        data = data.reset_index(drop=not has_named_index).rename(columns=str)
        return pa.Table.from_pandas(data, preserve_index=False)
    return pa.table(data)


def spark_type(kind: pa.DataType) -> pa.DataType:
    """The nearest type that Spark has."""
    if isinstance(kind, pa.BaseExtensionType):
        return spark_type(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return spark_type(kind.value_type)
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return pa.string()
    if kind in (pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    if pa.types.is_fixed_size_list(kind) or pa.types.is_large_list(kind):
        return pa.list_(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.int64() if pa.types.is_unsigned_integer(kind) else kind


def _plain(table: pa.Table) -> pa.Table:
    # A time may lose its nanoseconds. Nothing else may change.
    columns = [
        c.cast(spark_type(c.type), safe=not pa.types.is_timestamp(c.type)) for c in table.columns
    ]
    return pa.table(columns, table.column_names)


def _frame(spark: SparkSession, table: pa.Table) -> DataFrame:
    table = _plain(table)
    if spark.version.startswith("3."):  # It takes no Arrow table.
        rows = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
        return spark.createDataFrame(rows, from_arrow_schema(table.schema))
    return spark.createDataFrame(table)
