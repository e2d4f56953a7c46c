"""Whole jobs on one machine beside GraphFrames: a new SparkSession, Parquet to Parquet."""

import json
import os
import subprocess
import sys
import tempfile
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from system.services import jars

from benchmarks.harness import graph_path, job, peer, row, table, timed, wanted

_SESSION_START = 15
RUNNERS = ["--blocks 1", "--blocks 8"]
_POTENTIAL = [[1 + 9 * (a == b) for a in range(8)] for b in range(8)]
GIVEN_BP = f"bp --potential {json.dumps(_POTENTIAL, separators=(',', ':'))}"
BARE = """
from pyspark.sql import SparkSession
SparkSession.builder.getOrCreate().range(9).mapInArrow(lambda rows: rows, "id long").collect()
"""


def ours(name: str, command: str) -> dict[str, Any]:
    inputs = ["--edges", graph_path(name) / "edges.parquet"]
    inputs += ["--labels", graph_path(name) / "labels.parquet"] * command.startswith("classify")
    return job(*command.split(), *inputs)


def graphframes_jars() -> str:
    names = ("graphframes-spark3_2.12", "graphframes-graphx-spark3_2.12")
    return jars(*(f"io.graphframes:{name}:0.11.0" for name in names))


def graphframes(work: str, name: str) -> dict[str, Any]:
    """With BENCH_PATIENCE, it is stopped after so many seconds, and ratios are lower bounds."""
    patience = float(os.environ.get("BENCH_PATIENCE", 3600))
    arguments = work, graph_path(name), graphframes_jars()
    found = peer("graphframes", *arguments, patience=patience + _SESSION_START)
    row(f"GraphFrames {work}", **found or {"stopped_after": patience})
    return found or {"seconds": patience}


def beside(theirs: float, name: str, command: str) -> dict[str, Any]:
    run = ours(name, command)
    more = {"accuracy": run["accuracy"]} if "accuracy" in run else {}
    more |= {"peak_mb": run["peaks"]["task"] >> 20}
    title = command.replace(GIVEN_BP, "bp")
    row(title, seconds=run["seconds"], ratio=theirs / run["seconds"], **more)
    return run


def propagation() -> None:
    """1m, beside 10 rounds of Pregel; a further round is from a run with more of them"""
    ours("100k", "classify --blocks 2 --method bp --max-iter 1")  # Compiles the kernels.
    pregel = graphframes("propagate", "1m")["seconds"]
    for method, rounds in [("relational", (10, 20)), (GIVEN_BP, (1, 5))]:
        for runner in RUNNERS:
            command = f"classify --method {method} {runner} --tol 0 --max-iter"
            runs = [beside(pregel, "1m", f"{command} {count}") for count in rounds]
            few, many = (run["manifest"]["seconds"][method.split()[0]] for run in runs)
            each = (many - few) / (rounds[1] - rounds[0])
            row("  a further round", seconds=each, ratio=pregel / 10 / each)
    beside(pregel, "1m", "classify")


def embedding() -> None:
    """100k, 5 walks of 40, window 10, 128 dimensions, beside walks and Word2Vec"""
    ours("100k", "embed --method deepwalk --walks 1 --length 3")
    theirs = graphframes("embed", "100k")["seconds"]
    for method in ("deepwalk --walks 5", "spectral"):
        for runner in RUNNERS:
            beside(theirs, "100k", f"embed --method {method} {runner}")


def walking() -> None:
    """1m, 5 walks of 40"""
    ours("100k", "walk --walks 1 --length 3 --q 2 --blocks 2")
    theirs = graphframes("walk", "1m")["seconds"]
    for flags in (*RUNNERS, *(f"{runner} --p 0.5 --q 2" for runner in RUNNERS[1:])):
        beside(theirs, "1m", f"walk --walks 5 {flags}")


def alone() -> None:
    """our side of the three cases above, which is quick to run again"""
    relational = "classify --method relational --tol 0 --max-iter 10"
    works = [("1m", relational), ("100k", "embed --method deepwalk --walks 5")]
    works += [("100k", "embed --method spectral"), ("1m", "walk --walks 5")]
    commands = [(name, f"{command} {runner}") for name, command in works for runner in RUNNERS]
    for name, command in [*commands, ("1m", "classify")]:
        if wanted(command):
            run = ours(name, command)
            row(command, seconds=run["seconds"], peak_mb=run["peaks"]["task"] >> 20)


def startup() -> None:
    """the whole process on Cora, beside a script that starts Spark and runs one mapInArrow"""
    with tempfile.TemporaryDirectory() as scratch:
        table("cora_planetoid", "labels")[:140].to_parquet(f"{scratch}/labels.parquet")
        environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}

        def seconds(*arguments: object, **more: str) -> float:
            command = [sys.executable, *map(str, arguments)]
            return timed(
                subprocess.run, command, env=environment | more, capture_output=True, check=True
            )[1]

        bare = min(seconds("-c", BARE) for _ in range(2))
        classify = [
            "-m",
            "graphlab_spark",
            "classify",
            "--edges",
            graph_path("cora_planetoid") / "edges.parquet",
        ]
        classify += [
            "--labels",
            f"{scratch}/labels.parquet",
            "--out",
            f"{scratch}/out",
            "--overwrite",
        ]
        for method in ("spreading", "auto"):
            first, later = (
                seconds(*classify, "--method", method, NUMBA_CACHE_DIR=f"{scratch}/{method}")
                for _ in range(2)
            )
            row(
                method,
                seconds=later,
                bare=bare,
                ratio=f"{later / bare:.2f}",
                first_run_adds=first - later,
            )


def formats() -> None:
    """build on 1m, from other forms of the same edges"""
    edges, times = pq.read_table(graph_path("1m") / "edges.parquet"), {}
    as_text = pa.table(
        {
            end: pa.compute.binary_join_element_wise("n", edges[end].cast(pa.string()), "")
            for end in edges.column_names
        }
    )
    with tempfile.TemporaryDirectory() as scratch:
        pq.write_table(edges, f"{scratch}/integers.parquet")
        pq.write_table(as_text, f"{scratch}/strings.parquet")
        pyarrow.csv.write_csv(edges, f"{scratch}/edges.csv")
        for name in ("integers.parquet", "strings.parquet", "edges.csv"):
            times[name] = job("build", "--edges", f"{scratch}/{name}")["seconds"]
            row(name, seconds=times[name], ratio=f"{times[name] / times['integers.parquet']:.2f}")


CASES = [propagation, embedding, walking, alone, startup, formats]
