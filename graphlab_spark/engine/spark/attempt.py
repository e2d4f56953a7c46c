"""One attempt at a job, from its inputs or a checkpoint to its result or the next checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from graphlab_spark.engine.journal import Journal
from graphlab_spark.engine.output import Output
from graphlab_spark.engine.plan import Plan
from graphlab_spark.engine.spark import results
from graphlab_spark.engine.spark.blobs import SavedValues
from graphlab_spark.engine.workers.deferred import (
    LOG_MEMORY,
    Checkpointing,
    DeferredEngine,
    Position,
    Suspended,
)
from graphlab_spark.engine.workers.spill import Store
from graphlab_spark.engine.workers.worker import Placement
from graphlab_spark.errors import GraphLabError

# A program is called with an engine and, by name, the chunks of each input. It returns its tables
# by the name of their directory, which is "" for a single one.
Program = Callable[..., dict[str, Output]]


@dataclass
class Outcome:
    """How an attempt ended: with the tables written, at a checkpoint, or with an error."""

    tables: dict[str, results.WrittenTable] | None = None
    position: Position | None = None
    error: GraphLabError | None = None
    folder: str = ""  # of the checkpoint
    journal: Journal = field(default_factory=Journal)
    sent_bytes: int = 0
    spilled_bytes: int = 0


@dataclass(frozen=True)
class Attempt:
    """All that the workers need to start. It is sent to them."""

    program: Program
    inputs: dict[str, list[int]]  # how many chunks of each input each block has
    saved: list[SavedValues]  # the inputs' chunks, or a checkpoint's values
    plan: Plan
    checkpointing: Checkpointing
    encrypts_spills: bool

    def log_store(self, directory: str) -> Store:
        return Store(LOG_MEMORY, Path(directory), self.encrypts_spills)

    def run_on(self, engine: DeferredEngine) -> Outcome:
        engine.moves_state = self.plan.sharding.moves_state  # A resumed run must choose as before.
        try:
            chunks = {name: engine.deal(lengths) for name, lengths in self.inputs.items()}
            outputs = self.program(engine, **chunks)
            with engine.journal.stage("write"):
                return Outcome({name: results.write(engine, one) for name, one in outputs.items()})
        except Suspended as suspended:
            return Outcome(position=suspended.position)


def partition_key(spark: SparkSession, placement: Placement) -> Column:
    """For each row, a key that `repartition` sends to the worker that owns the row's block."""
    keys = ", ".join(map(str, partition_keys(spark, placement.workers)))
    return F.expr(f"array({keys})[int(block * {placement.workers} div {placement.blocks})]")


def partition_keys(spark: SparkSession, partitions: int) -> list[int]:
    """For each partition, a key that Spark's hash sends to it."""
    if partitions not in _keys:
        hashed = f"transform(sequence(0, {30 * partitions}), key -> pmod(hash(key), {partitions}))"
        (places,) = spark.sql(f"select {hashed}").collect()[0]
        keys = {place: key for key, place in enumerate(places)}
        _keys[partitions] = [keys[partition] for partition in range(partitions)]
    return _keys[partitions]


_keys: dict[int, list[int]] = {}
