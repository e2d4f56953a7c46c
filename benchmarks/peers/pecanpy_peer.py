"""EDGES BIASES: PecanPy's millions of steps a second, in its walk kernel alone."""

import json
import sys
import time

import numpy as np
import pandas as pd
from numba_progress import ProgressBar
from pecanpy import pecanpy

edges = pd.read_parquet(sys.argv[1])
ends, ids = pd.factorize(np.concatenate([edges.src, edges.dst]))
arcs = np.unique(ends << 32 | np.roll(ends, len(edges)))
indptr = np.searchsorted(arcs >> 32, np.arange(len(ids) + 1)).astype(np.uint32)
rates = []
for p, q in json.loads(sys.argv[2]):
    graph = (pecanpy.FirstOrderUnweighted if p == q == 1 else pecanpy.SparseOTF)(p=p, q=q)
    graph.indptr, graph.indices, graph.data = (
        indptr,
        arcs.astype(np.uint32),
        np.ones(len(arcs), np.float32),
    )
    kernels = graph.get_has_nbrs(), graph.get_move_forward()
    for count in (10, 400_000 if p == q == 1 else 5_000):  # The first call compiles.
        starts = np.random.default_rng(0).integers(len(ids), size=count).astype(np.uint32)
        with ProgressBar(total=count, disable=True) as progress:
            started = time.perf_counter()
            graph._random_walks(count, 39, 0, starts, *kernels, progress)
            seconds = time.perf_counter() - started
    rates.append(count * 39 / seconds / 1e6)
print(json.dumps(rates))
