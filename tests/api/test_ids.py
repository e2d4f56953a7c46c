"""Ids and labels come back as they were given."""

import unicodedata
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import support
from gensim.models import KeyedVectors
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import graphlab_spark as gl
from graphlab_spark.graph import store

# For each Spark type, its ids, and the key that gensim has for one.
KINDS = {
    "bigint": (st.integers(-(2**63), 2**63 - 1), int),
    "double": (st.integers(1 - 2**53, 2**53 - 1).map(float), int),
    "binary": (st.binary(min_size=16, max_size=16), bytes.hex),
    "string": (st.text(min_size=1).filter(str.strip) | st.from_regex(r"\A0*[0-9]\Z"), str),
    "decimal(38,0)": (st.integers(1 - 10**38, 10**38 - 1).map(Decimal), str),
}
SEEDED = settings(derandomize=True, database=None, deadline=None)
FEW_ROUNDS = gl.Relational(max_iter=2)


def some_ids(kind, least=2):
    return st.lists(KINDS[kind][0], min_size=least, max_size=least + 6, unique=True)


@pytest.mark.parametrize("kind", ["bigint", "double", "binary", "string"])
@settings(SEEDED, max_examples=15)
@given(data=st.data(), blocks=st.integers(1, 3), typed=st.booleans())
def test_ids_survive_building(kind, data, blocks, typed):
    ids = data.draw(some_ids(kind))
    edges = pd.DataFrame(pairwise(ids), columns=["src", "dst"])
    edges = edges.assign(src_type="t", dst_type="t") if typed else edges
    tables = support.run(store.tables_of, edges, blocks=blocks, directed=True)
    found = tables["vertices"].index.get_level_values("id").tolist()
    assert list(map(repr, sorted(found))) == list(map(repr, sorted(ids)))
    assert set(zip(tables["edges"].src, tables["edges"].dst, strict=True)) == set(pairwise(ids))


@pytest.mark.parametrize("kind", KINDS)
def test_ids_survive_saving_results_and_export(spark, tmp_path_factory, kind):
    drawn = set()

    @settings(SEEDED, max_examples=20, phases=[Phase.generate])
    @given(some_ids(kind))
    def gather(ids):  # A Spark job is slow, so one graph has the ids of all examples.
        drawn.update(ids)

    gather()
    ids, home = sorted(drawn), tmp_path_factory.mktemp("ids")
    spark.createDataFrame(pairwise(ids), f"src {kind}, dst {kind}").write.parquet(f"{home}/edges")
    gl.Graph.from_edges(home / "edges").save(home / "graph")
    vectors = gl.embed(gl.Graph.load(home / "graph"), gl.Spectral(dim=2))
    assert vectors.dtypes[0] == ("id", kind)
    found = {bytes(r.id) if kind == "binary" else r.id: r.vector for r in vectors.collect()}
    assert sorted(found) == ids
    gl.export(vectors, home / "keyed", "gensim")
    keyed = KeyedVectors.load(str(home / "keyed"))
    assert {key: keyed[key].tolist() for key in keyed.index_to_key} == {
        KINDS[kind][1](one): vector for one, vector in found.items() if any(vector)
    }


@pytest.mark.parametrize(
    ("src", "message"),
    [
        (np.array([1.0, 2.5]), "floats.*2.5"),
        (np.array([1.0, 2.0**53]), "lost digits"),
        (np.array([1, 2**24], np.float32), "16,777,216"),
        (np.array([1.0, np.nan]), "null or blank"),
        (["1.0", "2.0"], "like 7.0 at one end"),
    ],
)
def test_floats_that_are_no_exact_ids_are_refused(src, message):
    dst = ["2", "3"] if isinstance(src, list) else [2, 3]
    with pytest.raises(gl.InputError, match=message):
        support.run(store.tables_of, pd.DataFrame({"src": src, "dst": dst}))


def test_exported_integer_ids_are_never_taken_for_row_numbers(spark, tmp_path):
    vector = "array(float(id * sign(abs(id - 600))), float(sign(abs(id - 600)))) as vector"
    vectors = spark.range(1000).selectExpr("id", vector)
    keyed = gl.to_keyed_vectors(vectors)
    assert (keyed[601][0], keyed[np.int64(0)][0], 600 in keyed) == (601, 0, False)
    for look_up in (keyed.__getitem__, keyed.most_similar):
        with pytest.raises(KeyError):
            look_up(600)
    gl.export(vectors, tmp_path / "text")
    gl.export(vectors, tmp_path / "binary", "word2vec-binary")
    keyed.save_word2vec_format(str(tmp_path / "by gensim"))
    for name in ("text", "binary", "by gensim"):
        loaded = KeyedVectors.load_word2vec_format(tmp_path / name, binary=name == "binary")
        assert {key: loaded[key][0] for key in loaded.index_to_key} == {
            str(number): number for number in range(1000) if number != 600
        }


@pytest.mark.parametrize(
    "spellings",
    [("FRAUD", "fraud"), (unicodedata.normalize("NFD", "é"), "é"), ("a", "a "), ("1", "1.0")],
)
def test_a_class_spelled_two_ways_is_refused(spellings):
    with pytest.raises(gl.InputError, match="one spelling") as refusal:
        support.classify(support.random_edges(0), dict(enumerate([*spellings, "ok"])), FEW_ROUNDS)
    assert all(ascii(spelling) in str(refusal.value) for spelling in spellings)


def test_one_label_for_each_class_is_enough():
    edges = [(5 * group, 5 * group + leaf) for group in range(20) for leaf in range(1, 5)]
    result = support.classify(edges, {5 * group: group for group in range(20)}, gl.Auto())
    assert result.label.tolist() == [node // 5 for node in range(100)]


def test_a_column_that_is_named_holds_the_labels_however_unique(spark):
    known = gl.Source(pa.table({"id": range(30), "name": range(30)}), label_column="name")
    result = gl.classify(support.random_edges(0), known, FEW_ROUNDS)
    assert len(gl.facts(result)["classes"]) == 30
