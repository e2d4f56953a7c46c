"""Runs a job on the runner that its plan names, and writes its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from graphlab_spark.engine import session
from graphlab_spark.engine.checkpoints import Checkpoints
from graphlab_spark.engine.journal import Journal, Progress
from graphlab_spark.engine.memory import MemoryEngine
from graphlab_spark.engine.monitor import Monitor
from graphlab_spark.engine.output import Output, column_metadata, write_parquet
from graphlab_spark.engine.plan import Plan
from graphlab_spark.engine.sharded import ShardedEngine, exchanges_per_job
from graphlab_spark.engine.stash import Stash
from graphlab_spark.engine.workspace import Workspace
from graphlab_spark.errors import GraphLabError
from graphlab_spark.files import local_path, open_path

# A job is called with an engine and, by name, the chunks of each input. It returns its tables by
# the name of their directory, which is "" for a job with a single one.
Job = Callable[..., dict[str, Output]]


@dataclass(frozen=True)
class Runner:
    workspace: Workspace
    monitor: Monitor
    plan: Plan
    # How many tasks write the rows of a job that ran in one task on a cluster.
    writers: int = 1
    checkpoints: Checkpoints | None = None

    def run(self, job: Job, inputs: dict[str, Stash], directory: str) -> dict[str, StructType]:
        """Run `job`, write its tables as Parquet under `directory`, and return their schemas."""
        written = (self._in_one_task if self.plan.blocks == 1 else self._sharded)(
            job, inputs, directory
        )
        files = open_path(self.workspace.spark, directory)[0]
        for name, table in written.items() if self.workspace.is_visible else []:
            if table.files and not set(table.files) <= set(files.names(_join(directory, name))):
                raise GraphLabError(
                    f"The executors wrote to {directory}, but the driver does not see their "
                    "files. Use a path that all machines share, such as hdfs:// or s3a://."
                )
        return {name: spark_schema(table.schema) for name, table in written.items()}

    def _sharded(self, job: Job, inputs: dict[str, Stash], directory: str) -> dict[str, "_Written"]:
        workspace, plan = self.workspace, self.plan
        engine = ShardedEngine(
            workspace,
            plan.blocks,
            self.monitor.journal,
            memory=plan.budget,
            exchanges=exchanges_per_job(workspace, plan.shuffle_bytes),
        )
        engine.checkpoints = self.checkpoints
        outputs = job(engine, **{name: engine.deal(chunks) for name, chunks in inputs.items()})
        engine.checkpoints = None  # Each attempt writes its own files.
        return _write(engine, outputs, directory)

    def _in_one_task(
        self, job: Job, inputs: dict[str, Stash], directory: str
    ) -> dict[str, "_Written"]:
        """Block 0 runs the job. It writes the rows too, or hands them to the other blocks."""
        journal, cores = self.monitor.journal, session.local_cores(self.workspace.spark)
        writers = 1 if cores and local_path(directory) else self.writers
        writes_itself = writers == 1 and local_path(directory)
        engine = ShardedEngine(self.workspace, writers, journal, cores if writers == 1 else None)
        folder = self.workspace.folder("progress")
        with (
            self.monitor.following(
                folder.mounted if self.workspace.is_visible else None
            ) as listener,
            journal.stage("start"),
        ):
            task = _Task(
                job,
                list(inputs),
                listener,
                directory if writes_itself else None,
                writers,
                self.plan.budget,
            )
            chunks = (engine.deal(chunks, among=1) for chunks in inputs.values())
            reports, shares = engine.split(engine.map(task, engine.numbers(), *chunks), 2)
            shares = engine.exchange(list, shares)
            inner, written = engine.collect(reports)[0]
            journal.absorb(inner)
        if isinstance(written, GraphLabError):
            raise written
        if writes_itself:
            return written
        outputs = {
            name: Output(table.schema, engine.map(_from_first, shares, name))
            for name, table in written.items()
        }
        return _write(engine, outputs, directory)


def spark_schema(schema: pa.Schema) -> StructType:
    return StructType(
        [StructField(f.name, from_arrow_type(f.type), True, column_metadata(f)) for f in schema]
    )


@dataclass(frozen=True)
class _Written:
    schema: pa.Schema
    files: list[str]


@dataclass(frozen=True)
class _Task:
    """A whole job. It returns a report for the driver, and each writer's share of the rows."""

    job: Job
    names: list[str]
    listener: Callable[[Progress], None] | None
    directory: str | None
    writers: int
    memory: int

    def __call__(self, block: int, *chunks: list[Any]) -> tuple[Any, list[Any]]:
        nothing = [None] * self.writers
        if block != 0:
            return None, nothing
        engine = MemoryEngine(1, Journal(listener=self.listener), self.memory)
        try:
            outputs = self.job(
                engine, **dict(zip(self.names, map(engine.deal, chunks), strict=True))
            )
        except GraphLabError as error:
            # Raised here, it would be retried and then wrapped in a Java stack trace.
            return (engine.journal, error), nothing
        if self.directory:
            return (engine.journal, _write(engine, outputs, self.directory)), nothing
        pieces = {name: engine.collect(output.pieces)[0] for name, output in outputs.items()}
        shares = [
            {name: tables[writer :: self.writers] for name, tables in pieces.items()}
            for writer in range(self.writers)
        ]
        return (engine.journal, {n: _Written(o.schema, []) for n, o in outputs.items()}), shares


def _from_first(inbox: list[dict[str, Any]], name: str) -> Any:
    return inbox[0][name]


def _write(engine: Any, outputs: dict[str, Output], directory: str) -> dict[str, _Written]:
    written = {}
    with engine.journal.stage("write"):
        for name, output in outputs.items():
            path, schema, files = _join(directory, name), spark_schema(output.schema), []
            if mounted := local_path(path):
                files = write_parquet(engine, output, mounted, schema.json())
            else:
                for pieces in output.batches(engine):
                    engine.frame(pieces, schema).write.mode("append").parquet(path)
            written[name] = _Written(output.schema, files)
    return written


def _join(directory: str, name: str) -> str:
    return f"{directory}/{name}" if name else directory
