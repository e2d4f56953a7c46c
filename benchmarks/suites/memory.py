"""Our kernels beside the fastest single-machine tools, with the graph already in memory."""

import itertools
import json
import tempfile
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import support

import graphlab_spark as gl
from benchmarks.harness import CORES, graph_path, peer, row, table, timed
from graphlab_spark.kernels.threads import use_threads
from graphlab_spark.walks import local
from graphlab_spark.walks.steps import Bias, adjacency_of


def walks() -> None:
    """millions of steps a second on 1m, in walks of 40"""
    biases = [
        (1, 1),
        *(pair for pair in itertools.product((0.25, 1, 4), repeat=2) if pair != (1, 1)),
    ]
    biases += [(100, 0.01), (0.01, 100), (100, 100)]
    arguments = graph_path("1m") / "edges.parquet", json.dumps(biases)
    grape, pecanpy = peer("grape", *arguments, 200_000), peer("pecanpy", *arguments)
    adjacency = adjacency_of(
        support.block_graph(table("1m", "edges")).links.rows.inner[0], np.empty(0)
    )
    for (p, q), *theirs in zip(biases, grape, pecanpy, strict=True):
        walk = partial(local.paths, adjacency, Bias(1 / p, 1 / q, False), np.uint64(0))
        with use_threads(CORES):
            walk(np.arange(10), 40)
            ours = 400_000 * 39 / timed(walk, np.arange(400_000), 40)[1] / 1e6
        row(
            f"p {p}, q {q}", ours=ours, grape=theirs[0], pecanpy=theirs[1], ratio=ours / max(theirs)
        )


def spectral() -> None:
    """seconds at 128 dimensions"""
    support.embed([(0, 1)], gl.Spectral())
    for name in ("100k", "1m"):
        with tempfile.NamedTemporaryFile() as file:
            theirs = peer("pycleora", graph_path(name) / "edges.parquet", file.name, 128)
        graph = support.block_graph(table(name, "edges"))
        with use_threads(CORES):
            ours = timed(gl.Spectral().vectors, graph)[1]
        row(name, ours=ours, pycleora=theirs, ratio=theirs / ours)


def growth() -> None:
    """tadw and aane with 200 features, from 100k to 1m: seconds, and peak MB of arrays"""
    for method in (gl.TADW(), gl.AANE()):
        found = []
        for name in ("100k", "1m"):
            ids = table(name, "truth").id
            values = np.random.default_rng(0).random((len(ids), 200), np.float32)
            graph = support.block_graph(
                table(name, "edges"), features=pd.DataFrame({"id": ids, "values": list(values)})
            )
            tracemalloc.start()
            with use_threads(CORES):
                found.append(
                    (timed(method.vectors, graph)[1], tracemalloc.get_traced_memory()[1] / 1e6)
                )
            tracemalloc.stop()
            row(f"{method.name} {name}", seconds=found[-1][0], peak_mb=found[-1][1])
        row(
            method.name,
            time_ratio=found[1][0] / found[0][0],
            memory_ratio=found[1][1] / found[0][1],
        )


def beliefs() -> None:
    """peak memory of bp on 1m, in units of arcs × classes × 4 bytes"""
    labels = table("1m", "labels")

    class Traced(gl.BeliefPropagation):
        def predict(self, problem):
            tracemalloc.start()
            result = super().predict(problem)
            unit = problem.graph.arc_count * len(problem.classes) * 4
            row("bp", units=f"{tracemalloc.get_traced_memory()[1] / unit:.2f}")
            tracemalloc.stop()
            return result

    support.classify(table("1m", "edges"), labels, Traced(), threads=CORES)


CASES = [walks, spectral, growth, beliefs]
