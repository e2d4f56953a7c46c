"""Text files, through Spark's CSV reader. Every field stays text, so 007 is not 7."""

import codecs
import logging
import re
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from graphlab_spark.engine.failures import REFUSAL
from graphlab_spark.errors import InputError
from graphlab_spark.io import layout
from graphlab_spark.io.columns import Input
from graphlab_spark.io.source import Source, flag_for

log = logging.getLogger("graphlab_spark")

_SAMPLE_LINES = 200
_MOST_COLUMNS = 20_000
_PROBLEM = "_graphlab_problem"


def read_text(
    spark: SparkSession, path: str, source: Source, role: str, kind: str | None, name: str
) -> Input:
    lines = _csv(spark, path, source, role, 1, sep="\x01", quote="", escape="").select(
        F.col("_0").alias("line")
    )
    lines = lines.where("line is not null")
    head = [row.line for row in lines.take(source.skip_rows + _SAMPLE_LINES)]
    if any(re.search("[\x00\ufffd]", line) for line in head):
        raise InputError(
            f"The {role} ({source.describe()}) are not {source.encoding} text. Give "
            f"{flag_for(role, 'encoding')}, such as iso-8859-1 or utf-16, or "
            f"{flag_for(role, 'format')}."
        )
    table = Input(role, source, lines, is_text=True, facts={"format": kind or "text"})
    if role == "corpus":
        table.raw = lines.select(
            F.split("line", re.escape(source.delimiter or "") or r"\s+").alias("walk")
        )
        return table
    words = lines.where(~F.col("line").rlike(layout.SPACED_COMMENT)).select(
        F.split("line", r"\s+").alias("words")
    )
    if role == "edges" and (
        kind == "mtx" or "".join(head[:1]).lower().startswith("%%matrixmarket")
    ):
        return _matrix_market(spark, table, head, words)
    if kind == "adjlist":
        node, others = F.col("words")[0], F.expr("slice(words, 2, size(words))")
        table.raw = words.select(node.alias("src"), F.explode(others).alias("dst"))
        table.nodes = words.where("size(words) = 1").select(node.alias("id"))
        return table

    found = layout.work_out(head, source, role, kind, name)
    width = len(found.columns)
    if found.delimiter == layout.WHITESPACE:
        cells = words.selectExpr(
            *(f"get(words, {place}) as _{place}" for place in range(width + 1))
        )
    else:
        spans_lines = bool(source.text_column) or any(line.count('"') % 2 for line in head)
        cells = _csv(spark, path, source, role, width, spans_lines, sep=found.delimiter, escape='"')
        first = F.coalesce("_0", F.lit(""))
        may_be_comment = F.ascii(first).isin(*b"#%`")  # Cheaper than the pattern.
        cells = cells.where(~(may_be_comment & first.rlike(layout.COMMENT)))
    table.raw = _data_rows(cells, found, table)
    table.facts |= {"delimiter": found.delimiter, "header": found.has_header}
    separator = "spaces" if found.delimiter == layout.WHITESPACE else repr(found.delimiter)
    titles = len(found.skipped) - found.has_header
    log.info(
        "%s: fields separated by %s, with %s%s",
        role.capitalize(),
        separator,
        "a header" if found.has_header else "no header",
        f", after {titles} skipped line(s)" * (titles > 0),
    )
    return table


