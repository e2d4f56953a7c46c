"""Finds the titles, the header and the data in the first lines of a text file."""

import csv
import logging
import re
from collections import Counter
from dataclasses import dataclass

from graphlab_spark.io.reading import names
from graphlab_spark.io.reading.columns import SourceTable
from graphlab_spark.io.reading.source import flag_for
from graphlab_spark.io.reading.text import headers
from graphlab_spark.io.reading.text.quoting import Dialect
from graphlab_spark.io.reading.text.sniffing import WHITESPACE, dialect_of, sniff

log = logging.getLogger("graphlab_spark")

# In a delimited file, "#tag" may be an id. A Markdown fence is no data either.
COMMENT = r"^\s*([#%]([\s#%]|$)|```\w*\s*$)"
SPACED_COMMENT = r"^\s*([#%]|```\w*\s*$)"
_TITLE_LINES = 10


@dataclass(frozen=True)
class Layout:
    """How the lines of a text file make a table."""

    dialect: Dialect
    columns: list[str]
    header: list[str] | None
    above: list[str]  # the lines above the data: comments, titles and any header
    sample: list[list[str]]  # the first rows of data
    spans_lines: bool  # A quoted field may hold a line break.


def find_layout(head: list[str], table: SourceTable, kind: str | None, name: str) -> Layout:
    source, role = table.source, table.role
    skipped, lines = head[: source.skip_rows], head[source.skip_rows :]
    uncommented = [line for line in lines if not re.match(COMMENT, line)]
    dialect = dialect_of(uncommented, source, role, kind, name)
    spans_lines = source.multiline
    if spans_lines is None:
        spans_lines = bool(source.text_column) or any(map(dialect.is_open, uncommented))
    spans_lines = spans_lines and bool(dialect.quote)
    if spans_lines:
        lines = ["\n".join(row) for row in dialect.rows(lines)]
    placed = data_rows(lines, dialect)
    if not placed:
        raise table.error("have no rows. Check the path.")
    places, rows = list(placed), list(placed.values())
    titles, has_header = _find_header(rows, dialect, table)
    header, sample = rows[titles] if has_header else None, rows[titles + has_header :]
    columns = headers.from_header(header, table) if header else headers.from_places(sample, table)
    if titles:
        _warn(
            table, f"{titles} line(s) above the header are skipped, from {lines[places[0]][:80]!r}"
        )
    if "weight" in columns and not has_header:
        _warn(table, "there is no header, so the third column is taken for the weight")
    tags = [line for line in lines if re.match(r"[#%]\w", line) and is_comment(line, dialect)]
    if tags:
        _warn(table, f"lines such as {tags[0][:80]!r} are skipped as comments")
    above = skipped + lines[: places[titles] + has_header]
    return Layout(dialect, columns, header, above, sample, spans_lines)


def comment_pattern(dialect: Dialect) -> str:
    return SPACED_COMMENT if dialect.delimiter == WHITESPACE else COMMENT


def is_comment(line: str, dialect: Dialect) -> bool:
    return bool(re.match(comment_pattern(dialect), line))


def data_rows(lines: list[str], dialect: Dialect) -> dict[int, list[str]]:
    """The cells of each line that is neither a comment nor empty, by its place."""
    rows = {
        i: _cells(line, dialect) for i, line in enumerate(lines) if not is_comment(line, dialect)
    }
    return {place: row for place, row in rows.items() if row}


def _cells(line: str, dialect: Dialect) -> list[str]:
    """Stripped, and without the empty ones at the end."""
    escapes = [
        e for e in dialect.escapes if dialect.quote in line and re.match(dialect.closed(e), line)
    ]
    if escapes:
        csv.field_size_limit(max(csv.field_size_limit(), len(line)))
        reader = csv.reader(
            [line.replace(dialect.delimiter, "\x1e")],
            delimiter="\x1e",
            quotechar=dialect.quote,
            escapechar=None if escapes[0] == dialect.quote else escapes[0],
            skipinitialspace=True,
        )
        cells = [cell.replace("\x1e", dialect.delimiter) for cell in next(reader)]
    else:
        cells = line.split(None if dialect.delimiter == WHITESPACE else dialect.delimiter)
    cells = [cell.strip() for cell in cells]
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell), default=0)]


def _find_header(rows: list[list[str]], dialect: Dialect, table: SourceTable) -> tuple[int, bool]:
    """The number of title rows, and whether a header follows them."""
    source, role = table.source, table.role
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    usual = (i for i, row in enumerate(rows[:_TITLE_LINES]) if headers.has_usual_names(row, table))
    named = next(usual, None)
    titles = named or 0
    if source.header is False or any(len(row) >= len(rows[titles]) for row in rows[:titles]):
        titles = 0
    first, *rest = rows[titles:]
    shown, flag = repr(dialect.delimiter.join(first)[:80]), flag_for(role, "header")
    flags = f"{flag} or {flag.replace('--', '--no-')}"
    if len(first) < width and (named != titles or len(first) == 1):
        raise table.error(
            f"start with {shown}, which has {len(first)} field(s) where most rows have {width}. "
            f"If it is a title, give {flag_for(role, 'skip_rows')}; otherwise check "
            f"{flag_for(role, 'delimiter')}."
        )
    if source.header is not None or named == titles:
        return titles, source.header is not False
    if all(map(names.is_number, first)):
        return titles, False
    has_header = is_header(first, rest)
    if has_header is None:
        raise table.error(
            f"start with {shown}, which may be a header or data. Give {flags}. If it is a title, "
            f"give {flag_for(role, 'skip_rows')}."
        )
    _warn(table, f"{shown} is taken for {'a header' if has_header else 'data'}; {flags} decides")
    return titles, has_header


def is_header(first: list[str], rest: list[list[str]]) -> bool | None:
    """Whether the first row is a header, or None if that cannot be told.

    The sniffer tells by the types of the columns. Where all are text, the row is data if it looks
    like the ids below it, since a node is usually in many rows.
    """
    width = min(len(first), 50)
    # Leading zeros and decimal commas would make the sniffer take numbers for text.
    rows = [
        ["1" if names.is_number(cell) else cell for cell in row[:width]] for row in [first, *rest]
    ]
    lines = ["\t".join(" ".join(cell.split())[:50] for cell in row) for row in rows]
    found = sniff(lines, delim="\t", quote="", escape="")
    below = {cell for row in rest for cell in row}
    if rest and set(found.types) - {"VARCHAR"}:
        if not found.has_header:
            return False
        return (
            None if any(cell in below - {""} or names.is_number(cell) for cell in first) else True
        )
    shapes = {re.sub(r"\d+", "0", cell) for cell in below}
    is_like_data = (names.is_number(cell) or re.sub(r"\d+", "0", cell) in shapes for cell in first)
    return False if any(is_like_data) else None


def _warn(table: SourceTable, guess: str) -> None:
    log.warning("%s (%s): %s.", table.role.capitalize(), table.source.describe(), guess)
