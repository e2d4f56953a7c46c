"""Skip-gram with negative sampling, as matrix products.

A *tile* is a stretch of a walk, with its context and a few negatives that the whole stretch
shares. One product gives all of its scores and two more give its gradients. The tiles of a
minibatch are computed against the same vectors and then applied in a fixed order, so the result is
the same on any number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from graphlab_spark.embedding.skipgram.gradients import (
    add_damped,
    eight_scores,
    fetch,
    gather,
    sigmoid,
    two_steps,
)
from graphlab_spark.kernels import Array, aligned_zeros, inline, kernel
from graphlab_spark.kernels.barrier import in_step, wait_for_all
from graphlab_spark.kernels.lanes import (
    absolute,
    fma,
    load,
    load_first,
    logarithm,
    repeat,
    store,
    total,
)
from graphlab_spark.kernels.random_draws import below, draw, resolve
from graphlab_spark.kernels.threads import thread_count

CENTRES = 40
_LOSS_EVERY = 61  # The loss needs logarithms, so it is measured on a sample of the tiles.
_F: Any = np.float32


class SkipGram(NamedTuple):
    """The model: two vectors for each node, and the distribution of the negatives."""

    inputs: Array  # float32, nodes × dim
    contexts: Array
    curvature: Array  # float32, 2 × nodes; zero between minibatches
    noise: Array  # an alias table over the rows of `contexts`


class Tiles(NamedTuple):
    """Some walks, cut into tiles."""

    tokens: Array  # uint32 rows of the model
    spans: Array  # int64, tiles × 4: where the centres start and stop, then the contexts
    rates: Array  # float32, the learning rate of each tile
    first: int  # The number of the first tile, which keys its negatives.


class Minibatch(NamedTuple):
    """The gradient steps of some tiles. Side 0 is the inputs, and side 1 the contexts."""

    band: Array  # the weight of a context from `window` places before its centre to as many after
    shared: int  # negatives a tile: a multiple of 8
    sizes: Array  # 2 × tiles
    nodes: Array  # 2 × tiles × rows
    curvature: Array  # 2 × tiles × rows
    steps: Array  # 2 × tiles × rows × dim
    losses: Array  # tiles × (loss, pairs)


def new_minibatch(nodes: int, band: Array, shared: int, dim: int) -> Minibatch:
    # A minibatch should meet a small group of the nodes; a larger one keeps more threads busy.
    tiles = 8 if nodes < 5_000 else 32 if nodes < 500_000 else 128
    shape = (2, tiles, shared + CENTRES + len(band) + 7)  # Lanes may run over by 7.
    return Minibatch(
        band,
        shared,
        np.zeros((2, tiles), np.int64),
        np.zeros(shape, np.uint32),
        np.zeros(shape, _F),
        aligned_zeros(*shape, dim),
        np.zeros((tiles, 2)),
    )


def window_weights(window: int) -> Array:
    """At index `window + d`, how often word2vec's random window reaches d steps away."""
    distance = np.abs(np.arange(-window, window + 1))
    return ((window + 1 - distance) / window * (distance > 0)).astype(_F)


def train(model: SkipGram, tiles: Tiles, batch: Minibatch, negative: int, seed: np.uint64) -> None:
    threads = min(thread_count(), batch.sizes.shape[1])

    def run(thread: int, barrier: Array) -> None:
        gathered = aligned_zeros(2, *batch.steps.shape[2:])
        _train(model, tiles, batch, _F(negative), seed, gathered, barrier, thread, threads)

    in_step(run, threads)


