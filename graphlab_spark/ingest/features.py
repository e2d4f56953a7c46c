"""Checks features as they are read. Every form becomes `values`, with `indices` if sparse."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.ingest.encoders import Columns, NodeEncoder, as_numbers
from graphlab_spark.ingest.statistics import InputStats
from graphlab_spark.ingest.text import count_terms
from graphlab_spark.kernels.arrays import starts

SPARSE_FORMS = ("sparse", "text")


@dataclass(frozen=True)
class FeatureEncoder(NodeEncoder):
    """Encodes features, whose `form` is dense, columns, sparse or text."""

    form: str = "dense"

    @property
    def fields(self) -> list[tuple[str, pa.DataType]]:
        # Columns are standardised later, and may hold large values that differ little.
        values = ("values", pa.list_(pa.float64() if self.form == "columns" else pa.float32()))
        return [("indices", pa.list_(pa.int64()))] * (self.form in SPARSE_FORMS) + [values]

    def values(self, columns: Columns, stats: InputStats) -> list[pa.Array]:
        if "text" in columns:
            columns = columns | count_terms(columns["text"])
        given = columns["values"]
        lengths = pc.list_value_length(given).fill_null(0).to_numpy()
        bounds, flat = starts(lengths), given.flatten()
        numbers = as_numbers(flat)

        def node(entry: int) -> object:
            return columns["id"][int(np.searchsorted(bounds, entry, side="right")) - 1].as_py()

        bad = ~(np.abs(numbers) < np.finfo(np.float32).max)
        if self.form == "columns":  # An empty cell stands for the column's mean.
            is_text = not pa.types.is_floating(flat.type)
            empty = flat.is_null(nan_is_null=not is_text)
            if is_text:
                empty = pc.or_(
                    empty, pc.is_in(flat, pa.array(["", "NA", "N/A", "NaN", "nan", "null"]))
                )
            bad &= ~empty.to_numpy(zero_copy_only=False)
        stats.record_bad_rows(
            "{count} value(s) that are not finite numbers, such as {examples}. Fix them, or choose "
            "columns with --feature-columns. For decimal commas, give --features-decimal comma.",
            bad,
            lambda at: f"{flat[at].as_py()!r} at id {node(at)!r}",
        )
        offsets = pa.array(bounds.astype(np.int32))
        kind = self.fields[-1][1].value_type
        values = pa.ListArray.from_arrays(offsets, pa.array(numbers).cast(kind, safe=False))
        if self.form not in SPARSE_FORMS:
            if lengths.any():
                stats.see_largest("width", int(lengths.max()))
                stats.see_largest("-width", -int(lengths[lengths > 0].min()))
            return [values]
        return [pa.ListArray.from_arrays(offsets, self._indices(columns, lengths, stats)), values]

    def _indices(self, columns: Columns, lengths: np.ndarray, stats: InputStats) -> np.ndarray:
        """A row without indices is dense, as an ML vector may be."""
        given, bounds = columns["indices"], starts(lengths)
        indices = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
        counts = pc.list_value_length(given).fill_null(-1).to_numpy()
        flat = given.flatten().fill_null(-1).to_numpy()
        bad = (counts >= 0) & (counts != lengths)
        bad[np.repeat(np.arange(len(counts)), np.maximum(counts, 0))[flat < 0]] = True
        stats.record_bad_rows(
            "{count} row(s) whose indices are negative, null or not as many as their values, "
            "such as the id(s) {examples}. Give one index, from 0, for each value.",
            bad,
            lambda at: repr(columns["id"][at].as_py()),
        )
        if not bad.any():
            indices[np.repeat(counts >= 0, lengths)] = flat
        stats.see_largest("width", int(indices.max(initial=-1)) + 1)
        return indices
