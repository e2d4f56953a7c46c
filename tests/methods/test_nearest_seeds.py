from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import shortest_path
from support import adjacency, block_graph

from graphlab_spark.methods.reach import HOP, NO_PATH, nearest_others, nearest_seeds


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("blocks", "memory", "most"), [(1, 1 << 30, None), (3, 1 << 30, 20), (4, 9000, None)]
)
def test_the_nearest_seeds_are_those_of_shortest_paths(directed, blocks, memory, most):
    chords = np.random.default_rng(0).integers(300, size=(8, 2))
    rings = [list(nx.cycle_graph(range(*ends)).edges) for ends in pairwise([0, 300, 330, 360])]
    edges = np.vstack([*rings, chords])
    graph = block_graph(edges, blocks=blocks, directed=directed, memory=memory)
    engine, seeds = graph.engine, [0, 1, 40, 170, 300]
    ids = engine.map(lambda keys: graph.scheme.columns(keys)[0].to_numpy(), graph.keys)
    found = nearest_seeds(graph.links, engine.map(np.isin, ids, seeds), graph.positions(), most)

    order = engine.gather(ids)
    places = np.flatnonzero(np.isin(order, seeds))
    hops = shortest_path(adjacency(edges, directed=directed))[np.ix_(order, order[places])]
    hops[hops > (most or np.inf)] = np.inf

    def expected():
        best = np.nan_to_num(hops.min(axis=1), posinf=-1).astype(int)
        return np.where(best < 0, NO_PATH, best * HOP + places[hops.argmin(axis=1)])

    assert_array_equal(engine.gather(found), expected())
    if not (directed or most):
        hops[hops == 0] = np.inf
        assert_array_equal(engine.gather(nearest_others(graph.links, found)), expected())
