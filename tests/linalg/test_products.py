"""Sparse products with wide matrices, against dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import adjacency, block_graph, random_edges

from graphlab_spark.linalg.products import product


@pytest.mark.parametrize("width", [1, 3, 40, 75])
@pytest.mark.parametrize(("blocks", "memory"), [(1, 1), (3, 4 << 30), (3, 1)])
def test_a_product_is_the_same_whole_or_in_strips(width, blocks, memory):
    edges = random_edges(0, weighted=True)
    graph = block_graph(edges, blocks=blocks, memory=memory)
    engine, x = graph.engine, np.random.default_rng(0).normal(size=(40, width))
    sent, exchange = [], engine.exchange
    engine.exchange = lambda send, rows, part: sent.append(part) or exchange(send, rows, part)

    own = engine.map(lambda keys: x[keys.to_numpy()].astype(np.float32), graph.keys)
    found = engine.gather(product(graph, graph.links, width)(own))
    assert_allclose(found, (adjacency(edges) @ x)[engine.gather(graph.keys)], atol=1e-3)
    widest = max(part.inner[0].values.shape[1] for part in sent)
    assert widest < 32 if (blocks, memory) == (3, 1) else widest == width
