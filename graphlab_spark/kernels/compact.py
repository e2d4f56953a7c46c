"""Vectors rounded to 16 bits a value, which halves what blocks send and what a product fetches.

Each row has a scale of its own, so a value is off by at most 1/65,000 of its row's largest.
"""

from dataclasses import dataclass

import numpy as np

from graphlab_spark.kernels.arrays import joined
from graphlab_spark.kernels.compiling import Array, aligned_zeros, kernel
from graphlab_spark.kernels.threads import over_spans

_LARGEST = 32767


@dataclass(frozen=True)
class Compact:
    """Rows of small integers. A row times its scale is the vector that it stands for."""

    values: Array  # int16, nodes × width
    scales: Array  # float32

    @staticmethod
    def concatenate(many: list["Compact"]) -> "Compact":
        return Compact(joined([c.values for c in many]), joined([c.scales for c in many]))

    def __len__(self) -> int:
        return len(self.scales)

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.scales.nbytes

    def take(self, rows: Array) -> "Compact":
        return Compact(self.values.take(rows, axis=0), self.scales.take(rows))


def compact(vectors: Array) -> Compact:
    vectors = np.ascontiguousarray(vectors, np.float32)
    out = Compact(aligned_zeros(*vectors.shape, dtype=np.int16), np.empty(len(vectors), np.float32))
    over_spans(lambda s: _round_rows(vectors[s], out.values[s], out.scales[s]), len(vectors))
    return out


@kernel
def _round_rows(vectors: Array, values: Array, scales: Array) -> None:
    bits = vectors.view(np.int32)  # Without its sign, a float's bits are ordered as it is.
    for i in range(len(vectors)):
        top = np.int32(0)
        for c in range(vectors.shape[1]):
            top = max(top, np.int32(bits[i, c] & 0x7FFFFFFF))
        scales[i] = max(float(np.int32(top).view(np.float32)), 1e-30) / _LARGEST
        inverse = np.float32(1) / scales[i]
        for c in range(vectors.shape[1]):
            values[i, c] = np.int16(np.int32(np.rint(vectors[i, c] * inverse)))
