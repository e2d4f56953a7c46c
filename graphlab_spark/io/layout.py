"""Works out from a text file's first lines how it is laid out, or says which flag must."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from graphlab_spark.errors import InputError
from graphlab_spark.io import names
from graphlab_spark.io.source import Source, flag_for

WHITESPACE = " "
# In a delimited file, "#tag" may be an id. A Markdown fence is no data either.
COMMENT = r"^([#%]([\s#%]|$)|```\w*$)"
SPACED_COMMENT = r"^([#%]|```\w*$)"
_DELIMITERS = ("\t", ",", ";", "|")
_SPELLED = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "whitespace": WHITESPACE}
_TITLE_LINES = 10


@dataclass(frozen=True)
class Layout:
    delimiter: str
    columns: list[str]
    has_header: bool
    skipped: list[list[str]]  # the rows above the data: titles, then any header


def work_out(lines: list[str], source: Source, role: str, kind: str | None, name: str) -> Layout:
    def error(problem: str) -> InputError:
        return InputError(f"The {role} ({source.describe()}) {problem}")

    above, lines = lines[: source.skip_rows], lines[source.skip_rows :]
    lines = [line for line in lines if not re.match(COMMENT, line)]
    given = source.delimiter
    delimiter = _SPELLED.get(given, given) if given else _delimiter(lines, kind, name)
    if delimiter == WHITESPACE:
        lines = [line for line in lines if not re.match(SPACED_COMMENT, line)]
    rows = [row for row in _split(lines, delimiter) if row]
    if not rows:
        raise error("have no rows. Check the path.")
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    named = next(
        (i for i, row in enumerate(rows[:_TITLE_LINES]) if _has_usual_names(row, source, role)),
        None,
    )
    titles = named or 0
    if source.header is False or any(len(row) >= len(rows[titles]) for row in rows[:titles]):
        titles = 0
    first, *rest = rows[titles:]
    if len(first) < width and (named != titles or len(first) == 1):
        raise error(
            f"start with {delimiter.join(first)[:80]!r}, which has {len(first)} field(s) where "
            f"most rows have {width}. If it is a title, give {flag_for(role, 'skip_rows')}; "
            f"otherwise check {flag_for(role, 'delimiter')}."
        )
    has_header = (
        source.header if source.header is not None else named == titles or _is_header(first, rest)
    )
    if has_header is None:
        header = flag_for(role, "header")
        raise error(
            f"start with {delimiter.join(first)[:80]!r}, which may be a header or data. "
            f"Give {header} or {header.replace('--', '--no-')}. If it is a title, give "
            f"{flag_for(role, 'skip_rows')}."
        )
    if has_header:
        columns = [cell or f"Unnamed: {place}" for place, cell in enumerate(first)]
        if repeated := [
            name for name, count in Counter(map(str.casefold, columns)).items() if count > 1
        ]:
            raise error(f"have several columns named {repeated[0]!r}. Rename all but one.")
    else:
        columns = _names_by_place([first, *rest], source, role)
        if "weight" in columns and _are_times([row[2] for row in rows if row[2:]]):
            raise error(
                "have no header, and a third column that may be a time, such as "
                f"{first[-1] if len(first) < 3 else first[2]}. Give --unweighted to ignore it, or "
                "--weight-column 3 if it is the weight."
            )
    skipped = [*_split(above, delimiter), *rows[: titles + has_header]]
    return Layout(delimiter, columns, bool(has_header), skipped)


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    """Into stripped cells, without the empty ones at the end."""
    if delimiter == WHITESPACE:
        return [line.split() for line in lines]
    marked = (line.replace(delimiter, "\x1e") for line in lines) if len(delimiter) > 1 else lines
    reader = csv.reader(
        marked, delimiter=delimiter if len(delimiter) == 1 else "\x1e", skipinitialspace=True
    )
    rows = [[cell.strip() for cell in row] for row in reader]
    return [
        row[: max((place for place, cell in enumerate(row, 1) if cell), default=0)] for row in rows
    ]


def _delimiter(lines: list[str], kind: str | None, name: str) -> str:
    """The one that splits most lines alike. A decimal comma splits the header differently."""
    if kind == "edgelist" and not all("," in line for line in lines):
        return WHITESPACE

    def agreement(delimiter: str) -> tuple[float, bool]:
        widths = [len(row) for row in csv.reader(lines, delimiter=delimiter)]
        width, count = Counter(widths).most_common(1)[0] if widths else (0, 0)
        in_every_line = sum(found > 1 for found in widths) / max(len(widths), 1)
        return in_every_line + count / len(widths) if width > 1 else 0, delimiter != ","

    best = max(_DELIMITERS, key=agreement)
    if agreement(best)[0] > 1:
        return best
    if ".tsv" in name:
        return "\t"
    return "," if kind == "csv" and not _are_spaced_numbers(lines) else WHITESPACE


def _are_spaced_numbers(lines: list[str]) -> bool:
    return any(
        len(cells := line.split()) > 1 and all(map(names.is_number, cells)) for line in lines[-1:]
    )


def _has_usual_names(row: list[str], source: Source, role: str) -> bool:
    given = (
        source.src_column,
        source.dst_column,
        source.id_column,
        source.label_column,
        source.text_column,
    )
    cells = set(map(names.plain, row))
    if cells & {names.plain(name) for name in given if name and not name.isdigit()}:
        return True
    return len(cells & names.USUAL) > 1 if role == "edges" else bool(cells & {*names.IDS, "label"})


def _is_header(first: list[str], rest: list[list[str]]) -> bool | None:
    columns = [
        [row[place] for row in rest if row[place:] and row[place]] for place in range(len(first))
    ]
    numeric = [bool(column) and all(map(names.is_number, column)) for column in columns]
    over_numbers = [
        names.is_number(cell) for cell, is_numeric in zip(first, numeric, strict=True) if is_numeric
    ]
    if over_numbers and not any(over_numbers) and not any(map(names.is_number, first)):
        return True
    if over_numbers and not all(over_numbers):
        return None
    below = {cell for column in columns for cell in column}
    shapes = {re.sub(r"\d+", "0", cell) for cell in below}
    looks_like_data = (
        cell in below or names.is_number(cell) or re.sub(r"\d+", "0", cell) in shapes
        for cell in first
    )
    return False if over_numbers or any(looks_like_data) else None


def _names_by_place(rows: list[list[str]], source: Source, role: str) -> list[str]:
    width = max(map(len, rows))
    columns = [str(place) for place in range(1, width + 1)]
    is_numeric = [
        any(names.is_number(row[place]) for row in rows if row[place:]) for place in range(width)
    ]
    if role == "edges":
        if not (source.src_column or source.dst_column):
            is_weight = (
                width > 2 and is_numeric[2] and not (source.weight_column or source.unweighted)
            )
            columns[: 2 + is_weight] = ["src", "dst", "weight"][: min(2 + is_weight, width)]
    elif not source.id_column:
        columns[0] = "id"
        if width > 2 and all(is_numeric[1:-1]) and not (is_numeric[-1] or source.text_column):
            columns[-1] = "label"
    return columns


def _are_times(cells: list[str]) -> bool:
    """Years, dates written as digits, or seconds and finer since 1970."""
    return all(
        re.fullmatch(
            r"(19|20)\d\d([01]\d([0-3]\d)?)?|\d{9,}([.,]\d*)?|1\.\d+[eE]\+?(09|9|1\d)", cell
        )
        for cell in cells
    )
