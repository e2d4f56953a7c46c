import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import adjacency, random_edges, rank

SEEDS = [0, 7, 9]


@pytest.mark.parametrize("blocks", [1, 4])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("correction", [0, 1])
def test_scores_and_reasons_match_networkx(blocks, directed, correction):
    edges = random_edges(0, nodes=60, count=90, weighted=True, connected=False)
    links = adjacency(edges, 60, directed)
    graph = nx.from_numpy_array(links, create_using=nx.DiGraph)
    expected = nx.pagerank(graph, personalization=dict.fromkeys(SEEDS, 1), tol=1e-12, max_iter=999)
    hops = {seed: nx.single_source_shortest_path_length(graph, seed) for seed in SEEDS}

    result = rank(
        edges,
        SEEDS,
        {"degree_correction": correction},
        blocks=blocks,
        directed=directed,
        nodes=range(60),
    )
    assert set(result.index) == set().union(*hops.values()) - set(SEEDS)
    scores = result.score * links.sum(axis=0)[result.index] ** correction
    assert_allclose(scores, [expected[node] for node in result.index], rtol=1e-3)
    for node, found in result.iterrows():
        assert (
            found.hops
            == hops[found.nearest_seed][node]
            == min(h.get(node, 99) for h in hops.values())
        )
    ordered = result.sort_values("rank")
    assert list(ordered["rank"]) == list(range(1, len(result) + 1))
    assert (np.diff(ordered.score) <= 0).all()


def test_ties_and_top_are_the_same_on_any_blocks():
    star = [(0, leaf) for leaf in range(1, 200)]
    one, many = (rank(star, [0], {"top": 30}, blocks=blocks) for blocks in (1, 7))
    assert sorted(one["rank"]) == list(range(1, 31))
    assert one["rank"].to_dict() == many["rank"].to_dict()


def test_a_seed_with_no_edges_ranks_nothing():
    assert rank([(1, 2)], [3], nodes=[3], blocks=2).empty


def test_rank_puts_far_nodes_last_in_order_of_distance():
    result = rank([(i, i + 1) for i in range(100)], [0], {"max_iter": 10}, blocks=3)
    assert result.attrs["status"]["unreached"] == 0
    assert list(result.hops) == list(range(1, 101))
    assert list(result["rank"][10:]) == list(range(11, 101))
