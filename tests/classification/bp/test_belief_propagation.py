import itertools

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from runners import on_threads
from scipy.special import softmax, xlogy
from support import (
    adjacency,
    block_graph,
    classify,
    matrix,
    noisy_features,
    pack,
    planted,
    priors_table,
    random_edges,
)

from graphlab_spark import BeliefPropagation, InputError
from graphlab_spark.classification.bp.local_messages import EstimatedModel, PairedModel
from graphlab_spark.classification.bp.network import Network
from graphlab_spark.engine import Engine, MemoryEngine
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.ingest.encoders import EdgeEncoder
from graphlab_spark.linalg.tall import random_rows
from graphlab_spark.run.program import InputSummary, build_and_compute


def enumerate_marginals(weights, potential, priors):
    """`weights[a, b]` is the power of the factor potential[class of a, class of b]."""
    nodes, classes = priors.shape
    logs = np.full(priors.shape, -np.inf)
    for labels in map(np.array, itertools.product(range(classes), repeat=nodes)):
        chosen = range(nodes), labels
        log = (
            xlogy(weights, potential[np.ix_(labels, labels)]).sum() + xlogy(1, priors[chosen]).sum()
        )
        logs[chosen] = np.logaddexp(logs[chosen], log)
    return softmax(logs, axis=1)


def beliefs(edges, potential, priors, known=None, settings=None, **options):
    method = BeliefPropagation(potential=potential, **settings or {})
    result = classify(edges, known, method, tables=priors_table(dict(enumerate(priors))), **options)
    return matrix(result.probabilities)


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("unit", [None, 1, 500, 1e-9])
@pytest.mark.parametrize("zeros", [False, True])
def test_beliefs_on_a_tree_match_enumeration(blocks, directed, unit, zeros):
    for seed, (nodes, classes) in enumerate([(7, 2), (6, 3), (3, 10)]):
        rng = np.random.default_rng(seed)
        edges = [(int(rng.integers(i)), i)[:: rng.choice([1, -1])] for i in range(1, nodes)]
        edges += [edges[0][::-1]] * directed
        edges = [(*edge, unit * rng.uniform(0.3, 3)) for edge in edges] if unit else edges
        potential, priors = (
            rng.uniform(0.1, 1, (classes, classes)),
            rng.dirichlet([1] * classes, nodes),
        )
        potential = potential if directed else potential + potential.T
        if zeros:
            potential[0, 0] = priors[1, 1] = 0
        found = beliefs(edges, potential, priors, {2: 1}, blocks=blocks, directed=directed)
        weights, priors[2] = adjacency(edges, directed=directed), np.eye(classes)[1]
        if unit:
            weights *= sum(edge[2] for edge in edges) * (2 - directed) / weights.sum()
        expected = enumerate_marginals(weights if directed else np.triu(weights), potential, priors)
        assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("damping", [0, 0.3])
def test_rounds_on_a_loopy_graph_match_a_naive_implementation(damping):
    rng, edges = np.random.default_rng(0), random_edges(0, nodes=9, count=10)
    links, priors = adjacency(edges), rng.dirichlet([1] * 3, 9)
    potential = np.array([[3, 1, 2], [1, 2, 1], [2, 1, 4]])
    sent = {(a, b): np.ones(3) / 3 for a, b in zip(*links.nonzero(), strict=True)}

    def product(a, but=None):
        return priors[a] * np.prod(
            [m for (k, to), m in sent.items() if to == a and k != but], axis=0
        )

    for _ in range(6):
        fresh = {(a, b): product(a, but=b) @ potential for a, b in sent}
        sent = {arc: damping * sent[arc] + (1 - damping) * m / m.sum() for arc, m in fresh.items()}
    expected = np.array([product(a) / product(a).sum() for a in range(9)])
    settings = {"max_iter": 6, "tol": 0, "damping": damping}
    assert_allclose(
        beliefs(edges, potential, priors, settings=settings, blocks=2), expected, atol=1e-5
    )


