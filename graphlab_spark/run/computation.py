"""What a command asks to have done with a graph, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from graphlab_spark.engine import Footprint, Size
from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.ingest.inputs import Input
from graphlab_spark.io.manifests import Manifest
from graphlab_spark.io.publishing.destination import Destination
from graphlab_spark.options import Options, option
from graphlab_spark.run.program import Work

RESULT_FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Options):
    """Where a result goes."""

    out: str | None = option(None, "A directory for Parquet files, or table:db.name.")
    out_format: Literal["iceberg", "delta"] | None = option(
        None, "The kind of table to make. By default, the catalog's."
    )
    overwrite: bool = option(False, "Replace an earlier result, once the new one is complete.")
    report: bool = option(True, "Write _report.html in the output directory.")


@dataclass(frozen=True)
class Computation:
    """What one command computes on a graph, with the tables that it needs beside the graph's."""

    command: str
    work: Work
    inputs: dict[str, Input] = field(default_factory=dict)
    footprint: Callable[[Size], Footprint] = lambda size: Footprint(per_arc=24, per_pulled_node=16)
    parameters: dict[str, Any] = field(default_factory=dict)
    one_task_reason: str | None = None
    format_version: int = RESULT_FORMAT_VERSION
    # Sees the manifest before anything is published, and may refuse.
    gate: Callable[[Manifest], None] = lambda manifest: None
    # Makes the report of the manifest and of the data that the run kept for it.
    render: Callable[[Manifest, dict[str, Any]], str] | None = None


@dataclass(eq=False)
class RunResult:
    manifest: Manifest
    destination: Destination
    workspace: Workspace
    was_current: bool = False
