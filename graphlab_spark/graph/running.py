"""The course of every job: read, plan, compute, write, publish."""

import logging
import platform
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

from graphlab_spark.engine import Footprint, Output, Size, session
from graphlab_spark.engine.failures import explained
from graphlab_spark.engine.monitor import Monitor
from graphlab_spark.engine.plan import Execution, Plan, make_plan, parse_bytes
from graphlab_spark.engine.runner import Runner
from graphlab_spark.engine.workspace import Folder, Workspace
from graphlab_spark.graph.blueprint import Blueprint, Program
from graphlab_spark.graph.inputs import Feed, read_once
from graphlab_spark.io.publishing import Publication
from graphlab_spark.options import Options, option

log = logging.getLogger("graphlab_spark")

RESULT_FORMAT_VERSION = 1
_BYTES_PER_WRITER = 64 << 20


@dataclass(frozen=True, kw_only=True)
class Delivery(Options):
    """Where a result goes."""

    out: str | None = option(None, "A directory for Parquet files, or table:db.name.")
    overwrite: bool = option(False, "Replace an earlier result, once the new one is complete.")


@dataclass(frozen=True)
class Job:
    command: str
    # Called with the graph and, by name, the chunks of `feeds`. Returns an output, or several.
    work: Callable[..., Output | dict[str, Output]]
    feeds: dict[str, Feed] = field(default_factory=dict)
    footprint: Callable[[Size], Footprint] = lambda size: Footprint(per_arc=24, per_pulled_node=16)
    output_bytes: Callable[[Size], float] = lambda size: 8 * size.arcs
    parameters: dict[str, Any] = field(default_factory=dict)
    one_task_reason: str | None = None
    format_version: int = RESULT_FORMAT_VERSION


@dataclass(eq=False)
class Finished:
    manifest: dict[str, Any]
    path: str
    schemas: dict[str, StructType]
    workspace: Workspace
    folder: Folder | None  # Holds the files of a result that was not published.


def run(
    spark: SparkSession,
    blueprint: Blueprint,
    feeds: dict[str, Feed],
    job: Job,
    execution: Execution | None,
    delivery: Delivery,
) -> Finished:
    execution, feeds, started = execution or Execution(), feeds | job.feeds, time.perf_counter()
    with ExitStack() as cleanup, explained(f"The {job.command} job"):
        publication, folder, parent = None, None, execution.work_dir
        if delivery.out:
            publication = Publication(spark, delivery.out, delivery.overwrite)
            cleanup.callback(publication.close)
            if not (parent or session.local_cores(spark)):
                parent = publication.path.rpartition("/")[0]
        workspace = Workspace.of(spark, parent)
        cleanup.callback(workspace.sweep)
        directory = (
            publication.staging if publication else (folder := workspace.folder("result")).path
        )
        with Monitor(spark) as monitor:
            with monitor.journal.stage("read"):
                read_once(workspace, list(feeds.values()))
            plan, schemas = _compute(
                workspace, monitor, blueprint, feeds, job, execution, directory
            )
        manifest = _manifest(spark, job, feeds, plan, monitor, time.perf_counter() - started)
        if publication:
            publication.commit(manifest)
    return Finished(
        manifest, publication.path if publication else directory, schemas, workspace, folder
    )


def _compute(
    workspace: Workspace,
    monitor: Monitor,
    blueprint: Blueprint,
    feeds: dict[str, Feed],
    job: Job,
    execution: Execution,
    directory: str,
) -> tuple[Plan, dict[str, StructType]]:
    spark, tallies = workspace.spark, {name: feed.tally for name, feed in feeds.items()}
    size = blueprint.size(tallies)
    budget = parse_bytes(execution.memory) if execution.memory else session.default_budget(spark)
    plan = make_plan(size, job.footprint, execution.blocks, budget, job.one_task_reason)
    log.info("Plan: %s", plan)
    writers = min(int(job.output_bytes(size) // _BYTES_PER_WRITER) + 1, session.task_slots(spark))
    packers = {name: feed.packer for name, feed in feeds.items()}
    program = Program(blueprint, job.work, list(job.feeds), packers, tallies)
    inputs = {name: feed.chunks for name, feed in feeds.items() if feed.chunks}
    return plan, Runner(workspace, monitor, plan, writers).run(program, inputs, directory)


def _manifest(
    spark: SparkSession,
    job: Job,
    feeds: dict[str, Feed],
    plan: Plan,
    monitor: Monitor,
    seconds: float,
) -> dict[str, Any]:
    libraries = ("graphlab-spark", "numba", "numpy", "pyarrow", "scikit-learn", "scipy")
    return {
        "format_version": job.format_version,
        "command": job.command,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"python": platform.python_version(), "spark": spark.version}
        | {name: version(name) for name in libraries},
        "parameters": job.parameters,
        "inputs": {name: feed.facts for name, feed in feeds.items()},
        "execution": {"runner": plan.runner, "blocks": plan.blocks, "task_bytes": plan.task_bytes},
        **monitor.journal.facts,
        "warnings": monitor.journal.warnings,
        "seconds": monitor.journal.seconds | {"total": round(seconds, 3)},
    }