@pytest.mark.parametrize("classes", [3, 8, 11])
@pytest.mark.parametrize(("directed", "weighted"), [(False, False), (False, True), (True, True)])
def test_keeping_messages_and_sending_them_give_the_same(monkeypatch, classes, directed, weighted):
    rng, edges = np.random.default_rng(0), random_edges(0, 400, 600, weighted)
    edges.loc[:300, "src"] = 7  # A row that is longer than a tile.
    potential, priors = rng.uniform(0.7, 1, (classes, classes)), rng.dirichlet([1] * classes, 400)
    given = edges, potential if directed else potential + potential.T, priors, {2: 1}
    options = {"settings": {"max_iter": 4, "damping": 0.3}, "directed": directed}
    kept = beliefs(*given, blocks=3, **options)
    monkeypatch.setattr(Engine, "moves_state", True)
    assert_allclose(kept, beliefs(*given, blocks=2, **options), atol=1e-6)


@pytest.mark.parametrize("classes", [3, 20])
@pytest.mark.parametrize(("directed", "weighted"), [(False, False), (False, True), (True, True)])
def test_estimated_messages_match_a_naive_implementation(classes, directed, weighted):
    rng, edges = np.random.default_rng(0), random_edges(0, weighted=weighted)
    graph = block_graph(edges, blocks=3, directed=directed)
    engine, links = graph.engine, adjacency(edges, directed=directed)
    potential, priors = rng.uniform(0.3, 1, (classes, classes)), rng.dirichlet([1] * classes, 40)
    potential = potential if directed else potential + potential.T
    ids = engine.map(np.array, graph.keys)
    logs = engine.map(np.log(priors).astype(np.float32).__getitem__, ids)
    model = EstimatedModel(Network(graph), logs, potential, False)
    state, earlier, current = model.start(), None, priors
    for _ in range(4):
        state, fresh = model.advance(state, 0), priors.copy()
        for a, b in zip(*(links + links.T).nonzero(), strict=True):
            psi = potential ** links[a, b] * potential.T ** (links[b, a] * directed)
            fresh[a] *= psi @ (current[b] / (1 if earlier is None else earlier[a] @ psi))
        earlier, current = current, fresh / fresh.sum(axis=1, keepdims=True)
    found = softmax(engine.gather(model.log_beliefs(state)), axis=1)
    assert_allclose(found, current[engine.gather(ids)], atol=1e-4)


@pytest.mark.parametrize(("capacity", "interval"), [(None, 0), (0, 1e9)])
def test_messages_that_change_in_place_survive_checkpoints_and_spills(capacity, interval):
    scheme = IdScheme(pa.int64())
    encoder = EdgeEncoder(scheme)
    chunks, stats = pack(encoder, random_edges(0, nodes=2000, count=8000), partitions=2)

    def program(engine):
        found = []

        def work(graph):
            priors = engine.map(random_rows, graph.positions(), 3, np.uint64(1))
            model = PairedModel(Network(graph), priors, 1 + np.eye(3), True)
            found.append(engine.gather(model.after(6)))
            return {}

        parts = engine.map(lambda block: chunks[block::2], engine.numbers())
        inputs = {"edges": InputSummary(encoder, stats)}
        build_and_compute(GraphSpec(scheme, False), work, inputs, engine, edges=parts)
        return found[0]

    resident = on_threads(program, 2, [2, 1], capacity, interval)[0]
    assert np.array_equal(resident, program(MemoryEngine(2)))


@pytest.mark.parametrize("elsewhere", [1e-9, 5, 1e9])
def test_a_given_potential_takes_weights_as_given(elsewhere):
    method = BeliefPropagation(potential=[[2, 1], [1, 2]])
    result = classify([(0, 1, 5.0), (2, 3, elsewhere)], {0: 0, 2: 1}, method)
    assert_allclose(result.probabilities[1], [32 / 33, 1 / 33], atol=1e-5)


def test_the_heavier_of_two_very_heavy_edges_wins():
    method = BeliefPropagation(potential=[[2, 1], [1, 2]])
    result = classify([(0, 1, 900), (1, 2, 902)], {0: 0, 2: 1}, method)
    assert_allclose(result.probabilities[1], [0.2, 0.8], atol=1e-4)


def test_a_chain_between_two_certain_ends():
    found = beliefs([(0, 1), (1, 2)], [[0.9, 0.1], [0.1, 0.6]], [[1, 0], [1, 1], [0, 1]])
    assert_allclose(found, [[1, 0], [0.6, 0.4], [0, 1]], atol=1e-6)


def test_impossible_evidence_is_named():
    with pytest.raises(InputError, match=r"impossible.*such as [012]"):
        beliefs([(0, 1), (1, 2)], np.eye(2), [[1, 0], [1, 1], [0, 1]])


