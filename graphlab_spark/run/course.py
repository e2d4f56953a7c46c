"""The course of every job: read, plan, compute, write, check, publish."""

import logging
import platform
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version

from pyspark.sql import SparkSession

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
from graphlab_spark.ingest.inputs import Input, read_once
from graphlab_spark.io.manifests import TABLE_PREFIX, Manifest
from graphlab_spark.io.publishing.destination import Destination, Scratch
from graphlab_spark.io.publishing.directories import DirectoryPublication
from graphlab_spark.io.publishing.tables import TablePublication
from graphlab_spark.io.reading.names import plain
from graphlab_spark.run import code_digest
from graphlab_spark.run.computation import Computation, OutputOptions, RunResult
from graphlab_spark.run.program import GraphSpec, Program

log = logging.getLogger("graphlab_spark")

_LIBRARIES = ("graphlab-spark", "gensim", "numba", "numpy", "pyarrow", "scikit-learn", "scipy")


class Run:
    def __init__(
        self,
        spark: SparkSession,
        spec: GraphSpec,
        inputs: dict[str, Input],
        job: Computation,
        execution: Execution | None,
    ) -> None:
        self.spark, self.spec, self.job = spark, spec, job
        self.inputs, self.execution = inputs | job.inputs, execution or Execution()
        self.monitor, self.started = Monitor(spark), time.perf_counter()

    def read(self, workspace: Workspace) -> Planner:
        """Read the inputs, which tells the size of the job."""
        with self.monitor.journal.stage("read"):
            read_once(workspace, list(self.inputs.values()))
        size = self.spec.size({name: feed.stats for name, feed in self.inputs.items()})
        return Planner(size, self.job.footprint, self.execution, self.job.one_task_reason)

    def deliver(self, output: OutputOptions) -> RunResult:
        with ExitStack() as cleanup, explained(f"The {self.job.command} job"):
            target = _open(self.spark, output, self.job.command)
            cleanup.callback(target.close)
            earlier = target.existing(self._input_paths())
            if earlier and not self.job.keeps_current:
                _require_overwrite(output)
            work_dir = self.execution.work_dir or default_work_dir(self.spark, output.out)
            workspace = Workspace.of(self.spark, work_dir)
            cleanup.callback(workspace.sweep)
            cleanup.enter_context(self.monitor)
            staging = target.stage(workspace, self.execution.work_dir)
            planner = self.read(workspace)
            digest = self._digest(output.out) if output.out else None
            if earlier and self.job.keeps_current:
                if earlier.get("digest") != digest:
                    _require_overwrite(output)
                elif damage := target.damage(earlier):
                    log.warning("%s is damaged, so it is made again: %s.", output.out, damage)
                else:
                    self.job.gate(earlier)  # The gates are no part of the digest.
                    return RunResult(earlier, target, workspace, was_current=True)

            inputs = {name: feed.chunks for name, feed in self.inputs.items() if feed.chunks}
            with self._checkpoints(target, workspace) as checkpoints:
                schemas = Runner(workspace, self.monitor, planner, checkpoints).run(
                    self._program(), inputs, staging
                )
                manifest = self._manifest(digest)
                self.job.gate(manifest)
                render = self.job.render if output.report else None
                report = render and partial(render, manifest, self.monitor.journal.report_data)
                target.commit(schemas.get(""), manifest, report)
            return RunResult(manifest, target, workspace)

    def _input_paths(self) -> Iterator[str]:
        """An earlier result may be replaced by its own refresh."""
        yield from filter(None, [self.execution.work_dir])
        for name, feed in self.inputs.items():
            if name != "previous":
                yield from feed.directories()

    def _program(self) -> Program:
        encoders = {name: feed.encoder for name, feed in self.inputs.items()}
        all_stats = {name: feed.stats for name, feed in self.inputs.items()}
        work, inputs = self.job.work, list(self.job.inputs)
        return Program(
            self.spec, work, inputs, encoders, all_stats, _label_in_features(self.inputs)
        )

    def _digest(self, out: str | None = None, *more: object) -> str:
        """Stands for the content of the inputs, and all that is done with it."""
        inputs = {
            name: feed
            for name, feed in self.inputs.items()
            if not (name == "previous" and out and feed.path == out)
        }
        inputs = {
            name: (feed.encoder, feed.stats.rows, feed.stats.fingerprint)
            for name, feed in inputs.items()
        }
        work = self.job.work
        described = (inputs, self.spec, work, version("graphlab-spark"), more)
        return code_digest.digest(described, *_methods(work))

    def _resume_key(self) -> str:
        """Saved state is used only by the same code, on the same data, cut in the same way."""
        libraries = [version(name) for name in _LIBRARIES]
        return self._digest(None, code_digest.of_this_package(), libraries, self.execution.blocks)

    @contextmanager
    def _checkpoints(self, target: Destination, workspace: Workspace) -> Iterator[Checkpoints]:
        """State is kept after a failure that running again may get past."""
        place = target.resume_directory(self.execution.work_dir)
        if place is None or not workspace.is_visible:
            folder = workspace.folder("state")
            yield Checkpoints(workspace.files if workspace.is_visible else None, folder.path)
            return
        files, place = open_path(self.spark, place)
        checkpoints = Checkpoints.for_key(files, place, self._resume_key())
        try:
            with explained(f"The {self.job.command} job"):
                yield checkpoints
        except BaseException as error:
            if isinstance(error, InputError | GateError | LostState) or not checkpoints.latest:
                files.delete(place)
            raise
        files.delete(place)

    def _manifest(self, digest: str | None) -> Manifest:
        journal = self.monitor.journal
        return {
            "format_version": self.job.format_version,
            "command": self.job.command,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {"python": platform.python_version(), "spark": self.spark.version}
            | {name: version(name) for name in _LIBRARIES},
            "parameters": self.job.parameters
            | {"directed": self.spec.directed, "max_degree": self.spec.max_degree},
            "inputs": {name: feed.facts for name, feed in self.inputs.items()},
            "digest": digest,
            **journal.facts,
            "warnings": journal.warnings,
            "seconds": journal.seconds | {"total": round(time.perf_counter() - self.started, 3)},
        }


def _methods(work: object) -> list[object]:
    """The objects that a job's function was given, among which are its methods."""
    given = getattr(work, "args", ())
    return [one for arg in given for one in (arg if isinstance(arg, list | tuple) else [arg])]


def _label_in_features(inputs: dict[str, Input]) -> int | None:
    """A feature table may repeat the labels' column, under a name that only the labels tell."""
    if not {"labels", "features"} <= inputs.keys():
        return None
    labels, features = inputs["labels"].facts["columns"], inputs["features"].facts["columns"]
    numeric = [plain(name) for ours, name in features.items() if ours.startswith("feature")]
    name = plain(labels["label"])
    # Columns without a header are named by their places, which tell nothing.
    return numeric.index(name) if name in numeric and not name.isdigit() else None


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
