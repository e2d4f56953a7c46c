"""Refuses the empty and cut files that an interrupted copy leaves, and that Spark would accept."""

import logging
import re
from urllib.parse import unquote

from graphlab_spark.errors import examples
from graphlab_spark.io import listing
from graphlab_spark.io.reading.columns import SourceTable

log = logging.getLogger("graphlab_spark")

COMPRESSED = (".gz", ".bz2", ".zst", ".snappy", ".deflate", ".lz4")
_TYPED_BYTES = 1000
_EMPTY_CHECKSUMS = 8  # bytes, in the file that Hadoop writes beside an empty local one


def refuse_empty_files(table: SourceTable, path: str, files: list[str]) -> None:
    """`files` are those that Spark found at `path`."""
    spark = table.raw.sparkSession
    files = [file for file in files if not file.endswith("_$folder$")]
    if len(files) < 2:
        return
    if listing.on_this_machine(spark, files[0]):
        local = {file: listing.on_this_machine(spark, file) for file in files}
        empty = [file for file, at in local.items() if at and not at.stat().st_size]
    else:
        rows = listing.whole_files(spark, path).where("length > 0").select("path").collect()
        filled = {_normalized(row.path) for row in rows}
        empty = [file for file in files if _normalized(file) not in filled]
    if lost := [file for file in empty if not _was_written_empty(table, file)]:
        raise table.error(
            f"have {len(lost):,} empty file(s), such as {examples(map(_name, lost))}. Write them "
            "again, or delete them if they should hold no rows."
        )
    if empty:
        log.warning(
            "%s have the empty file %s, taken to have no rows.", table.subject, _name(empty[0])
        )


def refuse_cut_files(table: SourceTable, files: list[str]) -> None:
    """A text file that was cut short shows it only by the missing end of its last line."""
    plain = [file for file in files if not file.endswith(COMPRESSED)]
    if len(plain) < 2:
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


def _was_written_empty(table: SourceTable, file: str) -> bool:
    """A job that succeeds may leave empty parts: Spark SQL its first, and MapReduce any."""
    spark, (directory, _, name) = table.raw.sparkSession, file.rpartition("/")
    if not table.is_text:
        return bool(re.fullmatch(r"part-00000-[0-9a-f-]{36}-c000\.json", name))
    if not re.fullmatch(r"part-00000-.*\.(csv|txt)|part-([mr]-)?\d+", name):
        return False
    if (sums := listing.on_this_machine(spark, f"{directory}/.{name}.crc")) and sums.exists():
        return sums.stat().st_size == _EMPTY_CHECKSUMS
    return listing.exists(spark, f"{directory}/_SUCCESS")


def _name(file: str) -> str:
    return file.rpartition("/")[2]


def _normalized(file: str) -> str:
    """Spark spells one file with and without escapes, and with one slash or three."""
    return re.sub("/+", "/", unquote(file))
