"""EDGES BIASES WALKS: GRAPE's millions of steps a second, for each (p, q) in a JSON list."""

import json
import sys
import tempfile
import time

import pyarrow.csv
import pyarrow.parquet
from ensmallen import Graph

with tempfile.NamedTemporaryFile(suffix=".csv") as file:
    pyarrow.csv.write_csv(
        pyarrow.parquet.read_table(sys.argv[1]),
        file.name,
        pyarrow.csv.WriteOptions(include_header=False),
    )
    graph = Graph.from_csv(
        directed=False,
        edge_path=file.name,
        edge_list_separator=",",
        edge_list_header=False,
        sources_column_number=0,
        destinations_column_number=1,
        verbose=False,
    )
graph.enable()  # Its faster and larger form.
rates = []
for p, q in json.loads(sys.argv[2]):
    started = time.perf_counter()
    walks = graph.random_walks(
        int(sys.argv[3]), walk_length=40, return_weight=1 / p, explore_weight=1 / q
    )
    rates.append(len(walks) * 39 / (time.perf_counter() - started) / 1e6)
print(json.dumps(rates))