def _csv(
    spark: SparkSession,
    path: str,
    source: Source,
    role: str,
    width: int,
    spans_lines: bool = False,
    **options: str,
) -> DataFrame:
    """The first `width` fields, as _0, _1 and so on, and the next one, which should be null."""
    try:
        is_wide = codecs.lookup(source.encoding).name.startswith(("utf-16", "utf-32"))
    except LookupError:
        raise InputError(
            f"{flag_for(role, 'encoding')} {source.encoding!r} is not an encoding."
        ) from None
    if width > _MOST_COLUMNS:
        raise InputError(
            f"The {role} have over {_MOST_COLUMNS:,} columns. Use `indices` and `values` in "
            "Parquet."
        )
    names = [f"_{place}" for place in range(width)]
    schema = ", ".join(f"{name} string" for name in names)
    options |= {"ignoreLeadingWhiteSpace": "true", "ignoreTrailingWhiteSpace": "true"}
    cells = spark.read.options(
        encoding=source.encoding,
        multiLine=spans_lines or is_wide,  # Spark cuts other files at the byte of a line end.
        columnNameOfCorruptRecord="odd",
        **options,
    ).csv(path, f"{schema}, odd string")
    # A row of another width is twice as slow to parse, so only those are searched for more.
    filled = _gaps_filled("odd", options["sep"])
    one_more = F.from_csv(filled, f"{schema}, more string", options)["more"]
    # Spark copies a deterministic column into each filter, whose code the JVM then finds too long
    # to compile.
    once = F.when(F.spark_partition_id() >= 0, one_more)
    return cells.select(*names, once.alias(f"_{width}"))


def _gaps_filled(line: str, delimiter: str) -> Column:
    """Empty fields at the end go, and others are filled, so that none hides a later one."""
    between = re.escape(delimiter)
    blank = rf'[{between}\s"]'
    trimmed = F.regexp_replace(line, f"(?<!{blank}){blank}++$", "")
    return F.regexp_replace(trimmed, f'(?<={between}) *+("")? *(?={between})', "...")


def _data_rows(cells: DataFrame, found: layout.Layout, table: Input) -> DataFrame:
    """Spark cannot skip lines by number, so those above the data are known by their content."""
    columns, count = [F.col(name) for name in cells.columns], len(found.columns)
    keep = (
        F.coalesce(*columns[:50]).isNotNull()
        if len(columns) <= 50
        else F.concat_ws("", *columns) != ""
    )
    for row in found.skipped:
        start = [*row, ""][:3]
        keep &= ~reduce(
            and_,
            (
                F.coalesce(F.trim(c), F.lit("")) == cell
                for c, cell in zip(columns, start, strict=False)
            ),
        )
    flag = flag_for(table.role, "delimiter")
    more = f"have a row with more than {count} fields. Quote such values, or check {flag}"
    problem = F.when(columns[count].isNotNull(), _message(table, more, columns[:8]))
    if found.has_header and count > 1:
        is_header = columns[0].isin(found.columns[:50]) & columns[1].isin(found.columns[:50])
        reordered = _message(table, "have files with columns in another order", columns[:8])
        problem = problem.when(is_header, reordered)
    return cells.where(keep).select(*columns[:count], problem).toDF(*found.columns, _PROBLEM)


def refusing_problems(rows: DataFrame) -> DataFrame:
    """Fail at a malformed row that --where has left. A check in a column that is not used would
    be optimised away, so it is a filter."""
    if _PROBLEM not in rows.columns:
        return rows
    problem = F.col(_PROBLEM)
    return rows.where(F.when(problem.isNull(), True).otherwise(F.raise_error(problem))).drop(
        _PROBLEM
    )


def _message(table: Input, problem: str, shown: list[Column]) -> Column:
    start = F.lit(f"{REFUSAL}{table.error(problem)}: ")
    return F.concat(start, F.concat_ws(" | ", *shown), F.lit("\n"))


def _matrix_market(spark: SparkSession, table: Input, head: list[str], words: DataFrame) -> Input:
    banner = "".join(head[:1]).lower().split()
    size = next((line.split() for line in head if not line.startswith("%")), [])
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
    entries = words.where(F.concat_ws(" ", "words") != " ".join(size)).select(*ends, *weight)
    table.raw = entries.toDF(
        *(["src", "dst"] if is_square else ["row_id", "column_id"]), *["weight"] * len(weight)
    )
    table.nodes = spark.range(1, int(size[0]) + 1) if is_square else None
    table.is_symmetric, table.facts["format"] = "general" not in banner, "mtx"
    return table
