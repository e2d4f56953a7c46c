"""Memory: whether plans hold, and models that no task can hold."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import HERE, graph_path, row, script
from graphlab_spark.cli.planted import write_planted
from graphlab_spark.engine import lists

COMMANDS = [
    *(f"classify --method {name} --max-iter 3" for name in ("relational", "spreading", "bp")),
    *(
        f"classify --method {name} --max-iter 2 --features FEATURES"
        for name in ("iterative", "correct-smooth")
    ),
    "classify",
    "rank --max-iter 5",
    "walk --walks 1",
    "embed",
    *(
        f"embed --method {name} --walks 1 --length 8"
        for name in ("deepwalk", "node2vec --q 2", "deepwalk --trainer factorize")
    ),
    *(f"embed --method {name} --features FEATURES" for name in ("tadw", "aane")),
]


def measure(title: str, arguments: list[object]) -> None:
    job = script(HERE / "one_job.py", *arguments)
    execution = job["manifest"]["execution"]
    row(
        title,
        seconds=job["seconds"],
        blocks=execution["blocks"],
        peak_mb=job["peak"] >> 20,
        plan_over_peak=f"{execution['task_bytes'] / job['peak']:.2f}",
    )


def plans() -> None:
    """the planned memory of a task over its measured peak, in one task, with 64 features"""
    for name in ("100k", "1m"):
        graph = graph_path(name)
        with tempfile.TemporaryDirectory() as scratch:
            ids = pq.read_table(graph / "truth.parquet")["id"]
            values = lists(np.random.default_rng(0).random((len(ids), 64), np.float32))
            pq.write_table(pa.table({"id": ids, "x": values}), f"{scratch}/x.parquet")
            for command in COMMANDS:
                known = {"classify": "--labels", "rank": "--seeds"}.get(command.split()[0])
                inputs = [
                    "--edges",
                    graph / "edges.parquet",
                    *([known, graph / "labels.parquet"] if known else []),
                ]
                measure(
                    f"{name} {command}",
                    [*command.replace("FEATURES", f"{scratch}/x.parquet").split(), *inputs],
                )


def past_2_to_31() -> None:
    """deepwalk with more than 2^31 values in the vectors; takes 20 GB of memory"""
    with tempfile.TemporaryDirectory() as scratch:
        write_planted(Path(scratch), 2_200_000, 12_000_000)
        flags = "embed --method deepwalk --dim 1024 --walks 1 --length 3 --blocks 1 --memory 40g"
        measure("2.2M nodes", [*flags.split(), "--edges", f"{scratch}/edges.parquet"])


CASES = [plans, past_2_to_31]
