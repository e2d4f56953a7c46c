"""Randomized singular value decompositions, through small Gram matrices (Halko et al., 2011)."""

import numpy as np

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import power
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.random_draws import stream
from graphlab_spark.linalg.products import Operator
from graphlab_spark.linalg.tall import Tall, inner, random_rows, times, total_inner

OVERSAMPLE = 16
_COLLECTED_BYTES = 4 << 20
_POWER_STEPS = 4
# A Gram matrix of float32 rows cannot tell smaller singular values from zero.
_NOISE = 1e-3
_EXACT_NODES, _PROBES = 500, 32


def axes(gram: Array, rank: int) -> tuple[Array, Array]:
    """The top singular values and right vectors of a matrix with this Gram matrix.

    There are always `rank` of them: zeros stand for those that the matrix lacks.
    """
    squares, vectors = np.linalg.eigh(gram)
    values, vectors = np.sqrt(np.maximum(squares[::-1][:rank], 0)), vectors[:, ::-1][:, :rank]
    real = values > _NOISE * values[0]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    missing = rank - len(values)
    vectors = np.pad(vectors * signs * real, ((0, 0), (0, missing)))
    return np.pad(values * real, (0, missing)), vectors


def principal(engine: Engine, tall: Blocks[Array], rank: int, exponent: float) -> Blocks[Array]:
    """U Σ^exponent of a dense tall matrix. With an exponent of 0, that is an orthonormal basis."""
    if 8 * (rank + OVERSAMPLE) ** 2 * engine.blocks <= _COLLECTED_BYTES:
        gram = engine.total(engine.map(inner, tall, tall))  # A shuffle would carry `tall` along.
    else:
        gram = total_inner(engine, tall, tall)
    values, vectors = axes(gram, rank)
    return engine.map(times, tall, vectors * power(values, exponent - 1))


def dominant_basis(
    graph: BlockGraph, operators: list[Operator], width: int, seed: int
) -> Blocks[Array]:
    """Subspace iteration: apply each operator in turn to random rows, and keep them orthonormal."""
    engine = graph.engine
    basis = engine.map(random_rows, graph.positions(), width, stream(seed, "basis"))
    for done, operator in enumerate(operators, 1):
        basis = operator(basis)
        basis = principal(engine, basis, width, 0)
        engine.progress(done, len(operators), "steps")
    engine.progress(0, 0, "")  # What follows is not counted in steps.
    return basis


def squared_norm(graph: BlockGraph, operator: Operator, seed: int) -> float:
    """‖M‖², exact for a few hundred nodes, and otherwise estimated from random signs."""
    engine, exact = graph.engine, graph.node_count <= _EXACT_NODES
    nodes, key = graph.node_count if exact else 0, stream(seed, "probes")
    product = operator(engine.map(_probes, graph.positions(), nodes, key))
    return float(np.trace(total_inner(engine, product, product)))


def _probes(positions: Array, nodes: int, key: np.uint64) -> Array:
    if nodes:
        return np.eye(nodes, dtype=np.float32)[positions]
    return np.sign(random_rows(positions, _PROBES, key)) / np.float32(np.sqrt(_PROBES))


def right_vectors(
    engine: Engine, tall: Blocks[Tall], width: int, rank: int, seed: int
) -> tuple[Array, Array]:
    """The top singular values and right vectors of a tall matrix with `width` columns."""
    if width <= 2 * (rank + OVERSAMPLE):
        basis = np.eye(width)
    else:
        basis = np.random.default_rng(seed).standard_normal((width, rank + OVERSAMPLE))
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(total_inner(engine, tall, engine.map(times, tall, basis)))[0]
    reduced = engine.map(times, tall, basis)
    values, vectors = axes(total_inner(engine, reduced, reduced), rank)
    return values, basis @ vectors
