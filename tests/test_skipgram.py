import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from support import dataset, embed, matrix, needs_data, planted

from graphlab_spark import DeepWalk, InputError
from graphlab_spark.embedding import tiles
from graphlab_spark.embedding.pairs import chances_by_gap, sample_pairs
from graphlab_spark.walks.corpus import Sentences, StoredCorpus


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

    model = tiles.Model(inputs.copy(), contexts.copy(), np.zeros((2, 9), np.float32), only_node_8)
    work = tiles.Tiles(walk, walk, np.array([[0, 7, 0, 7]]), np.array([rate], np.float32), 0)
    batch = tiles.new_batch(9, tiles.window_weights(window), 24, 32)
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


@pytest.mark.parametrize("memory", [1 << 20, 6 << 20])
def test_blocks_with_little_memory_train_on_every_walk(memory):
    """Walks then come in batches and pairs in lots, over several rotations."""
    edges, truth = planted(0, homophily=0.7)
    method = DeepWalk(dim=16, epochs=2)
    roomy, tight = (embed(edges, method, blocks=3, memory=room) for room in (4 << 30, memory))
    assert accuracy(tight, truth) > accuracy(roomy, truth) - 0.02
    assert tight.attrs["loss"] == pytest.approx(roomy.attrs["loss"], rel=0.1)
    again = embed(edges.sample(frac=1, random_state=0), method, blocks=3, memory=memory)
    assert_array_equal(matrix(again.vector), matrix(tight.vector))


def test_lots_share_out_the_pairs():
    walks = np.random.default_rng(0).integers(50, size=(200, 10), dtype=np.uint32)
    given = StoredCorpus(Sentences.of(walks), 50), chances_by_gap(5, 2), np.uint64(1), False
    lots = [sample_pairs(*given, (number, 3)).pairs for number in range(3)]
    assert min(map(len, lots)) > 500
    assert_array_equal(np.sort(np.concatenate(lots)), np.sort(sample_pairs(*given).pairs))


@pytest.mark.parametrize(("loss", "by_chance"), [("negative", 6), ("hierarchical", np.log2(600))])
def test_gensim_reports_a_loss_that_falls(loss, by_chance):
    method = DeepWalk(dim=8, walks=1, length=20, epochs=3, trainer="gensim", loss=loss)
    first, _, last = embed(planted(0)[0], method).attrs["loss"]
    assert 1 < last < first < by_chance * np.log(2)


@pytest.mark.parametrize("blocks", [1, 3])
def test_short_walks_leave_no_node_without_a_vector(blocks):
    vectors = embed(planted(0)[0], DeepWalk(dim=8, walks=1, length=2), blocks=blocks)
    assert set(vectors.status) == {"trained"}
