"""ARGUMENTS...: one command, in a new SparkSession. Prints its figures as JSON.

The clock starts when the session is there, as the peers' does.
"""

import json
import os
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd

from benchmarks.peaks import peak_of
from graphlab_spark.cli import app, spark


def accuracy(out: Path, truth: Path) -> float:
    found = pd.read_parquet(out, columns=["id", "label", "status"]).query("status != 'given'")
    found = found.merge(pd.read_parquet(truth), on="id")
    return (found.label_x == found.label_y).mean()


with tempfile.TemporaryDirectory() as scratch:
    out = Path(scratch) / "out"
    start, sessions = spark.start, []

    def start_the_clock(*arguments):
        sessions.append((start(*arguments), time.perf_counter()))

    spark.start = start_the_clock
    with redirect_stdout(sys.stderr):
        assert app.run([*sys.argv[1:], "--out", str(out)]) == 0
    ((_, started),) = sessions
    figures = {"seconds": time.perf_counter() - started}
    figures["driver_peak"] = peak_of(os.getpid())
    time.sleep(0.6)  # For whoever watches the workers' memory.
    figures["manifest"] = json.loads((out / "_manifest.json").read_text())
    truth = Path(sys.argv[sys.argv.index("--edges") + 1]).with_name("truth.parquet")
    if "classify" in sys.argv and truth.exists():
        figures["accuracy"] = accuracy(out, truth)
    print(json.dumps(figures))
