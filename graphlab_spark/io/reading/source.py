"""An input, and the options that say how to read it."""

import os
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from graphlab_spark.errors import without_credentials
from graphlab_spark.options import Options, flag, option

Format = Literal["parquet", "orc", "json", "csv", "edgelist", "adjlist", "mtx", "delta", "iceberg"]


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """How a file is laid out."""

    format: Format | None = option(None, "The file format. By default, from the file name.")
    delimiter: str | None = option(
        None, "What separates the fields of a text file. By default, from its first lines."
    )
    quote: Literal["double", "single", "none"] | None = option(
        None, "The quotes that may enclose a field of a text file. With none, quotes are text."
    )
    escape: Literal["doubled", "backslash"] | None = option(
        None, "How a quote is written inside a quoted field. By default, either is understood."
    )
    multiline: bool | None = option(
        None, "Whether a quoted field may hold line breaks. By default, from the first lines."
    )
    header: bool | None = option(
        None, "Whether a text file's first row names its columns. Needed only when unclear."
    )
    skip_rows: int = option(0, "Lines to skip at the top of each text file.", at_least=0)
    encoding: str = option("utf-8", "The encoding of a text file, such as windows-1252 or utf-16.")
    decimal: Literal["point", "comma"] = option("point", "The decimal mark in a text file.")
    where: str | None = option(None, "Keep only the rows that pass this Spark SQL condition.")


@dataclass(frozen=True, kw_only=True)
class EdgeColumns(Options):
    """Which columns of an edge table mean what. Usual names are found without these."""

    src_column: str | None = option(None, "The column where an edge starts.")
    dst_column: str | None = option(None, "The column where an edge ends.")
    weight_column: str | None = option(None, "The column of weights.")
    unweighted: bool = option(False, "Ignore any weights.")
    src_type: str | None = option(None, "The type of every source node, such as user.")
    dst_type: str | None = option(None, "The type of every target node, such as item.")
    same_type: bool = option(False, "Both ends are one kind of node, whatever their names.")


@dataclass(frozen=True, kw_only=True)
class NodeColumns(Options):
    """Which columns of a table of nodes, labels or features mean what."""

    id_column: str | None = option(None, "The column of node ids.")
    node_type: str | None = option(None, "The type of every row, for a table with no type column.")
    label_column: str | None = option(None, "The column of labels. It is never a feature.")
    feature_columns: str | None = option(
        None, "The feature columns, separated by commas. By default, all numeric ones."
    )
    text_column: str | None = option(None, "A column of text to make features of.")


@dataclass(frozen=True)
class Source(Reading, EdgeColumns, NodeColumns):
    """A DataFrame, a path, "table:db.name" or an in-memory object, with its own options."""

    data: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.data, os.PathLike):
            object.__setattr__(self, "data", os.fspath(self.data))

    @staticmethod
    def of(given: Any, **defaults: Any) -> "Source":
        """Wrap an input. `defaults` fill the options that it does not set itself."""
        source = given if isinstance(given, Source) else Source(given)
        unset = {f.name for f in fields(Source) if getattr(source, f.name) is f.default}
        return replace(source, **{name: v for name, v in defaults.items() if name in unset})

    def describe(self) -> str:
        if isinstance(self.data, str):
            return without_credentials(self.data)
        return f"a {type(self.data).__name__}"


def flag_for(role: str, name: str) -> str:
    """The flag that sets an option for one input: --format for edges, else --labels-format."""
    prefix = {"edges": "", "corpus": "", "excluded": "exclude_nodes_"}.get(role, f"{role}_")
    return flag(prefix + name)