def test_overwhelming_evidence_is_not_impossible():
    leaves = [(0, i) for i in range(2, 500)]
    priors = [[1, 1], [0, 1]] + [[0.9, 0.1]] * 498
    assert_allclose(beliefs([(0, 1), *leaves], np.eye(2), priors), [[0, 1]] * 500, atol=1e-6)


@pytest.mark.parametrize("potential", [None, [[0.9, 0.1], [0.1, 0.9]]])
def test_a_star_with_5000_labelled_leaves(potential):
    known = {i: int(i % 5 < 2) for i in range(1, 5001)}
    result = classify(
        [(0, i) for i in range(1, 5100)], known, BeliefPropagation(potential=potential)
    )
    assert_allclose(matrix(result.probabilities).sum(axis=1), 1, atol=1e-5)
    if potential:
        assert_allclose(result.probabilities[5050], [0.9, 0.1], atol=1e-5)


@pytest.mark.parametrize("is_given", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_long_ring_is_labelled_all_round(is_given, classes):
    nodes = np.arange(20_000)
    truth, seeds = nodes // 2500 % classes, np.random.default_rng(0).choice(nodes, 100)
    method = BeliefPropagation(potential=1 + 8 * np.eye(classes) if is_given else None)
    ring = np.stack([nodes, np.roll(nodes, 1)], axis=1)
    result = classify(ring, dict(zip(seeds, truth[seeds], strict=True)), method)
    assert result.attrs["status"]["unreached"] == 0
    assert (result.label == truth).mean() > 0.9


def test_oscillation_is_damped():
    clique, priors = list(itertools.combinations(range(6), 2)), [[0.6, 0.4]] * 6
    tables = priors_table(dict(enumerate(priors)))
    for damping, settles in [(0, False), (None, True)]:
        method = BeliefPropagation(potential=[[1, 3], [3, 1]], damping=damping)
        result = classify(clique, None, method, tables=tables)
        assert result.attrs["convergence"]["converged"] == settles


@pytest.mark.parametrize("homophily", [0.02, 0.75])
@pytest.mark.parametrize("labelled", [30, 300])
def test_the_potential_is_learned_also_when_few_labels_touch(homophily, labelled):
    edges, truth = planted(0, nodes=6000, degree=20, homophily=homophily)
    result = classify(edges, truth[:labelled].to_dict(), BeliefPropagation())
    assert (result.label == truth).mean() > 0.95


def test_directions_are_learned():
    rng, nodes = np.random.default_rng(0), 900
    src = rng.integers(nodes, size=3000)
    edges = np.stack([src, rng.integers(nodes // 3, size=3000) * 3 + (src + 1) % 3], axis=1)
    result = classify(edges, {i: i % 3 for i in range(90)}, BeliefPropagation(), directed=True)
    assert (result.label == result.index % 3).mean() > 0.95


def test_features_give_priors():
    edges, truth = planted(0, degree=4, homophily=0.5)
    results = [
        classify(edges, truth[:90].to_dict(), BeliefPropagation(), features=features)
        for features in (None, noisy_features(truth, noise=0.4))
    ]
    assert (results[1].label == truth).mean() > (results[0].label == truth).mean() + 0.2


def test_a_potential_may_name_its_classes_and_come_from_a_file(tmp_path):
    (tmp_path / "psi.json").write_text('\ufeff{"z": {"z": 1, "a": 3}, "a": {"z": 3, "a": 2}}')
    result = classify([(0, 1)], {0: "z"}, BeliefPropagation(potential=tmp_path / "psi.json"))
    assert_allclose(result.probabilities[1], [0.75, 0.25], rtol=1e-5)


@pytest.mark.parametrize(
    ("potential", "message"),
    [
        ("[[1, 2], [3]]", "square matrix"),
        ([[1, -1], [-1, 1]], "none negative"),
        ("absent.json", "Could not read `potential`"),
        ([[1, 2], [3, 4]], "not symmetric"),
        (np.ones((3, 3)), "3 rows, but there are 2 classes"),
    ],
)
def test_unusable_potentials_are_refused(potential, message):
    with pytest.raises(InputError, match=message):
        classify([(0, 1), (1, 2)], {0: "a", 2: "b"}, BeliefPropagation(potential=potential))
