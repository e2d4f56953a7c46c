"""Size: whether plans hold, and models that no worker can hold."""

import io
import json
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from system.services import ROOT, SPARK_BIN, running, standalone

from benchmarks.harness import graph_path, job, row, wanted
from benchmarks.peaks import peak_memory
from benchmarks.scoring import as_arrays, top_k_f1
from graphlab_spark.cli import app
from graphlab_spark.cli.planted import write_planted
from graphlab_spark.cli.spark import Connection, start
from graphlab_spark.engine import lists

COMMANDS = [
    *(f"classify --method {name} --max-iter 3" for name in ("relational", "spreading", "bp")),
    "classify --method iterative --max-iter 2 --features FEATURES",
    "classify --method correct-smooth --max-iter 2 --features FEATURES",
    "classify --method auto",
    "rank --max-iter 5",
    "walk --walks 1",
    "embed --method spectral",
    *(
        f"embed --method {name} --walks 1 --length 8"
        for name in ("deepwalk", "node2vec --q 2", "deepwalk --trainer factorize")
    ),
    *(f"embed --method {name} --features FEATURES" for name in ("tadw", "aane")),
]


def report(title: str, run: dict[str, Any], **more: Any) -> None:
    execution, peaks = run["manifest"]["execution"], run["peaks"]
    row(
        title,
        seconds=run["manifest"]["seconds"]["total"],
        blocks=execution["blocks"],
        plan_over_peak=f"{execution['task_bytes'] / peaks['task']:.2f}",
        **{f"{kind}_mb": peak >> 20 for kind, peak in sorted(peaks.items(), reverse=True)},
        **more,
    )


def in_new_workers(flags: list[str], out: Path) -> dict[str, Any]:
    """In this process's session. A worker that ran an earlier job would keep its peak."""
    daemons = [p for p in psutil.Process().children(recursive=True) if "python" in p.name()]
    for worker in (child for daemon in daemons for child in daemon.children()):
        worker.kill()
    with peak_memory() as peaks, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        assert app.run([*flags, "--out", str(out), "--overwrite", "--no-report"]) == 0
        time.sleep(0.6)
    return {"manifest": json.loads((out / "_manifest.json").read_text()), "peaks": peaks}


def plans() -> None:
    """the planned memory of a task over its measured peak, with 64 features"""
    with tempfile.TemporaryDirectory() as scratch:
        start(Connection())
        for name, runner in [("100k", ""), ("1m", ""), ("100k", "--workers 2")]:
            graph, features = graph_path(name), f"{scratch}/features.parquet"
            ids = pq.read_table(graph / "truth.parquet")["id"]
            values = lists(np.random.default_rng(0).random((len(ids), 64), np.float32))
            pq.write_table(pa.table({"id": ids, "x": values}), features)
            for command in COMMANDS:
                flags = f"{command} {runner}".replace("FEATURES", features).split()
                flags += ["--edges", str(graph / "edges.parquet")]
                if known := {"classify": "--labels", "rank": "--seeds"}.get(flags[0]):
                    flags += [known, str(graph / "labels.parquet")]
                if wanted(title := f"{name}{' sharded' * bool(runner)} {command}"):
                    report(title, in_new_workers(flags, Path(scratch) / flags[0]))


def no_ceiling() -> None:
    """deepwalk on 2M nodes at 128 dimensions, in tasks of 512 MiB on two executors"""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        write_planted(home, 2_050_000, 10_000_000)
        command = [SPARK_BIN / "spark-submit", "--driver-memory", "1g", "--executor-memory", "1g"]
        flags = "--method deepwalk --walks 1 --length 20 --memory 512m --edges edges.parquet"
        with standalone(home, "1g") as (master, _), peak_memory() as peaks:
            command += ["--master", master, ROOT / "jobs/embed.py", *flags.split(), "--out", "out"]
            with running(command, home / "log", PYSPARK_PYTHON=sys.executable) as driver:
                assert driver.wait() == 0, (home / "log").read_text()[-3000:]
        truth = pd.read_parquet(home / "truth.parquet")[:20_000]
        vectors = pd.read_parquet(home / "out", filters=[("id", "in", truth.id)]).set_index("id")
        manifest = json.loads((home / "out/_manifest.json").read_text())
        report(
            f"{manifest['graph']['nodes']:,} nodes",
            {"manifest": manifest, "peaks": peaks},
            micro_f1=top_k_f1(*as_arrays(vectors, truth), 0.5)[0],
        )


def past_2_to_31() -> None:
    """deepwalk in blocks, with more than 2^31 values in each of the model's two matrices"""
    with tempfile.TemporaryDirectory() as scratch:
        write_planted(Path(scratch), 2_150_000, 12_000_000)
        flags = "embed --method deepwalk --dim 1024 --walks 1 --length 3 --memory 6g --blocks 8"
        run = job(*flags.split(), "--edges", f"{scratch}/edges.parquet")
        report(f"{run['manifest']['graph']['nodes'] * 1024:,} values", run)


CASES = [plans, no_ceiling, past_2_to_31]
