"""Vectors in gensim's forms, which hold them all in one process."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from graphlab_spark.caller import for_python
from graphlab_spark.engine.execution import show_bytes
from graphlab_spark.engine.spark.session import machine_memory
from graphlab_spark.errors import InputError, examples
from graphlab_spark.io.reading.columns import id_text

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

ExportFormat = Literal["word2vec", "word2vec-binary", "gensim"]
_NUMBERS = ("tinyint", "smallint", "int", "bigint", "float", "double")
_BYTES_PER_FETCH = 128 << 20  # Well under Spark's limit on a result.


@for_python
def to_keyed_vectors(vectors: DataFrame) -> "KeyedVectors":
    """The keys are the ids, or "type:id". Isolated nodes have no direction and are left out."""
    from gensim.models import KeyedVectors

    if not {"id", "vector"} <= set(vectors.columns):
        raise InputError(
            f"Vectors need the columns id and vector, but these have {vectors.columns}."
        )
    is_typed = "type" in vectors.columns
    is_number = dict(vectors.dtypes)["id"] in _NUMBERS and not is_typed
    key = (
        F.col("id").cast("bigint")
        if is_number
        else id_text(vectors, "id", "type" if is_typed else None)
    )
    rows = vectors.where("exists(vector, x -> x != 0)").select(key.alias("key"), "vector")
    count, dim = rows.selectExpr("count(*)", "coalesce(max(size(vector)), 0)").collect()[0]
    if (size := count * (4 * dim + 200)) > machine_memory() / 3:
        raise InputError(
            f"These vectors would take {show_bytes(size)} in one process, which is too much "
            "here. Export some of them, with --where."
        )
    fetches = size // _BYTES_PER_FETCH + 1
    keyed = KeyedVectors(dim, count)
    for fetch in range(fetches):
        part = _fetched(rows.where(f"pmod(hash(key), {fetches}) = {fetch}"))
        # gensim's writer would write a leading run of the keys 0, 1, 2... twice.
        part = part.sort_by([("key", "descending" if is_number else "ascending")])
        places = slice(keyed.next_index, keyed.next_index + len(part))
        keyed.vectors[places] = pc.list_flatten(part["vector"]).to_numpy().reshape(len(part), dim)
        keyed.index_to_key[places] = part["key"].to_pylist()
        keyed.next_index += len(part)
    keyed.key_to_index = {name: index for index, name in enumerate(keyed.index_to_key)}
    if len(keyed.key_to_index) < count:
        raise InputError("Some vectors have the same id, or the same type:id. Keep one of each.")
    # gensim takes an unknown integer for a row number, and gives another node's vector. These
    # look up keys only, and unlike a subclass they can be loaded where our package is absent.
    keyed.get_index = keyed.key_to_index.__getitem__
    keyed.has_index_for = keyed.key_to_index.__contains__
    return keyed


def _fetched(rows: DataFrame) -> pa.Table:
    if rows.sparkSession.version.startswith("3."):  # It gives no Arrow table.
        return pa.Table.from_pandas(rows.toPandas(), to_arrow_schema(rows.schema))
    return rows.toArrow()


@for_python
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
            f"such as {examples(spaced)}. Use the format gensim."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        if format == "gensim":
            keyed.save(str(unfinished), separately=[])
        else:
            keyed.index_to_key = list(map(str, keyed.index_to_key))
            keyed.key_to_index.clear()
            keyed.key_to_index.update((key, row) for row, key in enumerate(keyed.index_to_key))
            keyed.allocate_vecattrs(["count"], [int])
            keyed.save_word2vec_format(str(unfinished), binary=format == "word2vec-binary")
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    return len(keyed)
