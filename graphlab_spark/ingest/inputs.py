"""Pairs each input table with the encoder that checks it, and reads it once."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type

from graphlab_spark.engine.spark import session
from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.engine.spark.inputs import SavedChunks, save_chunks
from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.errors import InputError, abridged, without_credentials
from graphlab_spark.graph.ids import IdScheme, is_number
from graphlab_spark.graph.store import require_count
from graphlab_spark.ingest.encoders import Encoder, LabelEncoder
from graphlab_spark.ingest.statistics import InputStats
from graphlab_spark.io.reading.columns import SourceTable
from graphlab_spark.io.reading.scan import Scan
from graphlab_spark.io.reading.source import flag_for

log = logging.getLogger("graphlab_spark")


@dataclass
class Input:
    """An input table with its encoder and, once it has been read, its chunks."""

    frame: DataFrame
    encoder: Encoder
    subject: str  # how a message starts, such as "The labels (a.csv)"
    facts: dict[str, Any]
    path: str | None = None
    scan: Scan | None = None
    chunks: SavedChunks | None = None
    # For a table of a saved graph: what its rows are, and how many the manifest counts.
    saved_count: tuple[str, int] | None = None

    @staticmethod
    def of(table: SourceTable, encoder: Encoder) -> "Input":
        described = table.source.describe()
        used = [ours if ours == name else f"{name} as {ours}" for ours, name in table.used.items()]
        unused = f"; not used: {abridged(table.unused)}" if table.unused else ""
        log.info("%s: %s, with %s%s", table.role.capitalize(), described, abridged(used), unused)
        facts = {"source": described, "columns": table.used, **table.facts}
        if table.source.where:
            facts["where"] = without_credentials(table.source.where)
        path = table.source.data if isinstance(table.source.data, str) else None
        if table.is_text:
            encoder = replace(encoder, encoding_flag=flag_for(table.role, "encoding"))
        if isinstance(encoder, LabelEncoder) and table.source.label_column:
            encoder = replace(encoder, is_named=True)
        return Input(table.frame, encoder, table.subject, facts, path, Scan.of(table))

    def reading(self) -> tuple[DataFrame, Callable[..., Any]]:
        """A frame, and what to do with each of its partitions."""
        scan, encoder = self.scan, self.encoder
        if scan is None:
            return self.frame, encoder
        parts = self.frame.sparkSession.range(scan.parts, numPartitions=scan.parts)
        return parts, lambda numbers: encoder(scan.batches(numbers))

    def directories(self) -> set[str]:
        """Where the table's files are."""
        if self.path:
            return {self.path}
        return {file.rpartition("/")[0] for file in self.frame.inputFiles()}

    @property
    def stats(self) -> InputStats:
        assert self.chunks is not None
        return InputStats.merged(self.chunks.summaries)


def read_once(workspace: Workspace, inputs: list[Input]) -> None:
    """Read, in one Spark job, the inputs that have not been read, and refuse bad rows."""
    if unread := [table for table in inputs if table.chunks is None]:
        doing = "Reading the inputs"
        with session.described(workspace.spark, doing), explained(doing, InputError):
            saved = save_chunks(workspace, [table.reading() for table in unread])
        for table, chunks in zip(unread, saved, strict=True):
            stats = InputStats.merged(chunks.summaries)
            stats.require_clean(table.subject)
            if table.saved_count:
                require_count(*table.saved_count, stats.rows)
            table.chunks = chunks
            table.facts |= {"rows": stats.rows, "fingerprint": f"{stats.fingerprint:016x}"}


def arrow_type(table: SourceTable, column: str) -> pa.DataType:
    return to_arrow_type(table.frame.schema[column].dataType)


def id_scheme(edges: list[SourceTable], listed: list[SourceTable]) -> IdScheme:
    """Ids keep the type that the edges give them, or take one that holds all of them."""
    typed = {"src_type" in table.columns for table in edges}
    if len(typed) > 1:
        untyped = next(table for table in edges if "src_type" not in table.columns)
        raise untyped.error("have no node types, but other edges do. Give every table its types.")
    kinds = {arrow_type(table, end) for table in edges for end in ("src", "dst")}
    if len(kinds) > 1 and pa.binary() in kinds:
        raise edges[0].error(
            "have binary ids beside ids of another type. Make all of them text, with hex()."
        )
    if all(map(is_number, kinds)):
        others = {arrow_type(table, "id") for table in listed}
        if all(map(pa.types.is_integer, kinds)):
            others = {pa.int64() if pa.types.is_floating(kind) else kind for kind in others}
        kinds |= set(filter(is_number, others))
        if len(set(map(pa.types.is_integer, kinds))) > 1:
            return IdScheme(pa.int64(), typed.pop())
        return IdScheme(max(kinds, key=lambda kind: kind.bit_width), typed.pop())
    return IdScheme(kinds.pop() if len(kinds) == 1 else pa.string(), typed.pop())


def weigh_all_or_none(edges: list[SourceTable]) -> bool:
    """Where some edge tables have weights, an edge of the others weighs 1."""
    weighted = any("weight" in table.columns for table in edges)
    for table in edges if weighted else []:
        table.columns.setdefault("weight", F.lit(1.0))
    return weighted
