from collections import Counter
from functools import partial

import numpy as np
import pytest
from scipy.stats import chisquare
from support import adjacency, block_graph, random_edges, run
from traffic import counted

from graphlab_spark.walks.walk import Walks, walk

BIASES = [
    (1, 1),
    (0.5, 2),
    (4, 0.25),
    (0.25, 1),
    (0.01, 100),
    (100, 0.01),
    (100, 100),
    (0.01, 0.01),
]


def walks_of(edges, settings, **options):
    return sorted(map(tuple, run(partial(walk, Walks(**settings)), edges, **options).walk))


@pytest.mark.parametrize(("p", "q"), BIASES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_steps_follow_the_formula(p, q, weighted, directed):
    edges = random_edges(0, nodes=8, count=16 if directed else 8, weighted=weighted)
    links = adjacency(edges, directed=directed)
    paths = np.array(
        walks_of(edges, {"p": p, "q": q, "walks": 1500, "length": 12}, directed=directed)
    )
    counts = np.zeros((8, 8, 8))
    np.add.at(counts, (paths[:, :-2], paths[:, 1:-1], paths[:, 2:]), 1)
    lean = np.where(np.eye(8), 1 / p, np.where(links > 0, 1, 1 / q))
    odds = lean[:, None, :] * links[None, :, :]
    expected = counts.sum(axis=2, keepdims=True) * odds / odds.sum(axis=2, keepdims=True)
    assert not counts[expected == 0].any()
    # Rare cells are pooled, or the test would not hold for them.
    common = expected >= 5
    seen, due = ([*values[common], values[~common].sum() + 5] for values in (counts, expected))
    assert chisquare(seen, due, ddof=common.any(axis=2).sum() - 1).pvalue > 1e-4


@pytest.mark.parametrize(("p", "q"), BIASES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_walks_are_the_same_on_any_blocks_threads_and_batches(p, q, weighted, directed):
    edges = random_edges(1, nodes=30, count=100, weighted=weighted, connected=False)
    settings = {"p": p, "q": q, "walks": 3, "length": 26}
    expected = walks_of(edges, settings, directed=directed)
    assert walks_of(edges, settings, directed=directed, blocks=4, threads=2) == expected
    assert walks_of(edges, settings, directed=directed, blocks=2, memory=1) == expected


def test_walks_go_9_to_1():
    paths = walks_of([(0, 1, 9.0), (0, 2, 1.0)], {"walks": 10_000, "length": 2})
    assert Counter(paths)[0, 1] == pytest.approx(9000, abs=120)


@pytest.mark.parametrize("blocks", [2, 8, 64])
def test_a_graph_that_fits_is_copied_once_and_no_walker_travels(blocks):
    graph = block_graph(random_edges(0, nodes=5000, count=50_000), blocks=blocks)
    engine = counted(graph)
    list(walk(Walks(p=0.5, q=2), graph).batches())
    assert (engine.exchanges, engine.collects) == (2, 1)
    own_share = (4 * graph.arc_count + 16 * graph.node_count) / blocks
    assert engine.sent.mean() < (blocks - 1) * (own_share + 1000)


@pytest.mark.parametrize("blocks", [2, 8, 64])
def test_travelling_walkers_cost_an_exchange_a_step(blocks):
    graph = block_graph(random_edges(0, nodes=20_000, count=20_000), blocks=blocks, memory=1)
    engine = counted(graph)
    list(walk(Walks(walks=1, length=6), graph).batches())
    assert engine.exchanges <= 5 + 3  # Walkers also go home, and ids are asked for and sent.
    assert engine.sent.sum() < 40 * 6 * 20_000 + 250 * engine.exchanges * blocks**2


@pytest.mark.parametrize(("blocks", "memory"), [(1, 1), (3, 1), (3, 4 << 30)])
def test_a_walk_ends_at_a_dead_end(blocks, memory):
    options = {"directed": True, "nodes": ["a"], "blocks": blocks, "memory": memory}
    paths = walks_of([("x", "b"), ("b", "c")], {"walks": 1, "q": 2}, **options)
    assert paths == [("a",), ("b", "c"), ("c",), ("x", "b", "c")]


@pytest.mark.parametrize("blocks", [1, 2])
def test_a_hub_with_a_million_leaves_has_no_neighbour_cap(blocks):
    leaves = np.arange(1, 1_000_001)
    method = Walks(p=0.5, q=2, walks=1, length=3)
    edges = np.stack([0 * leaves, leaves], axis=1)
    corpus = run(partial(walk, method), edges, blocks=blocks, threads=2, memory=1)
    ends = np.concatenate(corpus.walk.to_numpy())[2::3]
    assert len(np.unique(ends)) == pytest.approx(1e6 * (1 - 1 / np.e), rel=0.01)
