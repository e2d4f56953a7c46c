"""Splits lines into fields with Spark's CSV parser, and notes what is wrong with a line."""

import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from graphlab_spark.engine.spark.failures import REFUSAL
from graphlab_spark.io.reading.columns import SourceTable
from graphlab_spark.io.reading.source import flag_for
from graphlab_spark.io.reading.text.layout import Layout
from graphlab_spark.io.reading.text.quoting import Dialect
from graphlab_spark.io.reading.text.sniffing import DELIMITERS, WHITESPACE

PROBLEM = "_graphlab_problem"
_NULL = "\\N"  # as Hive, Postgres and MySQL write it
_UNCLOSED = -1
_NARROW = 4  # columns. With more, the JVM finds the code too long to compile.
# Text hardly ever holds these, so a line with the right number of them is a whole row.
RARE_IN_TEXT = ("\t", "\x01", "::")


def words_of(line: Column) -> Column:
    return F.split(F.btrim(line, F.lit(" \t\r")), r"\s+")


def split_fields(lines: DataFrame, found: Layout, table: SourceTable) -> DataFrame:
    """The layout's columns, and PROBLEM, which is null for a good row."""
    dialect, width, line = found.dialect, len(found.columns), F.col("line")
    flag = flag_for(table.role, "delimiter")
    too_many = f"have a row with more than {width} fields. Quote such values, or check {flag}."
    if dialect.delimiter == WHITESPACE and not dialect.quote:
        rows = lines.select("*", _once(words_of(line)).alias("words"))
        cells = [F.expr(rf"nullif(get(words, {place}), '\\N')") for place in range(width)]
        problems = [(F.size("words") > width, too_many)]
    else:
        rows = _with_row(lines, dialect, width)
        cells = [F.col(f"row._{place}") for place in range(width)]
        is_odd = F.col("row.odd").isNotNull()  # It has another width. Patterns are slow.
        is_short = is_odd & ~line.rlike(dialect.after_fields(width - 1))
        others = re.escape("".join(DELIMITERS).replace(dialect.delimiter, ""))
        is_foreign = is_short & ~line.contains(dialect.delimiter) & line.rlike(rf"[{others}]\S")
        problems = [
            *_quote_problems(dialect, width, is_short, table),
            (is_odd & line.rlike(dialect.has_more_than(width)), too_many),
            (is_foreign, f"have a row that is not split by {dialect.delimiter!r}. Check {flag}."),
        ]
    if found.header and width > 1 and not header_is_like_data(found):
        is_header = cells[0].isin(found.header[:50]) & cells[1].isin(found.header[:50])
        is_first_header = (cells[0] == found.header[0]) & (cells[1] == found.header[1])
        rows = rows.where(~F.coalesce(is_first_header, F.lit(False)))
        problems.append((is_header, "have files with columns in another order."))
    problem = F.coalesce(*(F.when(applies, text) for applies, text in problems))
    rows = rows.select("*", _once(problem).alias(PROBLEM))
    has_value = F.coalesce(*cells).isNotNull() if width <= 50 else F.concat_ws("", *cells) != ""
    rows = rows.where(has_value | line.contains(_NULL) | F.col(PROBLEM).isNotNull())
    return rows.select(*cells, _message(table)).toDF(*found.columns, PROBLEM)


def header_is_like_data(found: Layout) -> bool:
    """Whether nodes have the names of the columns, so that a row may equal the header."""
    names = set((found.header or [])[:2]) - {""}
    are_letters = all(
        len(cell) == 1 and cell.isalpha()
        for row in [list(names), *found.sample[:1]]
        for cell in row[:2]
    )
    return are_letters or any(len(names & set(row[:2])) == 1 for row in found.sample)


def _once(column: Column) -> Column:
    """Spark would copy a deterministic expression into every filter that uses it."""
    return F.when(F.spark_partition_id() >= 0, column)


