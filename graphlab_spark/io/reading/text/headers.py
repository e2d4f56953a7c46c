"""Gives the columns of a text file plain names: from its header, or else from their places."""

import re
from collections import Counter
from dataclasses import replace

from graphlab_spark.io.reading import names
from graphlab_spark.io.reading.columns import SourceTable

# Neo4j's import files have headers such as `:START_ID(Person)`, `name:ID` and `weight:float`.
_NEO4J_ID = re.compile(r"[^:]*:(START_ID|END_ID|ID)(?:\((.*?)\))?(?:\{.*\})?", re.IGNORECASE)
_NEO4J_TYPE = r":(int|long|float|double|boolean|byte|short|char|string|date|datetime)$"


def has_usual_names(row: list[str], table: SourceTable) -> bool:
    source = table.source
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
    if table.role != "edges":
        return bool(cells & {*names.IDS, "label"}) or "ID" in _neo4j_ids(row)
    is_ldbc = sum(cell.endswith(".id") and cell[0].isupper() for cell in row) == 2
    return len(cells & names.USUAL) > 1 or "START_ID" in _neo4j_ids(row) or is_ldbc


def from_header(header: list[str], table: SourceTable) -> list[str]:
    """Node types that the header declares become options of the table."""
    source = table.source
    columns = [cell or f"Unnamed: {place}" for place, cell in enumerate(header)]
    ends_are_named = source.src_column or source.dst_column
    if _neo4j_ids(columns) and not (ends_are_named or source.id_column):
        columns = _from_neo4j(columns, table)
    counts = Counter(map(str.casefold, columns))
    places = [place for place, name in enumerate(columns) if counts[name.casefold()] > 1]
    if not places:
        return columns
    name = columns[places[0]]
    has_ends = set(map(names.plain, columns)) & {*names.SOURCES, *names.TARGETS}
    are_ids = places == [0, 1] or names.plain(name).endswith("id")
    if table.role != "edges" or len(places) > 2 or has_ends or not are_ids:
        raise table.error(f"have several columns named {name!r}. Rename all but one.")
    columns[places[0]], columns[places[1]] = "src", "dst"
    return columns


def from_places(rows: list[list[str]], table: SourceTable) -> list[str]:
    source, width = table.source, max(map(len, rows))
    columns = [str(place) for place in range(1, width + 1)]
    is_numeric = [
        any(names.is_number(row[place]) for row in rows if row[place:]) for place in range(width)
    ]
    if table.role == "edges":
        if not (source.src_column or source.dst_column):
            is_weight = (
                width > 2 and is_numeric[2] and not (source.weight_column or source.unweighted)
            )
            columns[: 2 + is_weight] = ["src", "dst", "weight"][: min(2 + is_weight, width)]
    elif not source.id_column:
        columns[0] = "id"
        if width > 2 and all(is_numeric[1:-1]) and not (is_numeric[-1] or source.text_column):
            columns[-1] = "label"
    if "weight" in columns and all(map(_is_time, thirds := [row[2] for row in rows if row[2:]])):
        raise table.error(
            f"have no header, and a third column that may be a time, such as {thirds[0]}. Give "
            "--unweighted to ignore it, or --weight-column 3 if it is the weight."
        )
    return columns


def _neo4j_ids(header: list[str]) -> dict[str, tuple[int, str | None]]:
    """For each kind of id column, its place and its node type."""
    found = enumerate(map(_NEO4J_ID.fullmatch, header))
    return {match[1].upper(): (place, match[2]) for place, match in found if match}


def _from_neo4j(header: list[str], table: SourceTable) -> list[str]:
    source, ids = table.source, _neo4j_ids(header)
    given = {source.weight_column, source.label_column, source.text_column}
    given |= set((source.feature_columns or "").split(","))
    columns = [name if name in given else re.sub(_NEO4J_TYPE, "", name) for name in header]
    if {"START_ID", "END_ID"} <= ids.keys():
        (start, src_type), (end, dst_type) = ids["START_ID"], ids["END_ID"]
        columns[start], columns[end] = "src", "dst"
        if src_type != dst_type and not source.same_type:
            table.source = replace(
                source, src_type=source.src_type or src_type, dst_type=source.dst_type or dst_type
            )
    elif "ID" in ids and table.role != "edges":
        place, node_type = ids["ID"]
        columns[place] = "id"
        table.source = replace(source, node_type=source.node_type or node_type)
    return columns


def _is_time(cell: str) -> bool:
    """A year, a date written as digits, or seconds and finer since 1970."""
    pattern = r"(19|20)\d\d([01]\d([0-3]\d)?)?|\d{9,}([.,]\d*)?|1\.\d+[eE]\+?(09|9|1\d)"
    return bool(re.fullmatch(pattern, cell))
