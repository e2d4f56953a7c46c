import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import adjacency, build, pack, random_edges

from graphlab_spark.errors import InputError
from graphlab_spark.graph import ids
from graphlab_spark.ingest.encoders import EdgeEncoder


def dense(tables, nodes, directed):
    edges, out = tables["edges"], np.zeros((nodes, nodes))
    np.add.at(out, (edges.src, edges.dst), edges.get("weight", 1))
    return out if directed else out + out.T


@pytest.mark.parametrize("blocks", [1, 3, 8])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_cleaning_matches_a_dense_matrix(blocks, directed, weighted):
    for seed in range(5):
        edges = random_edges(seed, nodes=12, count=10 * seed + 1, weighted=weighted)
        tables = build(edges, blocks=blocks, directed=directed)
        unit = tables["edges"].attrs["graph"]["mean_weight"]
        assert_allclose(dense(tables, 12, directed) / unit, adjacency(edges, 12, directed), 1e-5)


def test_a_large_graph_is_the_same_on_any_blocks_and_threads():
    edges = random_edges(0, nodes=50_000, count=400_000)
    expected = {(min(a, b), max(a, b)) for a, b in zip(edges.src, edges.dst, strict=True) if a != b}
    for blocks, threads in [(1, 2), (3, 1)]:
        found = np.sort(build(edges, blocks=blocks, threads=threads)["edges"].to_numpy(), axis=1)
        assert len(found) == len(expected)
        assert set(map(tuple, found)) == expected


def test_the_manifest_counts_what_was_merged_and_dropped():
    rows = [
        ("a", "b", 1),
        ("a", "b", 2),
        ("b", "a", 4),
        ("a", "c", 1),
        ("d", "d", 1),
        ("a", "e", 0),
    ]
    tables = build(rows, blocks=2, nodes=["lonely"])
    facts = tables["edges"].attrs["graph"]
    assert sorted(tables["vertices"].index) == ["a", "b", "c", "d", "e", "lonely"]
    assert sorted(tables["edges"].weight) == [1, 7]
    counts = ("rows_read", "repeats_merged", "self_loops_dropped", "zero_weights_dropped")
    assert [facts[name] for name in counts] == [6, 2, 1, 1]
    assert facts["isolated_nodes"] == 3
    assert facts["hubs"][0] == {"id": "a", "degree": 2}


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("how", [{"max_degree": 5}, {"excluded": [0, 777]}])
def test_junk_hubs_lose_their_edges_and_keep_their_rows(directed, how):
    tables = build([(i, 0) for i in range(1, 9)] + [(1, 2)], blocks=3, directed=directed, **how)
    assert sorted(tables["edges"].to_numpy()[0]) == [1, 2]
    assert list(tables["vertices"].index) == list(range(9))
    assert tables["edges"].attrs["graph"]["edges_excluded"] == 8


@pytest.mark.parametrize(
    "names",
    [
        ["7", "07", "007", "-7", "-0", "0"],
        [9007199254740993, 9007199254740992, -5, -(2**63), 2**63 - 1],
        ["1234567890123456789012", "1234567890123456789013"],
        ["Ana Lima", "北京", "a,b", "NA", "null", " a"],
        # These two have one hash, since they are equal modulo 2^64.
        ["-9000000000000000000", "9446744073709551616", "x"],
    ],
)
@pytest.mark.parametrize("blocks", [1, 3])
def test_ids_come_back_unchanged(names, blocks):
    tables = build(
        list(zip(names, names[1:] + names[:1], strict=True)), blocks=blocks, directed=True
    )
    assert list(tables["vertices"].index) == sorted(names)
    assert dict(tables["edges"].to_numpy()) == dict(zip(names, names[1:] + names[:1], strict=True))


def test_an_integer_and_its_spelling_have_one_place_in_node_order():
    numbers = pa.array([0, 7, -7, 10**18, -(2**63)])
    assert_array_equal(ids.hashes(numbers), ids.hashes(numbers.cast(pa.large_string())))


def test_user_7_is_not_item_7():
    edges = pd.DataFrame({"src": [7], "dst": [7], "src_type": ["user"], "dst_type": ["item"]})
    assert list(build(edges)["vertices"].index) == [("item", 7), ("user", 7)]


@pytest.mark.parametrize("bad", [-1.0, np.nan, np.inf, None])
def test_unusable_weights_are_counted_and_shown(bad):
    with pytest.raises(InputError, match=r"2 negative, missing.*'weight'.*2-3.*--unweighted"):
        build([(1, 2, 1.0), (2, 3, bad), (3, 4, bad)])


@pytest.mark.parametrize("bad", [None, "", "  "])
def test_blank_ids_are_refused(bad):
    with pytest.raises(InputError, match=r"1 null or blank id.*'dst'.*'b'"):
        build([("a", "b"), ("b", bad)])


def test_a_graph_of_self_loops_is_refused():
    with pytest.raises(InputError, match="No edge is left of 2 row"):
        build([(1, 1), (2, 2)])


def test_the_statistics_estimate_nodes_and_ignore_row_order():
    edges, encoder = random_edges(0, 30_000, 90_000), EdgeEncoder(ids.IdScheme(pa.int64()))
    stats, shuffled = (
        pack(encoder, edges)[1],
        pack(encoder, edges.sample(frac=1, random_state=0), 7)[1],
    )
    assert stats.distinct_keys() == shuffled.distinct_keys() == pytest.approx(30_000, rel=0.15)
    assert stats.fingerprint == shuffled.fingerprint != pack(encoder, edges[1:])[1].fingerprint
