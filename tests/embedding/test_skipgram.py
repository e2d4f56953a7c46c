from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from support import block_graph, dataset, embed, matrix, needs_data, planted
from traffic import counted

from graphlab_spark import DeepWalk, InputError
from graphlab_spark.embedding.skipgram import model_rows, one_block, sharded, tiles
from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.kernels.compact import Compact
from graphlab_spark.kernels.threads import use_threads
from graphlab_spark.linalg.tall import random_rows


def accuracy(vectors, truth):
    x, y = matrix(vectors.vector[truth.index]), truth.to_numpy()
    half = np.random.default_rng(0).random(len(y)) < 0.5
    return LogisticRegression(max_iter=1000).fit(x[half], y[half]).score(x[~half], y[~half])


def test_a_tile_steps_along_the_gradient_of_the_objective():
    rng, window, negative, rate = np.random.default_rng(0), 3, 5, 1e-4
    inputs, contexts = rng.normal(0, 0.4, (2, 9, 32)).astype(np.float32)
    walk, only_node_8 = np.array([0, 1, 2, 1, 3, 4, 5], np.uint32), np.full(9, 8, np.uint64)
    gradient = np.zeros((9, 9))
    chance = 1 / (1 + np.exp(-inputs @ contexts.T))
    for i, centre in enumerate(walk):
        for j, other in enumerate(walk):
            weight = max(window + 1 - abs(i - j), 0) / window * (i != j)
            gradient[centre, other] += weight * (1 - chance[centre, other])
            gradient[centre, 8] -= weight * negative * chance[centre, 8]

    model = tiles.SkipGram(
        inputs.copy(), contexts.copy(), np.zeros((2, 9), np.float32), only_node_8
    )
    work = tiles.Tiles(walk, np.array([[0, 7, 0, 7]]), np.array([rate], np.float32), 0)
    batch = tiles.new_minibatch(9, tiles.window_weights(window), 24, 32)
    tiles.train(model, work, batch, negative, np.uint64(0))
    assert_allclose((model.inputs - inputs) / rate, gradient @ contexts, rtol=0.02, atol=0.05)
    assert_allclose((model.contexts - contexts) / rate, gradient.T @ inputs, rtol=0.02, atol=0.05)


@pytest.mark.parametrize("length", [40, 95])
def test_planted_classes_are_separated_and_the_loss_falls(length):
    edges, truth = planted(0)
    vectors = embed(edges, DeepWalk(dim=16, epochs=2, length=length))
    assert accuracy(vectors, truth) > 0.95
    assert vectors.attrs["loss"][1] < vectors.attrs["loss"][0]


def test_only_the_seed_changes_the_vectors():
    edges, method = planted(0)[0], DeepWalk(dim=16, walks=3)
    first = matrix(embed(edges, method).vector)
    for threads in (2, 5):
        again = embed(edges.sample(frac=1, random_state=0), method, threads=threads)
        assert_array_equal(matrix(again.vector), first)
    assert (matrix(embed(edges, DeepWalk(dim=16, walks=3, seed=1)).vector) != first).any()


def test_small_components_get_vectors_of_ordinary_size():
    extra = [(1000, 1001), (1002, 1003), (1003, 1004), (1004, 1002)]
    extra += [(i, i + 1) for i in range(2000, 2200)]
    edges = pd.concat([planted(0)[0], pd.DataFrame(extra, columns=["src", "dst"])])
    vectors = embed(edges, DeepWalk(walks=40), nodes=[5000])
    norms = np.linalg.norm(matrix(vectors.vector), axis=1)
    assert vectors.status.value_counts()["isolated"] == 1
    assert norms[-1] == 0
    assert np.median(norms) / 5 < norms[:-1].min() < norms.max() < 5 * np.median(norms)


def test_walks_that_all_end_after_one_step_are_refused():
    with pytest.raises(InputError, match="every walk ends after one step"):
        embed([("u1", "i1"), ("u2", "i1"), ("u2", "i2")], DeepWalk(), directed=True)


@needs_data
@pytest.mark.parametrize(
    ("name", "floor"), [("cora_planetoid", 0.79), ("citeseer_planetoid", 0.56)]
)
def test_sparse_citation_graphs_do_not_diverge(name, floor):
    vectors = embed(dataset(name, "edges"), DeepWalk(), threads=2)
    assert np.abs(matrix(vectors.vector)).max() < 10
    assert accuracy(vectors, dataset(name, "labels").set_index("id").label) > floor


def trained(edges, method, **options):
    """The vectors from a fixed start, and the engine that counted the training alone."""
    graph = block_graph(edges, **options)
    start = graph.engine.map(random_rows, graph.positions(), method.dim, np.uint64(0))
    engine = counted(graph)
    train = sharded.train if engine.blocks > 1 else one_block.train
    return np.vstack(train(graph, method, start).inner), engine


