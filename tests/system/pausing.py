"""A real method that pauses in mid-run, so that a test can look at its workers, or kill them.

As a script, it is a job for spark-submit: pausing.py DIRECTORY WORK_DIR OUT
"""

import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import support
from every_method import EDGES, KNOWN
from numpy.testing import assert_array_equal
from services import wait_until

import graphlab_spark as gl
from graphlab_spark.options import option

ROUNDS, PAUSED_ROUND, ROUND_SECONDS, INTERVAL = 7, 6, 1, 2.5


@dataclass(frozen=True, kw_only=True)
class Pausing(gl.Relational):
    """Notes each round in `directory`. The first time that it reaches one round, it waits."""

    directory: str = option("", "Where it keeps its notes.")

    def predict(self, problem):
        engine = problem.graph.engine
        report = engine.progress

        def after_round(done, total, unit):
            report(done, total, unit)
            engine.collect(engine.map(_note, Path(self.directory), done, engine.numbers()))

        engine.progress = after_round
        return super().predict(problem)


def _note(directory, done, block):
    time.sleep(ROUND_SECONDS)
    if block == 0:
        with (directory / "rounds").open("a") as file:
            print(done, file=file)
    if done == PAUSED_ROUND and not (directory / "go on").exists():
        (directory / f"{os.getpid()}.paused").touch()
        wait_until(lambda: block == 0 or (directory / "go on").exists(), 600)


def classify(directory, out=None, **execution):
    method = Pausing(max_iter=ROUNDS, tol=0, directory=str(directory))
    execution = gl.Execution(**{"blocks": 2, "checkpoint_interval": INTERVAL} | execution)
    return gl.classify(EDGES, KNOWN, method, execution=execution, out=out)


def paused_workers(directory, has_ended):
    """Waits for the pause. One worker is then busy, and the other waits for it."""
    wait_until(lambda: len(list(directory.glob("*.paused"))) == 2 or has_ended(), 400)
    return [psutil.Process(int(path.stem)) for path in directory.glob("*.paused")]


def go_on(directory, after=lambda: None):
    after()
    (directory / "go on").touch()


@contextmanager
def holding_a_slot(spark, directory):
    """Another job of the same session, with one long task."""

    def hold(rows):
        (directory / "held").touch()
        wait_until((directory / "go on").exists, 600)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(spark.sparkContext.parallelize([0], 1).foreachPartition, hold)
        try:
            wait_until((directory / "held").exists)
            yield
        finally:
            go_on(directory)


def assert_lost_one_interval_at_most(directory, rows):
    runs = Counter((directory / "rounds").read_text().split())
    assert len(runs) == ROUNDS
    assert sum(count > 1 for count in runs.values()) <= INTERVAL // ROUND_SECONDS + 1
    assert_undisturbed(rows)


def assert_undisturbed(rows):
    expected = support.classify(EDGES, KNOWN, gl.Relational(max_iter=ROUNDS, tol=0), blocks=2)
    found = rows.set_index("id").sort_index()
    assert_array_equal(support.matrix(found.probabilities), support.matrix(expected.probabilities))


if __name__ == "__main__":
    import pausing  # The executors import the method by this name.
    from pyspark.sql import SparkSession

    SparkSession.builder.getOrCreate()
    pausing.classify(Path(sys.argv[1]), work_dir=sys.argv[2], out=sys.argv[3])
