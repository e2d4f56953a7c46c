"""The course of every run: read, plan, build, compute, check, publish."""

import logging
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial

from pyspark.sql import SparkSession

from graphlab_spark.engine import Journal
from graphlab_spark.engine.errors import LostState
from graphlab_spark.engine.execution import Execution
from graphlab_spark.engine.plan import Planner
from graphlab_spark.engine.spark import session
from graphlab_spark.engine.spark.checkpoints import Checkpoints
from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.engine.spark.monitor import Monitor
from graphlab_spark.engine.spark.runner import Runner
from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.errors import GateError, InputError, without_credentials
from graphlab_spark.files import open_path
from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.ingest.inputs import Input, read_once
from graphlab_spark.ingest.sizing import graph_size
from graphlab_spark.io.manifests import TABLE_PREFIX, Manifest
from graphlab_spark.io.publishing.destination import Destination, Scratch
from graphlab_spark.io.publishing.directories import DirectoryPublication
from graphlab_spark.io.publishing.tables import TablePublication
from graphlab_spark.io.reading.names import plain
from graphlab_spark.run import digests
from graphlab_spark.run.computation import Computation, OutputOptions, RunResult
from graphlab_spark.run.program import InputSummary, build_and_compute

log = logging.getLogger("graphlab_spark")


def run(
    spark: SparkSession,
    spec: GraphSpec,
    inputs: dict[str, Input],
    computation: Computation,
    execution: Execution,
    output: OutputOptions,
    keeps_current: bool = False,
) -> RunResult:
    """With `keeps_current`, an output that the same inputs and parameters made is left as it is."""
    started, work, doing = time.perf_counter(), computation.work, f"The {computation.command} job"
    with ExitStack() as cleanup, explained(doing):
        # Claim the output first, so that a run which could not publish fails at once.
        destination = _open(spark, output, computation.command)
        cleanup.callback(destination.close)
        earlier = destination.existing(_needed_paths(inputs, execution))
        if earlier and not keeps_current:
            _require_overwrite(output)
        workspace = Workspace.of(spark, execution.work_dir or default_work_dir(spark, output.out))
        cleanup.callback(workspace.sweep)
        monitor = cleanup.enter_context(Monitor(spark))
        staging = destination.stage(workspace, execution.work_dir)

        # Read.
        with monitor.journal.stage("read"):
            read_once(workspace, list(inputs.values()))
        size = graph_size(spec, {name: one.stats for name, one in inputs.items()})
        digest = digests.result_digest(spec, inputs, work, output.out) if output.out else None
        if earlier and keeps_current and _is_current(destination, earlier, digest, output):
            computation.gate(earlier)  # The gates are no part of the digest.
            return RunResult(earlier, destination, workspace, was_current=True)

        # Plan. The runner asks the planner again whenever the executors change.
        planner = Planner(size, computation.footprint, execution, computation.one_task_reason)
        key = partial(digests.resume_key, spec, inputs, work, execution.blocks)
        place = destination.resume_directory(execution.work_dir)
        with _checkpoints(workspace, place, key) as checkpoints, explained(doing):
            # Build and compute, on the executors.
            program = partial(build_and_compute, spec, work, _summaries(inputs))
            chunks = {name: one.chunks for name, one in inputs.items() if one.chunks}
            schemas = Runner(workspace, monitor, planner, checkpoints).run(program, chunks, staging)

            # Check.
            manifest = _manifest(spark, spec, inputs, computation, digest, monitor.journal)
            manifest["seconds"]["total"] = round(time.perf_counter() - started, 3)
            computation.gate(manifest)

            # Publish.
            render = computation.render if output.report else None
            report = render and partial(render, manifest, monitor.journal.report_data)
            destination.commit(schemas.get(""), manifest, report)
        return RunResult(manifest, destination, workspace)


def default_work_dir(spark: SparkSession, out: str | None) -> str | None:
    """Beside the output, or None for a temporary one."""
    if not out or out.startswith(TABLE_PREFIX) or session.local_cores(spark):
        return None
    return open_path(spark, out)[1].rpartition("/")[0]


def _open(spark: SparkSession, output: OutputOptions, command: str) -> Destination:
    if output.out is None:
        return Scratch(spark)
    if not output.out.strip():
        raise InputError("--out is empty. Name a directory or a table.")
    if not (output.out.startswith(TABLE_PREFIX) or output.out_format):
        return DirectoryPublication(spark, output.out)
    if command == "build":
        raise InputError("A saved graph has several tables, so its --out must be a directory.")
    return TablePublication(spark, output.out, output.out_format)


def _require_overwrite(output: OutputOptions) -> None:
    if not output.overwrite:
        shown = without_credentials(output.out or "")
        raise InputError(f"{shown} already exists. Give --overwrite to replace that result.")


def _needed_paths(inputs: dict[str, Input], execution: Execution) -> Iterator[str]:
    """What the output must not replace. An earlier result may be replaced by its own refresh."""
    yield from filter(None, [execution.work_dir])
    for name, one in inputs.items():
        if name != "previous":
            yield from one.directories()


def _is_current(
    destination: Destination, earlier: Manifest, digest: str | None, output: OutputOptions
) -> bool:
    if earlier.get("digest") != digest:
        _require_overwrite(output)
        return False
    if damage := destination.damage(earlier):
        log.warning("%s is damaged, so it is made again: %s.", output.out, damage)
    return not damage


@contextmanager
def _checkpoints(
    workspace: Workspace, place: str | None, key: Callable[[], str]
) -> Iterator[Checkpoints]:
    """State is kept after a failure that running again may get past."""
    if place is None or not workspace.is_visible:
        folder = workspace.folder("state")
        yield Checkpoints(workspace.files if workspace.is_visible else None, folder.path)
        return
    files, place = open_path(workspace.spark, place)
    checkpoints = Checkpoints.for_key(files, place, key())
    try:
        yield checkpoints
    except BaseException as error:
        if isinstance(error, InputError | GateError | LostState) or not checkpoints.latest:
            files.delete(place)
        raise
    files.delete(place)


def _summaries(inputs: dict[str, Input]) -> dict[str, InputSummary]:
    label = _label_in_features(inputs)
    return {
        name: InputSummary(one.encoder, one.stats, label if name == "features" else None)
        for name, one in inputs.items()
    }


def _label_in_features(inputs: dict[str, Input]) -> int | None:
    """A feature table may repeat the labels' column, under a name that only the labels tell."""
    if not {"labels", "features"} <= inputs.keys():
        return None
    labels, features = inputs["labels"].facts["columns"], inputs["features"].facts["columns"]
    numeric = [plain(name) for ours, name in features.items() if ours.startswith("feature")]
    name = plain(labels["label"])
    # Columns without a header are named by their places, which tell nothing.
    return numeric.index(name) if name in numeric and not name.isdigit() else None


def _manifest(
    spark: SparkSession,
    spec: GraphSpec,
    inputs: dict[str, Input],
    computation: Computation,
    digest: str | None,
    journal: Journal,
) -> Manifest:
    versions = {"python": platform.python_version(), "spark": spark.version}
    cleaning = {"directed": spec.directed, "max_degree": spec.max_degree}
    return {
        "format_version": computation.format_version,
        "command": computation.command,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions | digests.library_versions(),
        "parameters": computation.parameters | cleaning,
        "inputs": {name: one.facts for name, one in inputs.items()},
        "digest": digest,
        **journal.facts,
        "warnings": journal.warnings,
        "seconds": dict(journal.seconds),
    }
