"""Checks that the files of one text input are whole, and are laid out alike."""

import io
import logging
import re
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyspark.errors import AnalysisException

from graphlab_spark.errors import examples
from graphlab_spark.files import is_connect, literal, local_path
from graphlab_spark.io.reading import listing
from graphlab_spark.io.reading.columns import SourceTable
from graphlab_spark.io.reading.source import flag_for
from graphlab_spark.io.reading.text import headers, layout
from graphlab_spark.io.reading.text.lines import is_wide, read_lines
from graphlab_spark.io.reading.text.sniffing import DELIMITERS

log = logging.getLogger("graphlab_spark")

_HEAD_LINES = 30
_TYPED_BYTES = 1000
_EMPTY_CHECKSUMS = 8  # bytes, in the file that Hadoop writes beside an empty local one
_REMOTE_FILES = 8  # Each costs a Spark job.
_ONLY_HADOOP_OPENS = (".snappy", ".deflate", ".lz4")
_COMPRESSED = (".gz", ".bz2", ".zst", *_ONLY_HADOOP_OPENS)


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


def refuse_empty_files(table: SourceTable, path: str, files: list[str]) -> None:
    """Spark passes over a file of no bytes, which a failed copy often leaves."""
    if len(files) < 2:
        return
    paths = {file: _mounted(table, file) for file in files}
    if all(paths.values()):
        empty = [file for file, path in paths.items() if path and not path.stat().st_size]
    else:
        listed = table.raw.sparkSession.read.format("binaryFile").load(path).where("length > 0")
        filled = {_key(row.path) for row in listed.select("path").collect()}
        empty = [file for file in files if _key(file) not in filled]
    if lost := [file for file in empty if not _was_written_empty(table, file)]:
        raise table.error(
            f"have {len(lost):,} empty file(s), such as {examples(map(_name, lost))}. Write them "
            "again, or delete them if they should hold no rows."
        )
    if empty:
        log.warning("%s have empty parts, such as %s.", table.subject, examples(map(_name, empty)))


def _was_written_empty(table: SourceTable, file: str) -> bool:
    """A job that succeeds may leave empty parts: Spark SQL its first, and MapReduce any."""
    if not re.fullmatch(r"part-00000-.*\.(csv|txt)|part-([mr]-)?\d+", _name(file)):
        return False
    if (path := _mounted(table, file)) and (sums := path.with_name(f".{path.name}.crc")).exists():
        return sums.stat().st_size == _EMPTY_CHECKSUMS
    directory = unquote(file).rpartition("/")[0]
    try:
        return bool(table.raw.sparkSession.read.text(literal(f"{directory}/_SUCCESS")).columns)
    except AnalysisException:
        return False


def _name(file: str) -> str:
    return unquote(file).rpartition("/")[2]


def _key(file: str) -> str:
    """Spark spells one file with and without escapes, and with one slash or three."""
    return re.sub("/+", "/", unquote(unquote(file)))


def refuse_cut_files(table: SourceTable, files: list[str], codec: str) -> None:
    """A text file that was cut short shows it only by the missing end of its last line."""
    plain = [unquote(file) for file in files if not file.endswith(_COMPRESSED)]
    if len(plain) < 2 or is_wide(codec):
        return
    tails = listing.tails(table.raw.sparkSession, plain, _TYPED_BYTES + 1)
    cut = sorted(file for file, tail in tails.items() if tail and tail[-1] not in b"\r\n")
    if not cut or len(cut) == sum(map(bool, tails.values())):
        return
    # A person who types a small file may leave its last line so. A program does not.
    by_program = [
        file
        for file in cut
        if re.match(r"part|\d+_\d+", _name(file)) or len(tails[file]) > _TYPED_BYTES
    ]
    name = _name((by_program or cut)[0])
    problem = f"have a file, {name}, that ends in the middle of a line, unlike the others."
    if by_program:
        raise table.error(f"{problem} Write it again, or end its last line if it is whole.")
    log.warning("%s %s It may be cut short.", table.subject, problem)


def lines_above_data(
    table: SourceTable, files: list[str], found: layout.Layout, codec: str
) -> set[str]:
    """The titles and headers of all files. A file that is laid out differently is refused."""
    above, skip_rows = set(found.above), table.source.skip_rows
    sampled = set(files[:: -(-len(files) // _REMOTE_FILES)])
    for file in files:
        if file in sampled or _mounted(table, file):
            head = _head(table, file, codec, skip_rows + _HEAD_LINES)
            above.update(
                head[: skip_rows + _data_start(table, _name(file), head[skip_rows:], found)]
            )
    return above


def _data_start(table: SourceTable, name: str, head: list[str], found: layout.Layout) -> int:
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
    line = head[min(rows)]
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
    path = None if file.endswith(_ONLY_HADOOP_OPENS) else local_path(unquote(file))
    return path if path and (not is_connect(table.raw.sparkSession) or path.is_file()) else None


def _head(table: SourceTable, file: str, codec: str, count: int) -> list[str]:
    path = _mounted(table, file)
    if not path:
        lines = read_lines(table.raw.sparkSession, literal(unquote(file)), codec)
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
