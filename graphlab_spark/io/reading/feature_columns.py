"""Finds the features in a table: an array, a sparse vector, numeric columns or text."""

import csv
import re
from itertools import compress
from typing import Any

from pyspark.sql import functions as F
from pyspark.sql import types as T

from graphlab_spark.errors import examples
from graphlab_spark.io.reading import names
from graphlab_spark.io.reading.columns import SourceTable, quoted

_SAMPLE_ROWS = 200
_MOST_UNITS = 2
_FEW_CODES = 10
_NO_VALUE = re.compile(r"(?i)|n/?a|nan|null|none|[-?.]")
_WITH_UNIT = re.compile(r"[-+]?(?:([$€£¥₹]) ?-?[\d.,]*\d|[\d.,]*\d\s?([$€£¥₹%]|°?[A-Za-z/]{1,4}))")


def feature_columns(table: SourceTable) -> SourceTable:
    """Gives the columns `text`, or `values` and perhaps `indices`. Call it after `node_columns`."""
    source = table.source
    if source.text_column:
        table.form = "text"
        table.take("text", table.find((), "text_column"))
        table.columns["text"] = table.columns["text"].cast("string")
        return table
    candidates = _candidates(table)
    by_name = {names.plain(name): name for name in candidates}
    arrays = [
        n for n in candidates if isinstance(table.type_of(n), T.ArrayType | T.UserDefinedType)
    ]
    if {by_name.get("indices"), by_name.get("values")} <= set(arrays):
        table.form = "sparse"
        _take_array(table, "indices", by_name["indices"], "bigint")
        _take_array(table, "values", by_name["values"], "double")
    elif len(arrays) > 1:
        raise table.missing("feature column", "feature_columns")
    elif arrays and isinstance(table.type_of(arrays[0]), T.UserDefinedType):
        table.form, table.used["values"] = "sparse", arrays[0]
        vector = F.unwrap_udt(quoted(arrays[0]))
        table.columns |= {"indices": vector["indices"], "values": vector["values"]}
    elif arrays:
        table.form = "dense"
        _take_array(table, "values", arrays[0], "float")
    else:
        _take_numbers(table, candidates if source.feature_columns else _numeric(table, candidates))
    ignored = [name for name in candidates if name in table.unused and name != "status"]
    if ignored and table.role == "features":
        table.warn_unused(ignored, "Features are one array, or numeric columns, or --text-column.")
    return table


def prior_classes(table: SourceTable) -> list[Any] | None:
    """The classes that a table of priors names, by its columns or in their metadata."""
    if table.form not in ("dense", "columns"):
        raise table.error("must be an array of probabilities, or a column for each class.")
    if table.form == "dense":
        return table.raw.schema[table.used["values"]].metadata.get("classes")
    columns = [name for ours, name in table.used.items() if ours.startswith("feature")]
    return columns if len(columns) > 1 else None


def _candidates(table: SourceTable) -> list[str]:
    if wanted := table.source.feature_columns:
        chosen = [
            table.named(name.strip()) for name in next(csv.reader([wanted], skipinitialspace=True))
        ]
        if taken := [name for name in chosen if name not in table.unused]:
            raise table.error(f"cannot use the id column {taken[0]!r} as a feature.")
        return chosen
    labels = {*names.LABELS, names.plain(table.source.label_column or "")}
    return [
        name
        for name in table.unused
        if names.plain(name) not in labels - {""} and not names.is_row_number(name)
    ]


def _take_array(table: SourceTable, ours: str, theirs: str, element: str) -> None:
    kind = table.type_of(theirs)
    if not isinstance(getattr(kind, "elementType", None), T.NumericType | T.BooleanType):
        raise table.error(f"have {kind.simpleString()} in column {theirs!r}, not numbers.")
    table.used[ours], table.columns[ours] = theirs, quoted(theirs).cast(f"array<{element}>")


def _numeric(table: SourceTable, candidates: list[str]) -> list[str]:
    if not table.is_text:
        return [
            n for n in candidates if isinstance(table.type_of(n), T.NumericType | T.BooleanType)
        ]
    # In a text file, a column counts if any of its first values is a number. The rest must be too.
    rows = table.raw.take(_SAMPLE_ROWS)
    places = {name: place for place, name in enumerate(table.raw.columns)}
    numeric, unseen = set(), []
    for name in candidates:
        cells = [(row[places[name]] or "").strip() for row in rows]
        if any(map(names.is_number, cells)):
            numeric.add(name)
        elif values := [cell for cell in cells if not _NO_VALUE.fullmatch(cell)]:
            _refuse_units(table, name, values)
        elif len(rows) == _SAMPLE_ROWS:
            unseen.append(name)
    if unseen:  # Their first values come later.
        has_number = (F.max(F.trim(quoted(name)).rlike(f"^{names.NUMBER}$")) for name in unseen)
        numeric.update(compress(unseen, table.raw.select(*has_number).collect()[0]))
    return [name for name in candidates if name in numeric]


def _refuse_units(table: SourceTable, name: str, values: list[str]) -> None:
    """Amounts such as $5 or 12 kg were meant as a feature. Codes such as 4G or 12B were not."""
    found = [_WITH_UNIT.fullmatch(value) for value in values]
    units = {match[1] or match[2] for match in found if match}
    are_codes = len(set(values)) <= _FEW_CODES and all(map(str.isalnum, values))
    if all(found) and len(units) <= _MOST_UNITS and not are_codes:
        raise table.error(
            f"have numbers with a unit in column {name!r}, such as {examples(values)}. Write them "
            "as plain numbers, or name the other columns with --feature-columns."
        )


def _take_numbers(table: SourceTable, columns: list[str]) -> None:
    if not columns:
        raise table.error(
            f"have no array, vector or numeric column among {', '.join(table.unused[:12])}. "
            f"Name them with --feature-columns, or give --text-column."
        )
    table.form = "columns"
    table.used |= {f"feature {place}": name for place, name in enumerate(columns, 1)}
    numbers = [table.number(name) for name in columns]
    if any(isinstance(table.type_of(name), T.StringType) for name in columns):
        numbers = [number.cast("string") for number in numbers]
    table.columns["values"] = F.array(*numbers)