@kernel
def _train(
    model: SkipGram,
    tiles: Tiles,
    batch: Minibatch,
    negative: float,
    seed: int,
    gathered: Array,
    barrier: Array,
    thread: int,
    threads: int,
) -> None:
    """One thread's share of the work. All `threads` must run at the same time."""
    size, capacity = batch.nodes.shape[1:]
    norms, g = np.zeros((2, capacity), _F), np.zeros(CENTRES * capacity, _F)
    for start in range(0, len(tiles.spans), size):
        count = min(size, len(tiles.spans) - start)
        for slot in range(thread, count, threads):
            tile = start + slot
            _list_nodes(model.noise, tiles, tile, seed, batch, slot)
            for side, vectors in enumerate((model.inputs, model.contexts)):
                nodes = batch.nodes[side, slot]
                gather(vectors, nodes, batch.sizes[side, slot], gathered[side], norms[side])
            shift = batch.shared + tiles.spans[tile, 0] - tiles.spans[tile, 2]
            measures = tile % _LOSS_EVERY == 0
            _gradient(gathered, norms, shift, negative, tiles.rates[tile], measures, batch, slot, g)
            _steps(gathered, g, len(batch.band) // 2, shift, batch, slot)
        if not wait_for_all(barrier, threads):
            return
        for side, vectors in enumerate((model.inputs, model.contexts)):
            _apply(vectors, model.curvature[side], batch, side, count, thread, threads)
        if not wait_for_all(barrier, threads):
            return


@inline
def _list_nodes(
    noise: Array, tiles: Tiles, tile: int, seed: int, batch: Minibatch, slot: int
) -> None:
    key = draw(seed, tiles.first + tile)
    for i in range(batch.shared):
        bits = draw(key, i)
        batch.nodes[1, slot, i] = resolve(noise, below(bits, len(noise)), 0, bits)
    for side in range(2):
        start, stop = tiles.spans[tile, 2 * side], tiles.spans[tile, 2 * side + 1]
        for i in range(stop - start):
            batch.nodes[side, slot, side * batch.shared + i] = tiles.tokens[start + i]
        batch.sizes[side, slot] = side * batch.shared + stop - start


@inline
def _gradient(
    gathered: Array,
    norms: Array,
    shift: int,
    negative: float,
    rate: float,
    measures: bool,
    batch: Minibatch,
    slot: int,
    g: Array,
) -> None:
    """g = rate · weight · (label − σ(score)), and each row's and column's Σ |g| ‖other row‖².

    Centre i is itself column i + shift.
    """
    x, c, curvatures = gathered[0], gathered[1], batch.curvature[1, slot]
    band = batch.band
    window, capacity = len(band) // 2, len(c)
    for at in range(len(g)):
        g[at] = 0
    for j in range(capacity):
        curvatures[j] = 0
    for i in range(batch.sizes[0, slot]):
        start = max(i + shift - window, batch.shared)
        stop = min(i + shift + window + 1, batch.sizes[1, slot])
        curvature, weights, pairs = repeat(0), repeat(0), repeat(0)
        # First the window, whose weights tell how much the negatives weigh.
        for group in range((stop - start + 7) // 8 + batch.shared // 8):
            j, label = start + 8 * group, repeat(1)
            if j < stop:
                weights = load_first(band, j - i - shift + window, stop - j)
                pairs = pairs + weights
            else:
                j, label = (j - stop) // 8 * 8, repeat(0)
                weights = repeat(total(pairs) * negative / batch.shared)
            error = label - sigmoid(eight_scores(x, i, c, j))
            step = repeat(rate) * weights * error
            store(g, i * capacity + j, step)
            curvature = fma(absolute(step), load(norms, capacity + j), curvature)
            store(curvatures, j, fma(absolute(step), repeat(norms[0, i]), load(curvatures, j)))
            if measures:
                batch.losses[slot, 0] -= total(weights * logarithm(repeat(1) - absolute(error)))
        batch.curvature[0, slot, i] = total(curvature)
        batch.losses[slot, 1] += total(pairs) * measures


@inline
def _steps(gathered: Array, g: Array, window: int, shift: int, batch: Minibatch, slot: int) -> None:
    x, c, rows, columns = gathered[0], gathered[1], batch.sizes[0, slot], batch.sizes[1, slot]
    for_centres, for_contexts = batch.steps[0, slot], batch.steps[1, slot]
    for i in range(0, rows, 2):
        near = max(i + shift - window, batch.shared), min(i + shift + window + 2, columns)
        two_steps(g, (len(c), 1), i, ((0, batch.shared), near), c, for_centres)
    for j in range(0, columns, 2):
        near = max(j - shift - window, 0), min(j - shift + window + 2, rows)
        two_steps(
            g, (1, len(c)), j, ((0, 0), (0, rows) if j < batch.shared else near), x, for_contexts
        )


@inline
def _apply(
    vectors: Array,
    curvature: Array,
    batch: Minibatch,
    side: int,
    count: int,
    thread: int,
    threads: int,
) -> None:
    """Add the steps of this thread's nodes."""
    capacity, dim = batch.steps.shape[2:]
    nodes, curvatures = batch.nodes[side].reshape(-1), batch.curvature[side].reshape(-1)
    steps = batch.steps[side].reshape(-1, dim)
    mine, found = np.empty(count * capacity + 1, np.uint64), 0
    for slot in range(count):
        for at in range(slot * capacity, slot * capacity + batch.sizes[side, slot]):
            mine[found] = at
            found += ((np.int64(nodes[at] >> 4) & 0xFF) * threads) >> 8 == thread
    for k in range(found):
        curvature[nodes[mine[k]]] += curvatures[mine[k]]
    for k in range(found):
        coming, node = mine[min(k + 4, found - 1)], nodes[mine[k]]
        fetch(vectors, nodes[coming])
        fetch(steps, coming)
        add_damped(vectors, node, steps, np.int64(mine[k]), curvature[node])
    for k in range(found):
        curvature[nodes[mine[k]]] = 0
