"""Finds outliers and mixed units in features, from a sample of their rows."""

from dataclasses import dataclass

import numpy as np

from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import starts
from graphlab_spark.linalg.tall import Tall, row_norms

_BULK = 0.9  # The quantile up to which values are taken to be ordinary.
_FAR = 3  # times that quantile
_HEAVY_TAIL = 5  # that quantile over the median
_RESCALED_LENGTH = 0.2  # against the length of the rest of its row


@dataclass(frozen=True)
class SoftClip:
    """For each column, an increasing function that draws far values in and leaves others alone."""

    centre: Array
    log_unit: Array  # A column with a heavy tail goes on a log scale, in this unit. Otherwise 0.
    knee: Array  # Values further than this from the centre stay within twice as far.

    @staticmethod
    def fit(sample: Array, centred: bool = True) -> "SoftClip":
        """NaN stands for a missing value."""
        centre = np.ma.median(np.ma.masked_invalid(sample), axis=0).filled(0) * centred
        median, bulk = _magnitudes(np.nan_to_num(sample - centre), 0.5, _BULK)
        unit = np.where(bulk > _HEAVY_TAIL * median, median, 0)
        return SoftClip(centre, unit, np.where(bulk > 0, _FAR * _logged(bulk, unit), np.inf))

    def __call__(self, rows: Array) -> Array:
        values = _logged(rows - self.centre, self.log_unit)
        far = np.nonzero(np.abs(values) > self.knee)
        knee = self.knee[far[1]]
        values[far] = np.sign(values[far]) * knee * (2 - knee / np.abs(values[far]))
        return values


@dataclass(frozen=True)
class LargeColumns:
    """The columns of a vector that are in a far larger unit than the rest, and their new scale."""

    columns: Array
    clip: SoftClip
    mean: Array
    scale: Array

    @staticmethod
    def fit(sample: Tall) -> "LargeColumns | None":
        is_large = _in_larger_units(sample)
        if not is_large.any():
            return None
        columns, is_dense = np.flatnonzero(is_large), isinstance(sample, np.ndarray)
        given = (sample[:, columns] if is_dense else sample[:, columns].toarray()).astype(float)
        clip = SoftClip.fit(given, centred=is_dense)
        values = clip(given)
        mean = values.mean(axis=0) * is_dense
        counts = np.maximum(np.count_nonzero(values - mean, axis=0), 1)
        spread = np.sqrt(((values - mean) ** 2).sum(axis=0) / counts)
        length = _RESCALED_LENGTH * usual_length(sample[:, np.flatnonzero(~is_large)], 0.5)
        return LargeColumns(columns, clip, mean, length / np.where(spread > 0, spread, np.inf))

    def __call__(self, rows: Tall) -> Tall:
        rows = rows.copy()
        if isinstance(rows, np.ndarray):
            rows[:, self.columns] = (self.clip(rows[:, self.columns]) - self.mean) * self.scale
            return rows
        entries = np.flatnonzero(np.isin(rows.indices, self.columns))
        at, whole = np.searchsorted(self.columns, rows.indices[entries]), self.clip
        each = SoftClip(whole.centre[at], whole.log_unit[at], whole.knee[at])
        rows.data[entries] = each(rows.data[None, entries])[0] * self.scale[at]
        return rows


def usual_length(sample: Tall, quantile: float = _BULK) -> float:
    """A quantile of the lengths of the rows that are not all zeros."""
    lengths = row_norms(sample.astype(np.float64))
    return (
        float(np.quantile(lengths[lengths > 0], quantile, method="lower")) if lengths.any() else 1
    )


def shortened(rows: Array, usual: float) -> Array:
    """Divide the rows by the usual length, and cut those that are far longer to a limit."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return rows / np.maximum(lengths / _FAR, usual).astype(np.float32)[:, None]


def _logged(values: Array, unit: Array) -> Array:
    logged = np.flatnonzero(unit)
    values = values.astype(np.float64)
    values[..., logged] = np.arcsinh(values[..., logged] / unit[logged])
    return values


def _magnitudes(sample: Tall, *quantiles: float) -> list[Array]:
    """Quantiles of each column's absolute values, without its zeros."""
    from scipy.sparse import coo_array

    entries = coo_array(sample)
    bits = np.abs(entries.data).astype(np.float32).view(np.uint32)
    ordered = np.sort(entries.col.astype(np.uint64) << np.uint64(32) | bits)
    values = np.append(ordered.astype(np.uint32).view(np.float32), 0).astype(np.float64)
    counts = np.bincount(entries.col, minlength=sample.shape[1])
    places = (starts(counts)[:-1] + (q * (counts - 1)).astype(int) for q in quantiles)
    return [values[np.where(counts > 0, at, -1)] for at in places]


def _in_larger_units(sample: Tall) -> Array:
    """Which columns are in a far larger unit than the rest, as a price is beside flags.

    The first dimensions of an embedding may also be much larger than its last, and must stay so.
    They differ in that they have both signs, and no wide gap separates them from the others.
    """
    (size,) = _magnitudes(sample, _BULK)
    positive, negative = (sample > 0).sum(axis=0), (sample < 0).sum(axis=0)
    counts = positive + negative
    is_common = counts >= max(0.02 * sample.shape[0], 3)
    if not is_common.any():
        return is_common
    # Most columns may be large, so those near unit scale are the measure if there are any.
    near_one = (counts > 0) & (size > 1e-3) & (size < 10)
    measure = near_one if counts[near_one].sum() > sample.shape[0] / 2 else counts > 0
    usual = np.quantile(size[measure], 0.5, method="lower")
    ladder = np.append(usual, np.sort(size[is_common & (size > usual)]))
    past_gap = size >= ladder[1:][ladder[1:] > 10 * ladder[:-1]].min(initial=np.inf)
    one_signed = np.minimum(positive, negative) <= 0.05 * counts
    is_large = is_common & (past_gap | one_signed & (size > 4 * usual))
    rest = usual_length(sample[:, np.flatnonzero(~is_large)], 0.5)
    return is_large & (size * np.sqrt(counts / sample.shape[0]) > rest)
