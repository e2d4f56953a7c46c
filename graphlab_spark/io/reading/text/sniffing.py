"""Asks DuckDB's sniffer for the delimiter, quote, escape and header of a file's first lines."""

import logging
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from graphlab_spark.io.reading.source import Source, flag_for
from graphlab_spark.io.reading.text.quoting import Dialect

log = logging.getLogger("graphlab_spark")

WHITESPACE = " "
DELIMITERS = ("\t", ";", "|", ",")  # those that the sniffer chooses among
_SPELLED = {
    **dict.fromkeys(("tab", "\\t"), "\t"),
    **dict.fromkeys(("space", "whitespace"), WHITESPACE),
    **dict.fromkeys(("\\x01", "\\001", "\\u0001", "^A"), "\x01"),
}
_SPARK_PART = r"part-\d+-[-0-9a-f]{36}[-.]c\d+"


@dataclass(frozen=True)
class Sniffed:
    """What DuckDB's sniffer found."""

    delimiter: str = ""
    quote: str = ""
    escape: str = ""
    has_header: bool = True  # Also where every column is text, so that nothing can be told.
    types: tuple[str, ...] = ()


def sniff(lines: list[str], **known: str) -> Sniffed:
    import duckdb  # It takes a while to load, and only the driver needs it.

    settings = "".join(f", {name} = ${name}" for name in known)
    query = (
        "select Delimiter, Quote, Escape, HasHeader, Columns from sniff_csv($path, comment = '', "
        f"skip = 0, null_padding = true, nullstr = ['', '\\N']{settings})"
    )
    with tempfile.TemporaryDirectory() as directory, duckdb.connect() as connection:
        path = Path(directory, "head.csv")
        path.write_text("\n".join(lines) + "\n", "utf-8")
        try:
            found = connection.execute(query, {"path": str(path), **known}).fetchall()[0]
        except duckdb.InvalidInputException:  # No dialect fits. Reading will name the bad line.
            return Sniffed()
    delimiter, quote, escape = (mark.replace("(empty)", "") for mark in found[:3])
    return Sniffed(delimiter, quote, escape, found[3], tuple(one["type"] for one in found[4]))


def dialect_of(lines: list[str], source: Source, role: str, kind: str | None, name: str) -> Dialect:
    given = source.delimiter
    delimiter = _SPELLED.get(given, given) if given else _delimiter(lines, role, kind, name)
    if source.quote == "none":
        return Dialect(delimiter)
    starts = rf"(^|{re.escape(delimiter)}) *"
    quoted_lines = {q: sum(bool(re.search(starts + q, line)) for line in lines) for q in "\"'"}
    found = sniff(lines, delim=delimiter) if any(quoted_lines.values()) else Sniffed()
    # A double quote may first occur past the head. A few apostrophes are part of the ids.
    is_single = found.quote == "'" and quoted_lines["'"] > len(lines) / 2
    quote = {"double": '"', "single": "'", None: "'" if is_single else '"'}[source.quote]
    if is_single and not source.quote:
        log.warning(
            "%s: single quotes are taken to enclose fields. If they are text, give %s double.",
            role.capitalize(),
            flag_for(role, "quote"),
        )
    if delimiter == WHITESPACE and not (source.quote or found.quote == quote):
        return Dialect(delimiter)
    if source.escape:
        return Dialect(delimiter, quote, ("\\" if source.escape == "backslash" else quote,))
    by_backslash = found.escape == "\\" or (not found.escape and re.match(_SPARK_PART, name))
    return Dialect(delimiter, quote, ("\\", quote) if by_backslash else (quote, "\\"))


def _delimiter(lines: list[str], role: str, kind: str | None, name: str) -> str:
    """The sniffer chooses among the usual delimiters. It knows neither runs of spaces, nor Hive's
    \\x01, nor the :: of MovieLens."""
    if kind == "edgelist" and not all("," in line for line in lines):
        return WHITESPACE
    # Quoted text is set aside in two ways, since a quoted field may span lines.
    bare = [re.sub(r'"[^"]*"', '""', line) for line in lines]
    rows = re.sub(r'(?m)(^|(?<=[\t;|,]))"([^"]|"")*+"(?=[\t;|,]|$)', "", "\n".join(lines))
    in_most = [
        mark
        for mark in ("\x01", *DELIMITERS)
        if any(_share(mark, some) > 0.5 for some in (bare, rows.split("\n")))
    ]
    if "\x01" in in_most:
        return "\x01"
    is_table = role in ("edges", "labels", "features")
    if is_table and _splits_evenly("::", bare):
        others = [mark for mark in (*in_most, WHITESPACE) if _splits_evenly(mark, bare)]
        if not others:
            return "::"
    if len(in_most) > 1 and not re.search(r"(?<!\d),|,(?!\d)", "\n".join(bare)):
        in_most = [mark for mark in in_most if mark != ","]  # They are decimal commas.
    if len(in_most) > 1:
        in_most = [mark for mark in in_most if _splits_evenly(mark, bare)] or in_most
    if len(in_most) > 1:
        sniffed = "\t" if "\t" in in_most else sniff(lines).delimiter
        chosen = sniffed if sniffed in in_most else in_most[0]
        log.warning(
            "%s: the fields could be separated by %s. %r is used; otherwise give %s.",
            role.capitalize(),
            " or ".join(map(repr, in_most)),
            chosen,
            flag_for(role, "delimiter"),
        )
        return chosen
    if in_most or ".tsv" in name:
        return in_most[0] if in_most else "\t"
    are_spaced_numbers = re.fullmatch(r"\s*[-+.\deE]+(\s+[-+.\deE]+)+\s*", "".join(lines[-1:]))
    return "," if kind == "csv" and not are_spaced_numbers else WHITESPACE


def _share(mark: str, lines: list[str]) -> float:
    return sum(mark in line for line in lines) / max(len(lines), 1)


def _splits_evenly(mark: str, lines: list[str]) -> bool:
    counts = {line.count(mark) for line in lines}
    return len(counts) == 1 and 0 not in counts
