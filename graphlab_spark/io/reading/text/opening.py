"""Text files, through Spark's readers. Every field stays text, so 007 is not 7."""

import logging
import re
from itertools import takewhile

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from graphlab_spark.io.listing import files_of
from graphlab_spark.io.reading import incomplete
from graphlab_spark.io.reading.columns import SourceTable
from graphlab_spark.io.reading.other_formats import refuse_other_formats
from graphlab_spark.io.reading.source import Source, flag_for
from graphlab_spark.io.reading.text import fields, layout, parts
from graphlab_spark.io.reading.text.fields import PROBLEM
from graphlab_spark.io.reading.text.lines import codec_of, is_wide, read_in_order, read_lines
from graphlab_spark.io.reading.text.quoting import RowJoiner
from graphlab_spark.io.reading.text.sniffing import WHITESPACE

log = logging.getLogger("graphlab_spark")

_SAMPLE_LINES = 200
_MOST_COLUMNS = 20_000


def read_text(
    spark: SparkSession, path: str, source: Source, role: str, kind: str | None, name: str
) -> SourceTable:
    codec = codec_of(source, role)
    lines = read_lines(spark, path, codec)
    table = SourceTable(role, source, lines, is_text=True, facts={"format": kind or "text"})
    files = files_of(lines)
    incomplete.refuse_empty_files(table, path, files)
    if not is_wide(codec):
        incomplete.refuse_cut_files(table, files)
    head = parts.first_lines(table, files, codec, source.skip_rows + _SAMPLE_LINES)
    refuse_other_formats(table, name, head)
    if any(re.search("[\x00\ufffd]", line) for line in head):
        raise table.error(
            f"are not {source.encoding} text. Give {flag_for(role, 'encoding')}, such as "
            f"windows-1252 or utf-16, or {flag_for(role, 'format')}."
        )
    if role == "corpus":
        line, between = F.btrim("line", F.lit(" \t\r")), re.escape(source.delimiter or "")
        table.raw = lines.select(F.split(line, between or r"\s+").alias("walk"))
    elif role == "edges" and (
        kind == "mtx" or "".join(head[:1]).lower().startswith("%%matrixmarket")
    ):
        if len(files) > 1:
            raise table.error("are several Matrix Market files. Give each as a table of its own.")
        _matrix_market(table, head, lines)
    elif kind == "adjlist":
        words = _words(lines)
        node, others = F.col("words")[0], F.expr("slice(words, 2, size(words))")
        table.raw = words.select(node.alias("src"), F.explode(others).alias("dst"))
        table.nodes = words.where("size(words) = 1").select(node.alias("id"))
    else:
        found = layout.find_layout(head, table, kind, name)
        if found.spans_lines:
            lines = _joined(read_in_order(spark, path, codec, len(files)), found, table)
        _read_table(table, _data_lines(lines, found, table, files, codec), found)
    return table


def refusing_problems(rows: DataFrame) -> DataFrame:
    """Fail at a malformed row that --where has left. A check in a column that is not used would
    be optimised away, so it is a filter."""
    if PROBLEM not in rows.columns:
        return rows
    problem = F.col(PROBLEM)
    return rows.where(F.when(problem.isNull(), True).otherwise(F.raise_error(problem))).drop(
        PROBLEM
    )


def _read_table(table: SourceTable, lines: DataFrame, found: layout.Layout) -> None:
    if len(found.columns) > _MOST_COLUMNS:
        raise table.error(
            f"have over {_MOST_COLUMNS:,} columns. Use `indices` and `values` in Parquet."
        )
    delimiter = found.dialect.delimiter
    table.raw = fields.split_fields(lines, found, table)
    table.facts |= {"delimiter": delimiter, "header": bool(found.header)}
    log.info(
        "%s: fields separated by %s, with %s",
        table.role.capitalize(),
        "spaces" if delimiter == WHITESPACE else repr(delimiter),
        "a header" if found.header else "no header",
    )


def _joined(lines: DataFrame, found: layout.Layout, table: SourceTable) -> DataFrame:
    # Two lines of prose often have a comma each, but seldom four.
    is_prose = found.dialect.delimiter not in fields.RARE_IN_TEXT
    refused_from = None if table.source.multiline else 4 if is_prose else 2
    refusal = table.error(
        f"have a quote that is closed only after other whole rows. {fields.quote_advice(table)}"
    )
    joiner = RowJoiner(found.dialect, len(found.columns), refused_from, str(refusal))
    return lines.mapInArrow(joiner, "line string, file string")


def _data_lines(
    lines: DataFrame, found: layout.Layout, table: SourceTable, files: list[str], codec: str
) -> DataFrame:
    """Spark numbers the lines of one file. Among several, titles are known by their content."""
    if len(files) > 1:
        if above := parts.lines_above_data(table, files, found, codec):
            if fields.header_is_like_data(found):
                log.warning("%s: any row that equals the header is skipped.", table.subject)
            lines = lines.where(~F.col("line").isin(sorted(above)))
    elif found.above:
        lines = _without_first(lines, found.above)
    return _uncommented(lines, layout.comment_pattern(found.dialect))


def _without_first(lines: DataFrame, first: list[str]) -> DataFrame:
    """A later line of the file may equal one of these, and is kept."""
    numbered = lines.withColumn("place", F.monotonically_increasing_id())
    return numbered.where((F.col("place") >= len(first)) | ~F.col("line").isin(first)).drop("place")


def _uncommented(lines: DataFrame, comment: str) -> DataFrame:
    line = F.col("line")
    may_be_comment = (line < "!") | line.between("#", "&") | line.startswith("`")
    return lines.where(~(may_be_comment & line.rlike(comment)))  # The pattern alone is slow.


def _words(lines: DataFrame) -> DataFrame:
    words = fields.words_of(F.col("line")).alias("words")
    return _uncommented(lines, layout.SPACED_COMMENT).select(words)


def _matrix_market(table: SourceTable, head: list[str], lines: DataFrame) -> None:
    banner = "".join(head[:1]).lower().split()
    comments = list(takewhile(lambda line: line.lstrip().startswith("%"), head))
    size = "".join(head[len(comments) :][:1]).split()
    if (
        banner[2:3] != ["coordinate"]
        or "complex" in banner
        or len(size) != 3
        or not "".join(size).isdigit()
    ):
        raise table.error(
            "must be a Matrix Market file of real or pattern entries in coordinate form."
        )
    is_square = size[0] == size[1]
    ends = [F.expr(f"try_cast(get(words, {place}) as bigint)") for place in (0, 1)]
    weight = [] if "pattern" in banner else [F.expr("get(words, 2)")]
    entries = _words(_without_first(lines, head[: len(comments) + 1])).select(*ends, *weight)
    table.raw = entries.toDF(
        *(["src", "dst"] if is_square else ["row_id", "column_id"]), *["weight"] * len(weight)
    )
    table.nodes = lines.sparkSession.range(1, int(size[0]) + 1) if is_square else None
    table.is_symmetric, table.facts["format"] = "general" not in banner, "mtx"
