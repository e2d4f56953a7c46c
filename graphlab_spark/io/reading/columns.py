"""Finds which column means what, and gives each input the same few column names."""

import logging
import re
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from graphlab_spark.errors import InputError, abridged, suggestion
from graphlab_spark.io.manifests import in_backticks
from graphlab_spark.io.reading import names
from graphlab_spark.io.reading.source import Source, flag_for
from graphlab_spark.options import flag

log = logging.getLogger("graphlab_spark")

_ID_TYPES = (T.IntegralType, T.StringType, T.DecimalType, T.BinaryType, T.DoubleType, T.FloatType)
_LABEL_TYPES = (T.IntegralType, T.StringType, T.BooleanType, T.DoubleType, T.FloatType)


@dataclass
class SourceTable:
    """A user's table as it was opened (`raw`), and the columns that we take from it (`frame`)."""

    role: str
    source: Source
    raw: DataFrame
    is_text: bool = False  # Its numbers are still text.
    facts: dict[str, object] = field(default_factory=dict)
    nodes: DataFrame | None = None  # that an edge input has besides the ends of its edges
    is_symmetric: bool = False  # Each row stands for both directions.
    columns: dict[str, Column] = field(default_factory=dict)
    used: dict[str, str] = field(default_factory=dict)  # our name: the user's
    form: str = ""  # for features: "dense", "columns", "sparse" or "text"

    @property
    def frame(self) -> DataFrame:
        return self.raw.select(*(column.alias(name) for name, column in self.columns.items()))

    @property
    def unused(self) -> list[str]:
        used = set(self.used.values())
        return [name for name in self.raw.columns if name not in used]

    @property
    def subject(self) -> str:
        """How a message starts."""
        noun = {"previous": "previous results", "corpus": "walks", "excluded": "nodes to exclude"}
        return f"The {noun.get(self.role, self.role)} ({self.source.describe()})"

    def type_of(self, name: str) -> T.DataType:
        return self.raw.schema[name].dataType

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.subject} {problem}")

    def warn_unused(self, columns: list[str], advice: str) -> None:
        shown = abridged(list(map(repr, columns)))
        log.warning("%s have column(s) that are not used: %s. %s", self.subject, shown, advice)

    def warn_of_alternatives(self, ours: str, usual: tuple[str, ...], option: str) -> None:
        """Say so if a column was chosen over another with as good a name."""
        alternatives = [name for name in self.unused if names.plain(name) in usual]
        if alternatives and not getattr(self.source, option):
            self.warn_unused(
                alternatives, f"{self.used[ours]!r} is used. {flag(option)} chooses another."
            )

    def find(self, usual: tuple[str, ...], option: str = "") -> str | None:
        """The column that `option` names, or else the first unused one with a usual name."""
        if wanted := getattr(self.source, option, None):
            return self.named(wanted)
        unused = {names.plain(name) for name in self.unused}
        return next((self.named(name) for name in usual if name in unused), None)

    def named(self, wanted: str) -> str:
        """The column with this name, in any letter case, or at this place, counted from 1."""
        columns = self.raw.columns
        alike = [name for name in columns if name.casefold() == wanted.casefold()]
        alike = alike or [name for name in columns if names.plain(name) == names.plain(wanted)]
        if len(alike) > 1:
            raise self.error(f"have several columns named like {wanted!r}. Rename all but one.")
        if not alike and not (wanted.isdigit() and 0 < int(wanted) <= len(columns)):
            raise self.error(f"have no column {wanted!r}. {suggestion(wanted, columns[:30])}")
        return alike[0] if alike else columns[int(wanted) - 1]

    def take(self, ours: str, theirs: str | None) -> None:
        if theirs is not None:
            self.used[ours], self.columns[ours] = theirs, quoted(theirs)

    def take_id(self, ours: str, theirs: str) -> None:
        kind = self.type_of(theirs)
        if not isinstance(kind, _ID_TYPES) or (isinstance(kind, T.DecimalType) and kind.scale):
            raise self.error(
                f"have ids of type {kind.simpleString()} in column {theirs!r}. Ids must be "
                "whole numbers, text or bytes. Cast the column."
            )
        self.take(ours, theirs)

    def take_type(self, ours: str, constant: str | None, usual: tuple[str, ...]) -> None:
        if constant:
            self.columns[ours] = F.lit(constant)
        elif theirs := self.find(usual):
            self.used[ours], self.columns[ours] = theirs, quoted(theirs).cast("string")

    def number(self, name: str) -> Column:
        """A numeric column as double. Text stays text, so that an error can quote it."""
        kind, column = self.type_of(name), quoted(name)
        if isinstance(kind, T.StringType):
            return F.translate(column, ",.", ".,") if self.source.decimal == "comma" else column
        if not isinstance(kind, T.NumericType | T.BooleanType | T.NullType):
            raise self.error(f"have {kind.simpleString()} in column {name!r}, not numbers.")
        return column.cast("double")

    def missing(self, what: str, *options: str) -> InputError:
        flags = " and ".join(flag_for(self.role, name) for name in options)
        shown = abridged(self.raw.columns, 12)
        return self.error(f"have no obvious {what} among their columns ({shown}). Give {flags}.")


def quoted(name: str) -> Column:
    return F.col(in_backticks(name))


