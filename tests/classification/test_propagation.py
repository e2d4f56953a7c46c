import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import adjacency, classify, matrix, one_hot, random_edges

from graphlab_spark import LabelSpreading, Relational

KNOWN = {0: 0, 5: 1, 11: 2, 20: 1}
EXACT = {"tol": 1e-7, "max_iter": 2000}


@pytest.mark.parametrize("blocks", [1, 3, 8])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_relational_is_the_harmonic_solution(blocks, weighted, directed):
    edges = random_edges(1, weighted=weighted)
    a, expected = adjacency(edges, directed=directed), one_hot(KNOWN, 40)
    free = ~expected.any(axis=1)
    laplacian = np.diag(a.sum(axis=1)) - a
    expected[free] = np.linalg.solve(laplacian[free][:, free], a[free] @ expected)
    result = classify(edges, KNOWN, Relational(**EXACT), blocks=blocks, directed=directed)
    assert_allclose(matrix(result.probabilities), expected, atol=1e-4)


@pytest.mark.parametrize("blocks", [1, 3, 8])
@pytest.mark.parametrize("weighted", [False, True])
def test_spreading_is_its_closed_form(blocks, weighted):
    edges = random_edges(2, weighted=weighted)
    a, seeds = adjacency(edges), one_hot(KNOWN, 40)
    scale = a.sum(axis=1) ** -0.5
    expected = np.linalg.solve(np.eye(40) - 0.8 * scale[:, None] * a * scale, seeds)
    expected /= expected.sum(axis=1, keepdims=True)
    expected[list(KNOWN)] = seeds[list(KNOWN)]
    result = classify(edges, KNOWN, LabelSpreading(alpha=0.8, **EXACT), blocks=blocks)
    assert_allclose(matrix(result.probabilities), expected, atol=1e-4)
    assert result.attrs["convergence"]["stopped_by"] == "tol"


@pytest.mark.parametrize("classes", [2, 9, 45])
def test_tol_0_runs_every_round_from_a_uniform_start(classes):
    edges, known = random_edges(3, nodes=150, count=900), {i: i % classes for i in range(90)}
    a, seeds = adjacency(edges), one_hot(known, 150)
    expected = np.full((150, classes), 1 / classes)
    for _ in range(3):
        expected[:90] = seeds[:90]
        expected = a @ expected / a.sum(axis=1, keepdims=True)
    result = classify(edges, known, Relational(tol=0, max_iter=3))
    assert_allclose(matrix(result.probabilities)[90:], expected[90:], atol=1e-6)
    assert result.attrs["convergence"]["rounds"] == 3
    assert not result.attrs["warnings"]


def test_a_hub_takes_the_shares_of_its_seeds():
    known = {i: "x" if i <= 6 else "y" for i in range(1, 9)}
    result = classify([(0, i) for i in known], known, Relational())
    assert_allclose(result.probabilities[0], [0.75, 0.25])
    assert result.label[1:].to_dict() == known


def test_weights_of_9_and_1():
    result = classify([(0, 1, 9.0), (0, 2, 1.0)], {1: "a", 2: "b"}, Relational())
    assert_allclose(result.probabilities[0], [0.9, 0.1], rtol=1e-6)


def test_a_large_hub_loses_no_precision():
    leaves = np.arange(1, 1_000_001)
    edges = np.stack([np.zeros_like(leaves), leaves], axis=1)
    known = dict(zip(leaves.tolist(), (leaves % 10 == 0).tolist(), strict=True))
    result = classify(edges, known, Relational(max_iter=1, tol=0))
    assert_allclose(result.probabilities[0], [0.9, 0.1], rtol=1e-4)


@pytest.mark.parametrize("method", [Relational, LabelSpreading])
def test_the_far_end_of_a_long_path_is_reached(method):
    edges = [(i, i + 1) for i in range(400)] + [(1000, 1001)]
    result = classify(edges, {0: "near", 1000: "far"}, method(max_iter=400))
    assert set(result.label[:400]) == {"near"}


@pytest.mark.parametrize("method", [Relational, LabelSpreading])
def test_reaching_max_iter_is_said(method):
    result = classify(random_edges(0), KNOWN, method(max_iter=2))
    assert result.attrs["convergence"]["stopped_by"] == "max_iter"
    assert "without converging" in result.attrs["warnings"][0]


def test_relational_does_not_import_scikit_learn():
    """That would add a second or so to every small job."""
    program = (
        "import sys, support, graphlab_spark as gl;"
        "support.classify([(0, 1), (1, 2)], {0: 'a', 2: 'b'}, gl.Relational());"
        "sys.exit('sklearn' in sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
