"""Vectors in gensim's forms, which hold them all in one process."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema

from graphlab_spark.engine.execution import show_bytes
from graphlab_spark.engine.session import machine_memory
from graphlab_spark.errors import InputError, examples

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

ExportFormat = Literal["word2vec", "word2vec-binary", "gensim"]
_BYTES_PER_FETCH = 128 << 20  # Well under Spark's limit on a result.


def to_keyed_vectors(vectors: DataFrame) -> "KeyedVectors":
    """The keys are the ids, or "type:id". Isolated nodes have no direction and are left out."""
    from gensim.models import KeyedVectors

    if not {"id", "vector"} <= set(vectors.columns):
        raise InputError(
            f"Vectors need the columns id and vector, but these have {vectors.columns}."
        )
    is_integer = dict(vectors.dtypes)["id"] in ("tinyint", "smallint", "int", "bigint")
    key = "id" if is_integer else "string(id)"
    if "type" in vectors.columns:
        key = "concat(type, ':', id)"
    rows = vectors.where("exists(vector, x -> x != 0)").selectExpr(f"{key} as key", "vector")
    count, dim = rows.selectExpr("count(*)", "coalesce(max(size(vector)), 0)").collect()[0]
    if (size := count * (4 * dim + 200)) > machine_memory() / 3:
        raise InputError(
            f"These vectors would take {show_bytes(size)} in one process, which is too much "
            "here. Export some of them, with --where."
        )
    fetches = size // _BYTES_PER_FETCH + 1
    keyed = KeyedVectors(dim, count)
    for fetch in range(fetches):
        part = _fetched(rows.where(f"pmod(hash(key), {fetches}) = {fetch}")).sort_by("key")
        places = slice(keyed.next_index, keyed.next_index + len(part))
        keyed.vectors[places] = pc.list_flatten(part["vector"]).to_numpy().reshape(len(part), dim)
        keyed.index_to_key[places] = part["key"].to_pylist()
        keyed.next_index += len(part)
    keyed.key_to_index = {name: index for index, name in enumerate(keyed.index_to_key)}
    if len(keyed.key_to_index) < count:
        raise InputError("Some vectors have the same id, or the same type:id. Keep one of each.")
    return keyed


def _fetched(rows: DataFrame) -> pa.Table:
    if rows.sparkSession.version.startswith("3."):  # It gives no Arrow table.
        return pa.Table.from_pandas(rows.toPandas(), to_arrow_schema(rows.schema))
    return rows.toArrow()


def export(
    vectors: DataFrame,
    path: str | os.PathLike[str],
    format: ExportFormat = "word2vec",
    overwrite: bool = False,
) -> int:
    """Write a local file, for `KeyedVectors.load_word2vec_format` or `.load`. Returns its rows."""
    path = Path(path)
    if format not in get_args(ExportFormat):
        raise InputError(
            f"format must be one of {', '.join(get_args(ExportFormat))}, not {format!r}."
        )
    if path.is_dir() or (path.exists() and not overwrite):
        raise InputError(f"{path} already exists. Give --overwrite to replace a file.")
    keyed = to_keyed_vectors(vectors)
    spaced = [repr(key) for key in keyed.index_to_key if len(f"x{key}x".split()) > 1]
    if spaced and format != "gensim":
        raise InputError(
            f"The word2vec format cannot hold ids with spaces, and {len(spaced):,} have them, "
            f"such as {examples(spaced)}. Use --format gensim."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        if format == "gensim":
            keyed.save(str(unfinished), separately=[])
        else:
            keyed.allocate_vecattrs(["count"], [int])
            keyed.save_word2vec_format(str(unfinished), binary=format == "word2vec-binary")
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    return len(keyed)
