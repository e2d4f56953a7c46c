"""ARGUMENTS...: one command, in a new SparkSession. Prints its seconds and its tasks' peak memory.

The clock starts when the session is there, as the peers' does.
"""

import json
import sys
import tempfile
import threading
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path

import pandas as pd
import psutil

from graphlab_spark.cli import app, spark

peak = 0


def watch_workers() -> None:
    global peak
    while True:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error, OSError, StopIteration):
                if "python" in child.name():
                    lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
                    peak = max(peak, 1024 * next(int(s.split()[1]) for s in lines if "VmHWM" in s))
        time.sleep(0.5)


with tempfile.TemporaryDirectory() as scratch:
    spark.start(spark.Connection())
    threading.Thread(target=watch_workers, daemon=True).start()
    started = time.perf_counter()
    with redirect_stdout(sys.stderr):
        assert app.run([*sys.argv[1:], "--out", f"{scratch}/out"]) == 0
    figures = {"seconds": time.perf_counter() - started}
    time.sleep(0.6)
    figures |= {
        "peak": peak,
        "manifest": json.loads(Path(f"{scratch}/out/_manifest.json").read_text()),
    }
    if (
        "classify" in sys.argv
        and (
            truth := Path(sys.argv[sys.argv.index("--edges") + 1]).with_name("truth.parquet")
        ).exists()
    ):
        found = pd.read_parquet(f"{scratch}/out", columns=["id", "label", "status"]).merge(
            pd.read_parquet(truth), on="id"
        )
        figures["accuracy"] = (found.label_x == found.label_y)[found.status != "given"].mean()
    print(json.dumps(figures))
