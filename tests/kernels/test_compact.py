import numpy as np
import pytest

from graphlab_spark.kernels.compact import compact


@pytest.mark.parametrize("width", [1, 8, 13, 144])
def test_a_compact_row_keeps_its_digits_at_any_scale(width):
    scales = np.array([[0], [1e-25], [1e-6], [1], [1e30]])
    rows = (np.random.default_rng(width).normal(size=(5, width)) * scales).astype(np.float32)
    rounded = compact(rows)
    error = np.abs(rounded.values * rounded.scales[:, None] - rows)
    assert (error <= np.abs(rows).max(axis=1, keepdims=True) / 64_000).all()
