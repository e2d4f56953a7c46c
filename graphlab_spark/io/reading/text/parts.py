"""Reads the first lines of the files of a text input, and checks that they are laid out alike."""

import io
import re
from itertools import islice
from pathlib import Path

import pyarrow as pa

from graphlab_spark.files import is_connect, literal, local_path
from graphlab_spark.io.reading.columns import SourceTable
from graphlab_spark.io.reading.source import flag_for
from graphlab_spark.io.reading.text import headers, layout
from graphlab_spark.io.reading.text.lines import read_lines
from graphlab_spark.io.reading.text.sniffing import DELIMITERS

_HEAD_LINES = 30
_REMOTE_FILES = 8  # Each costs a Spark job.
_ONLY_HADOOP_OPENS = (".snappy", ".deflate", ".lz4")


def first_lines(table: SourceTable, files: list[str], codec: str, count: int) -> list[str]:
    """Of one file, and if possible of one that has enough lines to judge by."""
    if len(files) < 2:
        return [row.line for row in table.raw.take(count)]
    head: list[str] = []
    for file in files[:_REMOTE_FILES]:
        head = max(head, _head(table, file, codec, count), key=len)
        first, *rest = head[table.source.skip_rows :] or [""]
        if rest[_HEAD_LINES:] or (rest and headers.has_usual_names(re.split(r"\W", first), table)):
            break
    return head or [row.line for row in table.raw.take(count)]


def lines_above_data(
    table: SourceTable, files: list[str], found: layout.Layout, codec: str
) -> set[str]:
    """The titles and headers of all files. A file that is laid out differently is refused."""
    above, skip_rows = set(found.above), table.source.skip_rows
    sampled = set(files[:: -(-len(files) // _REMOTE_FILES)])
    for file in files:
        if file in sampled or _mounted(table, file):
            head = _head(table, file, codec, skip_rows + _HEAD_LINES)
            above.update(head[: skip_rows + _data_start(table, file, head[skip_rows:], found)])
    return above


def _data_start(table: SourceTable, file: str, head: list[str], found: layout.Layout) -> int:
    rows = layout.data_rows(head, found.dialect)
    if not rows:
        return 0
    header = [cell.casefold() for cell in found.header or []]
    first, *rest = rows.values()
    for place, row in rows.items():
        if [cell.casefold() for cell in row] == header:
            return place + 1
        if len(row) >= len(found.columns):  # Only shorter rows can be titles.
            break
    line, name = head[min(rows)], file.rpartition("/")[2]
    if len(first) == 1 < len(found.columns) and any(mark in line for mark in DELIMITERS):
        difference = f"another delimiter than {found.dialect.delimiter!r}"
    elif header and sorted(cell.casefold() for cell in first) == sorted(header):
        difference = "columns in another order"
    elif _is_another_header(table, first, rest, found):
        difference = "another header" if header else "a header, unlike the first"
    else:
        return 0
    raise table.error(
        f"have files with {difference}: {name} starts with {line[:80]!r}. Write all the files "
        "alike, or give each kind as a table of its own."
    )


def _is_another_header(
    table: SourceTable, first: list[str], rest: list[list[str]], found: layout.Layout
) -> bool:
    if table.source.header is False or first in found.sample:
        return False
    if headers.has_usual_names(first, table):
        return True
    if any(re.fullmatch(r"[-+.,\d]+", cell) for cell in first):
        return False
    guess = layout.is_header(first, rest + found.sample)
    return bool(guess) or (guess is None and found.header is not None)


def _mounted(table: SourceTable, file: str) -> Path | None:
    """The file, if this machine opens it as Spark does."""
    path = None if file.endswith(_ONLY_HADOOP_OPENS) else local_path(file)
    return path if path and (not is_connect(table.raw.sparkSession) or path.is_file()) else None


def _head(table: SourceTable, file: str, codec: str, count: int) -> list[str]:
    path = _mounted(table, file)
    if not path:
        lines = read_lines(table.raw.sparkSession, literal(file), codec)
        return [row.line for row in lines.take(count)]
    try:
        with io.TextIOWrapper(pa.input_stream(str(path)), codec, "replace") as text:
            stripped = (line.removeprefix("\ufeff").rstrip("\n") for line in text)
            return list(islice(filter(str.strip, stripped), count))
    except (OSError, UnicodeError) as error:
        raise table.error(
            f"have a file that cannot be read, {path.name}: {error}. Write it again, or check "
            f"{flag_for(table.role, 'encoding')}."
        ) from None
