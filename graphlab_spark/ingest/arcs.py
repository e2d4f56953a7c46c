"""Decodes the `arcs` table of a saved graph."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphlab_spark.graph.assembly import Entries
from graphlab_spark.ingest.encoders import Columns, Encoder
from graphlab_spark.ingest.statistics import InputStats
from graphlab_spark.kernels import Array


@dataclass(frozen=True)
class ArcEncoder(Encoder):
    """Turns the compressed rows of a saved graph into pairs of node positions."""

    weighted: bool = False

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([("pair", pa.int64())] + [("weight", pa.float32())] * self.weighted)

    def prepare(self, columns: Columns, stats: InputStats) -> pa.Table:
        def array(name: str, dtype: str) -> Array:
            return np.frombuffer(b"".join(columns[name].to_pylist()), dtype)

        rows = np.repeat(array("rows", "<u4"), array("counts", "<u4"))
        pairs, weights = Entries.of(rows, array("columns", "<u4")).pairs, array("weights", "<f4")
        return pa.table([pairs.view(np.int64)] + [weights] * self.weighted, schema=self.schema)