@pytest.mark.parametrize("blocks", [2, 16])
def test_blocks_learn_as_much_as_one(blocks):
    edges, truth = planted(0, homophily=0.7)
    one, many = (embed(edges, DeepWalk(dim=16, epochs=2), blocks=n) for n in (1, blocks))
    assert accuracy(many, truth) > accuracy(one, truth) - 0.02
    assert many.attrs["loss"] == pytest.approx(one.attrs["loss"], rel=0.06)


@pytest.mark.parametrize("directed", [False, True])
def test_row_order_threads_and_travelling_walkers_do_not_change_sharded_vectors(directed):
    edges, method = planted(0, degree=4)[0], DeepWalk(dim=8, walks=4, length=12, epochs=2)
    first, copied = trained(edges, method, blocks=3, directed=directed)
    with use_threads(2):
        again, travelled = trained(edges[::-1], method, blocks=3, directed=directed, memory=1)
    assert travelled.exchanges > copied.exchanges
    assert_array_equal(again, first)


def test_each_worker_sends_less_as_workers_are_added():
    edges, method, sent = planted(0, nodes=3000, degree=4)[0], DeepWalk(walks=5), []
    for blocks, rounds in [(2, 6), (8, 3), (64, 3)]:
        vectors, engine = trained(edges, method, blocks=blocks)
        assert engine.exchanges <= 3 + 2 * rounds
        assert engine.collects == 1
        sent.append(engine.sent.mean())
    model = 2 * vectors.nbytes
    assert 2 * model > sent[0] > sent[1] > sent[2]


def test_a_model_that_fits_no_worker_is_pulled_a_little_at_a_time(monkeypatch):
    (edges, truth), pulled, expanded = planted(0, nodes=9000), [], model_rows.expanded
    monkeypatch.setattr(model_rows, "expanded", lambda c: pulled.append(len(c)) or expanded(c))
    vectors = embed(edges, DeepWalk(dim=8, walks=2, length=20), blocks=8, memory=1)
    assert max(pulled) < 9000 / 4
    assert accuracy(vectors, truth) > 0.95


def test_changes_at_right_angles_add_up_and_parallel_ones_are_averaged():
    kept = Compact(np.full((3, 2, 2), 100, np.int16), np.full((3, 2), 0.01, np.float32))
    steps = np.array([[4, 0], [2, 2], [0, 3], [2, 2]], np.int8)
    changes = Compact(np.stack([steps, -steps], axis=1), np.full((4, 2), 0.1, np.float32))
    model_rows.merge(kept, np.array([0, 1, 0, 1]), changes)
    moved = kept.values * kept.scales[:, :, None] - 1
    assert_allclose(moved[:, 0], [[0.4, 0.3], [0.2, 0.2], [0, 0]], atol=1e-4)
    assert_allclose(moved[:, 1], -moved[:, 0], atol=1e-4)


def test_one_block_trains_in_steps_that_do_not_change_the_vectors(monkeypatch):
    edges, method, steps = planted(0)[0], DeepWalk(dim=8, walks=2, epochs=2), []
    monkeypatch.setattr(one_block, "TOKENS_PER_PIECE", 5000)
    whole = trained(edges, method)[0]
    monkeypatch.setattr(one_block, "_TOKENS_PER_CALL", 12_000)
    monkeypatch.setattr(Engine, "progress", lambda _, done, total, unit: steps.append(done / total))
    assert_array_equal(trained(edges, method)[0], whole)
    assert steps == pytest.approx(np.arange(1, 9) / 8)


@pytest.mark.parametrize("failing", [0, 2])
def test_training_fails_when_one_thread_does(monkeypatch, failing):
    kernel = tiles._train

    def one_fails(*args):
        if args[-2] == failing:
            raise MemoryError
        kernel(*args)

    monkeypatch.setattr(tiles, "_train", one_fails)
    with pytest.raises(MemoryError):
        embed(planted(0)[0], DeepWalk(dim=8, walks=1), threads=3)


def test_a_corpus_gives_the_same_vectors_whichever_blocks_read_it():
    graph, method = block_graph(planted(0)[0], blocks=3), DeepWalk(dim=8)
    walks, found = np.random.default_rng(0).integers(600, size=(900, 7), dtype=np.uint32), []
    for parts in (np.split(walks, [0, 0]), np.split(walks[::-1], [100, 500])):
        read = Blocks([(part.ravel(), np.arange(len(part) + 1) * 7) for part in parts])
        found.append(np.vstack(method.vectors(replace(graph, walks=read)).inner))
    assert_array_equal(*found)


@pytest.mark.parametrize(("loss", "by_chance"), [("negative", 6), ("hierarchical", np.log2(600))])
def test_gensim_reports_a_loss_that_falls(loss, by_chance):
    method = DeepWalk(dim=8, walks=1, length=20, epochs=3, trainer="gensim", loss=loss)
    first, _, last = embed(planted(0)[0], method).attrs["loss"]
    assert 1 < last < first < by_chance * np.log(2)


@pytest.mark.parametrize("blocks", [1, 3])
def test_short_walks_leave_no_node_without_a_vector(blocks):
    vectors = embed(planted(0)[0], DeepWalk(dim=8, walks=1, length=2), blocks=blocks)
    assert set(vectors.status) == {"trained"}