def edge_columns(table: SourceTable) -> SourceTable:
    source = table.source
    table.take_type("src_type", source.src_type, names.SOURCE_TYPES)
    table.take_type("dst_type", source.dst_type, names.TARGET_TYPES)
    if ("src_type" in table.columns) != ("dst_type" in table.columns):
        raise table.error("have a type for one end only. Give both --src-type and --dst-type.")
    if weight := table.find(names.WEIGHTS, "weight_column"):
        table.used["weight"] = weight
    src, dst = table.find(names.SOURCES, "src_column"), table.find(names.TARGETS, "dst_column")
    if not (src and dst):
        src, dst = _guessed_ends(table, src, dst)
    if src == dst:
        raise table.error(f"use the column {src!r} for both ends of an edge.")
    table.take_id("src", src)
    table.take_id("dst", dst)
    if weight and not source.unweighted:
        table.columns["weight"] = table.number(weight)
    else:
        table.used.pop("weight", None)
    table.warn_of_alternatives("src", names.SOURCES, "src_column")
    table.warn_of_alternatives("dst", names.TARGETS, "dst_column")
    amounts = [name for name in table.unused if names.is_amount(name)]
    if amounts and not (weight or source.unweighted):
        table.warn_unused(
            amounts,
            "Every edge counts as 1. Give --weight-column, or --unweighted if that is meant.",
        )
    return table


def _guessed_ends(table: SourceTable, src: str | None, dst: str | None) -> tuple[str, str]:
    """The only two columns that are left, or the only two that are named like ids."""
    known = src or dst
    id_like = [name for name in table.unused if re.search(r"id\d?$", names.plain(name))]
    pair = next((pair for pair in (table.unused, id_like) if len(pair) == 2), [])
    guessed = [name for name in pair if name != known]
    is_plausible = len(guessed) == (1 if known else 2) and not any(
        map(names.describes_an_edge, guessed)
    )
    if is_plausible and known and guessed[0] not in id_like:
        # In `target,weight,x` the source is more likely missing than last.
        first, second = map(table.raw.columns.index, pair)
        was_named = table.source.src_column or table.source.dst_column
        is_plausible = second == first + 1 or bool(was_named)
    if not is_plausible:
        raise table.missing("two ends", "src_column", "dst_column")
    return (pair[1], pair[0]) if src == pair[1] or dst == pair[0] else (pair[0], pair[1])


def id_text(frame: DataFrame, name: str, type_name: str | None = None) -> Column:
    """An id as text, after any type: 7.0 is "7", and bytes are in hexadecimal."""
    kind, column = frame.schema[name].dataType, F.col(name)
    if isinstance(kind, T.BinaryType):
        column = F.lower(F.hex(column))
    elif isinstance(kind, T.DoubleType | T.FloatType):
        column = column.cast("bigint")
    text = column.cast("string")
    return F.concat(F.col(type_name), F.lit(":"), text) if type_name else text


def mirrored(frame: DataFrame) -> DataFrame:
    swap = {"src": "dst", "dst": "src", "src_type": "dst_type", "dst_type": "src_type"}
    return frame.union(frame.select(*(swap.get(name, name) for name in frame.columns)))


def node_columns(table: SourceTable, typed: bool) -> SourceTable:
    if typed:
        table.take_type("type", table.source.node_type, names.TYPES)
        if "type" not in table.columns:
            raise table.error(
                "have no 'type' column, but the graph's nodes have types. Add the column, or "
                f"give {flag_for(table.role, 'node_type')}."
            )
    found = table.find(names.IDS, "id_column")
    if found is None:
        id_like = [name for name in table.unused if names.plain(name).endswith("id")]
        others = [name for name in table.unused if names.plain(name) not in names.LABELS]
        single = next((one for one in (id_like, others) if len(one) == 1), None)
        if single is None:
            raise table.missing("ids", "id_column")
        found = single[0]
    table.take_id("id", found)
    return table


def label_columns(table: SourceTable) -> SourceTable:
    found = table.find(names.LABELS, "label_column")
    if found is None and len(table.unused) != 1:
        raise table.missing("labels", "label_column")
    found = found or table.unused[0]
    table.take("label", found)
    table.warn_of_alternatives("label", names.LABELS, "label_column")
    kind = table.type_of(found)
    if isinstance(kind, T.ArrayType):
        kind, table.columns["label"] = kind.elementType, F.explode_outer(quoted(found))
    if not isinstance(kind, (*_LABEL_TYPES, T.NullType)):
        raise table.error(
            f"have {kind.simpleString()} in column {found!r}. A label is an integer, text or "
            "a boolean: cast the column."
        )
    return table


def walk_columns(table: SourceTable) -> SourceTable:
    arrays = [name for name in table.raw.columns if isinstance(table.type_of(name), T.ArrayType)]
    found = table.find(("walk",), "id_column") or (arrays[0] if len(arrays) == 1 else None)
    kind = found and table.type_of(found)
    if not isinstance(kind, T.ArrayType) or not isinstance(kind.elementType, _ID_TYPES):
        raise table.error(
            "must have a column `walk` with arrays of ids, or be text with a walk on each line."
        )
    table.take("walk", found)
    table.take("types", table.find(("types",)))
    return table