def _with_row(lines: DataFrame, dialect: Dialect, width: int) -> DataFrame:
    """Adds `escape` and `row`. Most lines of a narrow table only need cutting at the delimiter,
    which takes half as long as parsing."""
    line = F.col("line")
    escape, row = _escape_of(line, dialect), _parsed(line, dialect, width)
    if width <= _NARROW:
        quote, pieces, is_simple = dialect.quote or '"', F.col("pieces"), F.col("is_simple")
        has_quote = line.contains(quote)
        bare = F.when(has_quote, F.replace(line, F.lit(quote))).otherwise(line)
        between = dialect.delimiter if dialect.delimiter in ",;\t" else re.escape(dialect.delimiter)
        lines = lines.select("*", _once(F.split(bare, between)).alias("pieces"))
        joined = F.array_join(pieces, quote + dialect.delimiter + quote)
        is_all_quoted = F.lit(bool(dialect.quote)) & (
            line == F.concat(F.lit(quote), joined, F.lit(quote))
        )
        simple = (F.size(pieces) == width) & ~line.contains("\\") & (~has_quote | is_all_quoted)
        for blank in sorted({" ", "\t"} - {dialect.delimiter}):  # The parser trims these.
            simple &= ~line.contains(blank)
        lines = lines.select("*", _once(simple).alias("is_simple"))
        named = [F.when(pieces[i] != "", pieces[i]).alias(f"_{i}") for i in range(width)]
        escape = F.when(is_simple, 0).otherwise(escape)
        row = F.when(
            is_simple, F.struct(*named, F.lit(None).cast("string").alias("odd"))
        ).otherwise(row)
    return lines.select("*", _once(escape).alias("escape")).select("*", _once(row).alias("row"))


def _escape_of(line: Column, dialect: Dialect) -> Column:
    """The place in `dialect.escapes` of the first under which the line's quotes pair up."""
    if not dialect.quote:
        return F.lit(0)
    place = F.when(~line.contains(dialect.quote), 0)
    for pattern in (dialect.regular, dialect.closed):
        for number, escape in enumerate(dialect.escapes):
            place = place.when(line.rlike(pattern(escape)), number)
    return place.otherwise(_UNCLOSED)


def _parsed(line: Column, dialect: Dialect, width: int) -> Column:
    schema = "".join(f"_{place} string, " for place in range(width)) + "odd string"
    options = {
        "sep": dialect.delimiter.replace("\\", "\\\\"),
        "nullValue": _NULL,
        "emptyValue": _NULL,
        "ignoreLeadingWhiteSpace": "true",
        "ignoreTrailingWhiteSpace": "true",
        "columnNameOfCorruptRecord": "odd",
    }
    parsed = F.from_csv(line, schema, options | {"quote": ""})
    for number, escape in reversed(list(enumerate(dialect.escapes))):
        quoted = F.from_csv(line, schema, options | {"quote": dialect.quote, "escape": escape})
        parsed = F.when(F.col("escape") == number, quoted).otherwise(parsed)
    return parsed


def _quote_problems(
    dialect: Dialect, width: int, is_short: Column, table: SourceTable
) -> list[tuple[Column, str]]:
    if not dialect.quote:
        return []
    line, is_unclosed = F.col("line"), F.col("escape") == _UNCLOSED
    if dialect.delimiter in RARE_IN_TEXT and width > 1:
        is_unclosed &= line.rlike(dialect.has_quoted_field())
    problem = f"have a quote that is not closed, or not in its field. {quote_advice(table)}"
    return [(is_unclosed | (is_short & line.contains(dialect.quote)), problem)]


def quote_advice(table: SourceTable) -> str:
    return (
        f"If quotes are part of the text, give {flag_for(table.role, 'quote')} none. If quoted "
        f"fields hold line breaks, give {flag_for(table.role, 'multiline')}."
    )


def _message(table: SourceTable) -> Column:
    """Null where the row has no problem."""
    start, shown = F.lit(f"{REFUSAL}{table.subject} "), F.substring("line", 1, 200)
    where = F.concat(F.lit(" The line, in "), "file", F.lit(": "), F.translate(shown, "\n", " "))
    return F.when(F.col(PROBLEM).isNotNull(), F.concat(start, PROBLEM, where, F.lit("\n")))
