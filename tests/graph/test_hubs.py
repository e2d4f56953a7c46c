"""A graph whose hubs are split among the blocks gives what the unsplit graph gives."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import support
from runners import on_threads
from scipy.stats import chisquare
from support import (
    adjacency,
    block_graph,
    build,
    classify,
    embed,
    matrix,
    noisy_features,
    pack,
    planted,
    random_edges,
    rank,
    run,
)

from graphlab_spark.classification import CLASSIFIERS, BeliefPropagation, Relational
from graphlab_spark.classification.diffusion import Diffusion, neighbour_mean, shares
from graphlab_spark.embedding import AANE, TADW, Node2Vec, Spectral
from graphlab_spark.engine import MemoryEngine, footprint
from graphlab_spark.engine.workers import serial
from graphlab_spark.errors import InputError
from graphlab_spark.evaluation.links import hold_out_edges
from graphlab_spark.graph import store
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.ingest.arcs import ArcEncoder
from graphlab_spark.ingest.encoders import EdgeEncoder, NodeEncoder
from graphlab_spark.ingest.sizing import graph_size
from graphlab_spark.methods.reach import HOP, nearest_seeds
from graphlab_spark.options import option
from graphlab_spark.run.program import InputSummary, build_and_compute
from graphlab_spark.walks.batches import corpus_batches
from graphlab_spark.walks.walk import Walks, walk

SCHEME = IdScheme(pa.int64(), False)
KINDS = pytest.mark.parametrize(("directed", "weighted"), [(False, False), (True, True)])


@pytest.fixture
def both(monkeypatch):
    """Calls a function without splitting, and then with every node above `limit` edges split."""

    def call(function, *args, limit=40, **options):
        whole = function(*args, **{"blocks": 3} | options)
        with monkeypatch.context() as patch:
            patch.setattr(footprint, "_SMALLEST_HUB", limit)
            patch.setattr(footprint, "_HUB_SHARE", 0)
            return whole, function(*args, **{"blocks": 3} | options)

    return call


def with_hubs(weighted=False):
    """Nodes 0, 1 and 2 are linked to each other and to many. Node 2 only has edges towards it."""
    edges, truth = planted(0, nodes=300, degree=6)
    rng = np.random.default_rng(0)
    pairs = [(0, 1), (1, 0), (1, 2)] + [(0, n) for n in rng.choice(truth.index, 150)]
    pairs += [(1, n)[:: rng.choice([1, -1])] for n in rng.choice(truth.index, 120)]
    pairs += [(n, 2) for n in rng.choice(truth.index, 90)]
    edges = pd.concat([edges[edges.src != 2], pd.DataFrame(pairs, columns=["src", "dst"])])
    return edges.assign(weight=rng.lognormal(0, 2, len(edges))) if weighted else edges, truth


def star(leaves):
    return pd.DataFrame({"src": 0, "dst": np.arange(1, leaves + 1)})


def assert_alike(whole, split):
    assert whole.attrs["graph"].keys() == split.attrs["graph"].keys()
    assert whole.attrs["graph"]["hubs"] == split.attrs["graph"]["hubs"]
    assert whole.attrs["warnings"] == split.attrs["warnings"]
    for name in whole:
        first, second = whole[name].dropna(), split[name].dropna()
        if first.dtype.kind == "f" or isinstance(first.iloc[0], np.ndarray):
            np.testing.assert_allclose(matrix(second), matrix(first), atol=2e-4)
        else:
            assert (first == second).mean() > 0.99


@KINDS
def test_the_busiest_nodes_are_split_and_no_others(both, directed, weighted):
    whole, split = both(block_graph, with_hubs(weighted)[0], directed=directed)
    keys = pa.concat_arrays(split.engine.collect(split.keys))
    assert sorted(keys.take(split.links.hubs).to_pylist()) == [0, 1, 2]
    assert not len(whole.links.hubs)


@KINDS
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_classifiers(both, kind, directed, weighted):
    edges, truth = with_hubs(weighted)
    directed = directed and not kind.undirected_only
    options = {"directed": directed, "features": noisy_features(truth)}
    assert_alike(*both(classify, edges, truth[1::4].to_dict(), kind(), **options))


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("unit", [0.001, 1, 1e9])
def test_bp_with_zeros_in_its_potential(both, directed, unit):
    edges = pd.concat([star(60), star(60) + 60]).assign(weight=unit * np.linspace(1, 2, 120))
    method = BeliefPropagation(potential=[[2, 1, 0], [1, 2, 1], [0, 1, 2]], max_iter=8)
    known = {1: 0, 2: 0, 61: 2, 62: 1}
    assert_alike(*both(classify, edges, known, method, directed=directed))


@KINDS
def test_rank(both, directed, weighted):
    whole, split = both(rank, with_hubs(weighted)[0], [1, 7], directed=directed)
    np.testing.assert_allclose(split.score, whole.score, rtol=1e-4)


@KINDS
@pytest.mark.parametrize("method", [Spectral(dim=8), TADW(dim=8), AANE(dim=4)], ids=repr)
def test_embedders(both, method, directed, weighted):
    edges, truth = with_hubs()
    if weighted and not isinstance(method, TADW):
        edges = with_hubs(weighted)[0]
    options = {"directed": directed and not method.undirected_only}
    frames = both(embed, edges, method, features=noisy_features(truth), **options)
    whole, split = (matrix(frame.vector) for frame in frames)
    np.testing.assert_allclose(split @ split.T, whole @ whole.T, atol=5e-3)


def test_skip_gram(both):
    frames = both(embed, with_hubs()[0], Node2Vec(dim=8, walks=2, length=10, q=2))
    whole, split = (matrix(frame.vector) for frame in frames)
    assert np.corrcoef((whole @ whole.T).ravel(), (split @ split.T).ravel())[0, 1] > 0.99


def walks_of(edges, settings, **options):
    return sorted(map(tuple, run(partial(walk, Walks(**settings)), edges, **options).walk))


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 1), (0.5, 2), (4, 0.25)])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("weighted", "memory"), [(False, 1), (True, 4 << 30)])
def test_walks_are_the_same(both, p, q, directed, weighted, memory):
    settings = {"p": p, "q": q, "walks": 2, "length": 14}
    edges = with_hubs(weighted)[0]
    whole, split = both(walks_of, edges, settings, directed=directed, memory=memory)
    assert split == whole


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.5, 2), (4, 0.25)])
@pytest.mark.parametrize("directed", [False, True])
def test_weighted_walkers_that_travel_follow_the_formula(both, p, q, directed):
    edges = random_edges(0, nodes=8, count=16, weighted=True)
    settings = {"p": p, "q": q, "walks": 1500, "length": 12}
    whole, split = both(walks_of, edges, settings, limit=5, directed=directed, memory=300 << 20)
    assert split != whole
    paths, links = np.array(split), adjacency(edges, directed=directed)
    counts = np.zeros((8, 8, 8))
    np.add.at(counts, (paths[:, :-2], paths[:, 1:-1], paths[:, 2:]), 1)
    odds = np.where(np.eye(8), 1 / p, np.where(links > 0, 1, 1 / q))[:, None, :] * links
    expected = counts.sum(axis=2, keepdims=True) * odds / odds.sum(axis=2, keepdims=True)
    assert not counts[expected == 0].any()
    common = expected >= 5
    seen, due = ([*values[common], values[~common].sum() + 5] for values in (counts, expected))
    assert chisquare(seen, due, ddof=common.any(axis=2).sum() - 1).pvalue > 1e-4


def in_order(edges):
    return edges.sort_values(["src", "dst"], ignore_index=True)


def loaded(saved, blocks):
    """The graph of saved tables, and its edges when it is saved again."""
    facts, engine = saved["edges"].attrs["graph"], MemoryEngine(blocks)
    encoders = {
        "nodes": NodeEncoder(SCHEME),
        "arcs": ArcEncoder(SCHEME, {}, facts["weighted"]),
    }
    frames = {"nodes": saved["vertices"].reset_index(), "arcs": saved["arcs"]}
    packed = {name: pack(encoders[name], frame) for name, frame in frames.items()}
    inputs = {name: InputSummary(encoders[name], stats) for name, (_, stats) in packed.items()}
    spec, graphs = GraphSpec(SCHEME, facts["directed"], stored=facts), []
    parts = {name: engine.deal(chunks) for name, (chunks, _) in packed.items()}
    build_and_compute(spec, lambda graph: graphs.append(graph) or {}, inputs, engine, **parts)
    return graphs[0], support._frame(engine, store.tables_of(graphs[0])["edges"])


@KINDS
@pytest.mark.parametrize("cleaning", [{}, {"excluded": [1, 9]}])
def test_saving_and_loading(both, directed, weighted, cleaning):
    whole, split = both(build, with_hubs(weighted)[0], directed=directed, **cleaning)
    expected = in_order(whole["edges"])
    pd.testing.assert_frame_equal(in_order(split["edges"]), expected)
    for count in ("edges", "degree_histogram", "repeats_merged", "edges_excluded"):
        assert split["edges"].attrs["graph"][count] == whole["edges"].attrs["graph"][count]
    for (graph, edges), is_split in zip(both(loaded, split, blocks=4), [False, True], strict=True):
        assert bool(len(graph.links.hubs)) == is_split
        pd.testing.assert_frame_equal(in_order(edges), expected)


def test_the_same_edges_are_held_out(both):
    whole, split = (hold_out_edges(graph, 0, 0) for graph in both(block_graph, with_hubs()[0]))
    assert np.array_equal(split.pairs.pairs, whole.pairs.pairs)
    assert len(split.graph.links.hubs) == 3


def test_a_hub_at_the_end_of_a_long_path_is_reached(both):
    path = pd.DataFrame({"src": np.arange(60, 90), "dst": np.arange(61, 91)})
    graph = both(block_graph, pd.concat([star(60), path]))[1]
    engine = graph.engine
    is_seed = engine.map(lambda keys: keys.to_numpy() == 90, graph.keys)
    hops = engine.gather(nearest_seeds(graph.links, is_seed, graph.positions())) // HOP
    by_id = hops[np.argsort(pa.concat_arrays(engine.collect(graph.keys)).to_numpy())]
    assert by_id.tolist() == [31] + [32] * 59 + list(range(30, -1, -1))


@dataclass(frozen=True, kw_only=True)
class Custom(Diffusion):
    name = "custom"
    average: Any = option(None, "What a step makes of the pulled mass.")

    def predict(self, problem):
        def step(csr, pulled, sources):
            mass = self.average(csr, pulled)
            mass[sources.rows] = sources.targets
            return mass

        return problem.graph.engine.map(shares, self.diffuse(problem, step)[0], False)


def test_a_custom_method_stays_right(both):
    edges, truth = with_hubs()
    method = Custom(average=lambda csr, pulled: 0.5 * neighbour_mean(csr, pulled))
    assert_alike(*both(classify, edges, truth[1::4].to_dict(), method))


@pytest.mark.parametrize(
    "average",
    [
        lambda csr, pulled: csr.mean(np.sqrt(pulled)),
        lambda csr, pulled: csr.mean(pulled[:, ::-1]),
        lambda csr, pulled: csr.with_weights(csr.entry_weights() * 2).mean(pulled),
        lambda csr, pulled: np.maximum.reduceat(pulled[csr.indices], csr.indptr[:-1]),
    ],
)
def test_a_method_that_would_misread_a_split_hub_is_stopped(both, average):
    with pytest.raises(InputError, match=r"split among the blocks.*--max-degree"):
        both(classify, star(100), {1: 0, 2: 1}, Custom(average=average, max_iter=2))


@pytest.mark.parametrize(
    "job",
    [
        partial(classify, known={1: 0, 2: 1}, method=Relational(max_iter=3)),
        partial(classify, known={1: 0, 2: 1}, method=BeliefPropagation(max_iter=3), directed=True),
        partial(embed, method=Spectral(dim=8)),
        partial(walks_of, settings={"walks": 1, "length": 4, "q": 2}, memory=1),
        build,
    ],
    ids=["relational", "bp", "spectral", "walks", "build"],
)
def test_no_block_of_a_star_holds_much_more_than_its_share(both, monkeypatch, job):
    """Every value and inbox from the first edge to the result is measured."""
    blocks = 12

    def fullest(**options):
        most = [0, 0]

        class Measuring(MemoryEngine):
            def _measured(self, made):
                sizes = [serial.size_of(serial.pack(value)) for value in made.inner]
                most[:] = max(most[0], *sizes), max(most[1], np.mean(sizes))
                return made

            def map(self, function, *args):
                return self._measured(super().map(function, *args))

            def exchange(self, send, *args):
                return self._measured(super().exchange(lambda *a: list(send(*a)), *args))

            def deal(self, chunks):
                table = pa.concat_tables(chunks)
                parts = np.array_split(np.arange(len(table)), blocks)
                return super().deal([table.take(rows) for rows in parts])

        monkeypatch.setattr(support, "MemoryEngine", Measuring)
        job(star(30_000), **options)
        return most[0] / most[1]

    whole, split = both(fullest, limit=1000, blocks=blocks)
    assert split < 1.3
    assert whole > 2


def _own_chunks(chunks, block):
    return chunks[block : block + 1]


def test_workers_that_spill_give_what_the_memory_engine_gives(both):
    encoder = EdgeEncoder(SCHEME, weighted=True)
    chunks, stats = pack(encoder, with_hubs(weighted=True)[0])

    def program(engine):
        found = []

        def work(graph):
            engine.memory = 1  # The walkers must travel.
            found.append(len(graph.links.hubs))
            found.append(engine.gather(Spectral(dim=4).vectors(graph)).tolist())
            (corpus,) = corpus_batches(graph, Walks(walks=1, length=4, q=2))
            found.append([part.walks.tokens.tolist() for part in engine.collect(corpus)])
            return {}

        parts = engine.map(_own_chunks, chunks, engine.numbers())
        inputs = {"edges": InputSummary(encoder, stats)}
        build_and_compute(GraphSpec(SCHEME, True), work, inputs, engine, edges=parts)
        return found

    expected = both(lambda blocks: program(MemoryEngine(blocks)))[1]
    assert expected[0] == 3
    assert both(lambda blocks: on_threads(program, blocks, [2], capacity=0)[0])[1] == expected


def test_the_plan_knows_the_largest_degree():
    edges = pd.concat([star(100_000), random_edges(0, nodes=200_000, count=300_000)])
    encoder, spec = EdgeEncoder(SCHEME), GraphSpec(SCHEME, False)
    size = replace(graph_size(spec, {"edges": pack(encoder, edges)[1]}), blocks=64)
    assert size.largest_degree == pytest.approx(100_000, rel=0.02)
    assert size.has_hubs
    even = replace(graph_size(spec, {"edges": pack(encoder, edges[100_000:])[1]}), blocks=64)
    assert not even.has_hubs
    # A node just under the limit stays whole, and its block pulls its neighbours.
    assert replace(even, largest_degree=60_000).pulled > even.pulled + 40_000
