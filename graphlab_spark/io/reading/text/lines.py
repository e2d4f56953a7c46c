"""The lines of text files, decoded, as a DataFrame of `line` and `file`."""

import codecs

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from graphlab_spark.errors import InputError
from graphlab_spark.io.reading.parquet import strict_reader
from graphlab_spark.io.reading.source import Source, flag_for

_UNUSED_DELIMITER = "\x1f\x1e\x1d"


def codec_of(source: Source, role: str) -> str:
    """Python's name for the encoding."""
    try:
        "".encode(source.encoding)
    except LookupError:
        raise InputError(
            f"{flag_for(role, 'encoding')} {source.encoding!r} is not an encoding."
        ) from None
    return codecs.lookup(source.encoding).name.removesuffix("-sig")


def is_wide(codec: str) -> bool:
    return codec.startswith(("utf-16", "utf-32"))


def read_lines(spark: SparkSession, path: str, codec: str) -> DataFrame:
    """Without blank lines."""
    lines = _all_lines(spark, path, codec).select("line", "file")
    return lines.where((F.col("line") >= "!") | F.col("line").rlike(r"\S"))


def read_in_order(spark: SparkSession, path: str, codec: str, tasks: int) -> DataFrame:
    """With blank lines, and with all the lines of a file in one task, in order."""
    lines = _all_lines(spark, path, codec).withColumn("place", F.monotonically_increasing_id())
    by_file = lines.repartition(tasks, "path").sortWithinPartitions("path", "start", "place")
    return by_file.select("line", "file")


def _all_lines(spark: SparkSession, path: str, codec: str) -> DataFrame:
    reader, line = strict_reader(spark), F.col("value")
    if is_wide(codec):  # Only this reader decodes before it looks for the ends of lines.
        name = codec.replace("-le", "le").replace("-be", "be")
        frame = reader.csv(
            path, "value string", sep=_UNUSED_DELIMITER, quote="", multiLine=True, encoding=name
        )
        line = F.regexp_replace(F.coalesce(line, F.lit("")), "^\ufeff|\r$", "")
    else:
        frame = reader.text(path)
        if codec != "utf-8":
            line = _decoded(F.decode(line.cast("binary"), "iso-8859-1"), codec)
    known = {"file": "file_name", "path": "file_path", "start": "file_block_start"}
    return frame.select(
        line.alias("line"), *(F.col(f"_metadata.{field}").alias(to) for to, field in known.items())
    )


def _decoded(latin: Column, codec: str) -> Column:
    """Spark 4 knows few encodings, so it reads a character for each byte, and Python's codec
    says what those stand for."""
    letters = [
        codecs.getincrementaldecoder(codec)("replace").decode(bytes([b])) for b in range(256)
    ]
    if not all(letters):  # Some characters take several bytes.
        decode = F.pandas_udf(  # type: ignore[call-overload]
            lambda lines: lines.str.encode("latin-1").str.decode(codec, "replace"), "string"
        )
        return decode(latin)
    changed = {chr(byte): letter for byte, letter in enumerate(letters) if letter != chr(byte)}
    if not changed:
        return latin
    translated = F.translate(latin, "".join(changed), "".join(changed.values()))
    return F.when(latin.rlike(r"[^\t -~]"), translated).otherwise(latin)
