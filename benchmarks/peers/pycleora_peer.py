"""EDGES OUT DIM: seconds for pycleora at its defaults. Building its graph is not timed."""

import json
import sys
import time

import pandas as pd
from pycleora import SparseMatrix, embed

edges = pd.read_parquet(sys.argv[1]).query("src != dst")
lines = (f"{a} {b}" for a, b in zip(edges.src, edges.dst, strict=True))
graph = SparseMatrix.from_iterator(lines, "complex::reflexive::node")
started = time.perf_counter()
vectors = embed(graph, feature_dim=int(sys.argv[3]))
seconds = time.perf_counter() - started
pd.DataFrame(
    {"vector": list(vectors[:200_000])}, index=list(map(int, graph.entity_ids[:200_000]))
).to_parquet(sys.argv[2])
print(json.dumps(seconds))
