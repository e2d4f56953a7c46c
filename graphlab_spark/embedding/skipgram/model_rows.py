"""The rows of a skip-gram model that is spread over blocks: sending them, and merging changes.

A row is a node's input vector and its context vector, so `values` are nodes × 2 × dim and `scales`
nodes × 2. Owners keep 16 bits a value. Copies and changes travel in 8. A change is measured from
the rounded copy, so the rounding of a copy never reaches the owner.
"""

import numpy as np

from graphlab_spark.embedding.skipgram.gradients import padded
from graphlab_spark.kernels import Array, aligned_zeros, inline, kernel, over_spans, uint64
from graphlab_spark.kernels.arrays import starts
from graphlab_spark.kernels.compact import Compact, compact
from graphlab_spark.kernels.lanes import fma, load, repeat, total

_F = np.float32
_LARGEST_KEPT, _LARGEST_SENT = 32767, 127
_OFFSET = 1.3


def first_rows(start: Array, mean: Array) -> Compact:
    """The start, with inputs and contexts moved to opposite sides of the origin along its `mean`.

    Two random nodes then have a low score, as in a trained model. A lone block learns that from its
    first walks, but many blocks would all spend whole rounds on it.
    """
    length = float(np.linalg.norm(mean))
    offset = mean * (max(length, _OFFSET) / max(length, 1e-30))
    shifts = np.stack([offset - mean, -offset - mean]).astype(_F)
    out = _empty(len(start), start.shape[1], np.int16)

    def fill(s: slice) -> None:
        for side, shift in enumerate(shifts):
            rows = compact(start[s] + shift)
            out.values[s, side], out.scales[s, side] = rows.values, rows.scales

    over_spans(fill, len(start))
    return out


def copies(kept: Compact, rows: Array) -> Compact:
    out = _empty(len(rows), kept.values.shape[2])
    given = kept.values, kept.scales
    over_spans(lambda s: _copy(*given, rows[s], out.values[s], out.scales[s]), len(rows))
    return out


def expanded(rows: Compact) -> tuple[Array, Array]:
    """The inputs and the contexts, as the tile kernel trains them."""
    shape = len(rows), padded(rows.values.shape[2])
    inputs, contexts = aligned_zeros(*shape), aligned_zeros(*shape)
    over_spans(lambda s: _expand(rows.values[s], rows.scales[s], inputs[s], contexts[s]), len(rows))
    return inputs, contexts


def changes(before: Compact, inputs: Array, contexts: Array) -> Compact:
    out = _empty(len(before), before.values.shape[2])

    def subtract(s: slice) -> None:
        for side, after in enumerate((inputs[s], contexts[s])):
            _subtract(before.values[s], before.scales[s], after, side, out.values[s], out.scales[s])

    over_spans(subtract, len(before))
    return out


def merge(kept: Compact, rows: Array, changed: Compact) -> None:
    """Apply the changes δ that several blocks made to a vector, each unaware of the others.

    Changes at right angles are independent, so they are added. Parallel ones correct the same
    error, and their sum would overshoot, so they are averaged. Multiplying the sum by the smaller
    of 1 and Σ‖δ‖² / ‖Σδ‖² does both.
    """
    order, ends = np.argsort(rows, kind="stable"), starts(np.bincount(rows, minlength=len(kept)))

    def run(s: slice) -> None:
        given = ends[s.start : s.stop + 1], order, changed.values, changed.scales
        _merge(*given, kept.values[s], kept.scales[s])

    over_spans(run, len(kept))


def cut(rows: Compact, ends: Array) -> list[Compact]:
    """The rows between each two neighbours of `ends`."""
    return list(map(Compact, np.split(rows.values, ends[1:-1]), np.split(rows.scales, ends[1:-1])))


def _empty(rows: int, dim: int, dtype: type = np.int8) -> Compact:
    return Compact(np.empty((rows, 2, dim), dtype), np.empty((rows, 2), _F))


@inline
def _round(vector: Array, bits: Array, largest: int, values: Array, row: int, side: int) -> float:
    """Store a vector, whose view as int32 is `bits`, and return its scale."""
    top = np.int32(0)
    for c in range(len(vector)):
        top = max(top, np.int32(bits[c] & 0x7FFFFFFF))
    scale = _F(max(float(np.int32(top).view(_F)), 1e-30) / largest)
    inverse = _F(1) / scale
    for c in range(len(vector)):
        values[row, side, c] = np.int32(np.rint(vector[c] * inverse))
    return float(scale)


@kernel
def _copy(kept: Array, kept_scales: Array, rows: Array, values: Array, scales: Array) -> None:
    shrink = _F(_LARGEST_SENT / _LARGEST_KEPT)
    for i in range(len(rows)):
        row = uint64(rows[i])
        for side in range(2):
            scales[i, side] = kept_scales[row, side] / shrink
            for c in range(values.shape[2]):
                values[i, side, c] = np.int32(np.rint(_F(kept[row, side, c]) * shrink))


@kernel
def _expand(values: Array, scales: Array, inputs: Array, contexts: Array) -> None:
    for i in range(len(values)):
        _expand_row(values, scales, i, 0, inputs)
        _expand_row(values, scales, i, 1, contexts)


@inline
def _expand_row(values: Array, scales: Array, row: int, side: int, out: Array) -> None:
    scale = scales[row, side]
    for c in range(values.shape[2]):
        out[uint64(row), uint64(c)] = _F(values[uint64(row), side, uint64(c)]) * scale


@kernel
def _subtract(
    old: Array, old_scales: Array, new: Array, side: int, values: Array, scales: Array
) -> None:
    change = np.empty(old.shape[2], _F)
    bits = change.view(np.int32)
    for i in range(len(old)):
        scale = old_scales[i, side]
        for c in range(len(change)):
            change[c] = new[i, c] - _F(old[i, side, c]) * scale
        scales[i, side] = _round(change, bits, _LARGEST_SENT, values, i, side)


@kernel
def _merge(
    ends: Array, order: Array, changed: Array, changed_scales: Array, values: Array, scales: Array
) -> None:
    memory = np.zeros(-(-values.shape[2] // 8) * 8, _F)  # Whole lanes, for the squared length.
    summed = memory[: values.shape[2]]
    bits = summed.view(np.int32)
    for i in range(len(values)):
        for side in range(2 if ends[i + 1] > ends[i] else 0):
            for c in range(len(summed)):
                summed[c] = 0
            squares = 0.0
            for at in range(ends[i], ends[i + 1]):
                sent = uint64(order[at])
                scale, square = changed_scales[sent, side], np.int32(0)
                for c in range(len(summed)):
                    value = np.int32(changed[sent, side, c])
                    summed[c] += _F(value) * scale
                    square = np.int32(square + value * value)
                squares += float(square) * scale * scale
            lanes = repeat(0)
            for c in range(0, len(memory), 8):
                lanes = fma(load(memory, c), load(memory, c), lanes)
            share, scale = _F(min(squares / max(total(lanes), 1e-30), 1.0)), scales[i, side]
            for c in range(len(summed)):
                summed[c] = _F(values[i, side, c]) * scale + share * summed[c]
            scales[i, side] = _round(summed, bits, _LARGEST_KEPT, values, i, side)
