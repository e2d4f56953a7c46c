"""Saved walks in, and gensim's formats out."""

import pandas as pd
import pytest
from gensim.models import KeyedVectors
from numpy.testing import assert_array_equal
from support import matrix, planted

import graphlab_spark as gl
from graphlab_spark.cli import main

EDGES, TRUTH = planted(0, nodes=300, homophily=0.95)


def vectors_of(frame):
    return matrix(frame.toPandas().sort_values("id").vector)


@pytest.mark.parametrize("blocks", [1, 2])
def test_training_on_our_corpus_and_exporting(spark, blocks):
    corpus = gl.walk(EDGES, walks=4, length=20)
    method, execution = gl.DeepWalk(dim=8), gl.Execution(blocks=blocks)
    vectors = gl.embed(gl.Graph.from_walks(corpus), method, execution=execution)
    keyed = gl.to_keyed_vectors(vectors)
    assert {TRUTH[key] for key, _ in keyed.most_similar(7)} == {TRUTH[7]}
    if blocks == 1:
        shuffled = gl.Graph.from_walks(corpus.repartition(3))
        assert_array_equal(vectors_of(gl.embed(shuffled, method)), vectors_of(vectors))


def test_anyones_text_corpus(spark, tmp_path):
    (tmp_path / "walks.txt").write_text("a b c a b\r\n\nx  y z x\n#tag a c\nalone\n" * 30)
    assert main(f"embed --corpus {tmp_path}/walks.txt --dim 4 --out {tmp_path}/v".split()) == 0
    statuses = pd.read_parquet(tmp_path / "v").set_index("id").status.to_dict()
    assert statuses == dict.fromkeys([*"abcxyz", "#tag"], "trained") | {"alone": "isolated"}
    for kind in ("word2vec", "word2vec-binary"):
        assert (
            main(f"export --vectors {tmp_path}/v --out {tmp_path}/{kind} --format {kind}".split())
            == 0
        )
        keyed = KeyedVectors.load_word2vec_format(tmp_path / kind, binary="binary" in kind)
        assert keyed.most_similar("x")[0][0] in "yz"


def test_an_id_that_a_format_cannot_hold(spark, tmp_path):
    vectors = gl.embed([("Ana Lima", "北京"), ("北京", "c")], gl.Spectral(dim=2))
    with pytest.raises(gl.InputError, match=r"'Ana Lima'.*--format gensim"):
        gl.export(vectors, tmp_path / "v")
    assert gl.export(vectors, tmp_path / "v", "gensim") == 3
    assert KeyedVectors.load(str(tmp_path / "v")).most_similar("Ana Lima")[0][0] == "c"


def test_gensim_is_refused_a_model_that_does_not_fit(spark):
    for execution in (gl.Execution(blocks=2), gl.Execution(memory="400m")):
        with pytest.raises(gl.InputError, match="gensim holds the whole model"):
            gl.embed(EDGES, gl.DeepWalk(trainer="gensim"), execution=execution)


def test_sharded_walks_on_spark_are_the_same(spark, remote):
    edges, settings = (
        EDGES.assign(src_type="a", dst_type="b"),
        {"walks": 2, "length": 4, "p": 0.5, "q": 2},
    )
    sharded = gl.walk(edges, execution=gl.Execution(blocks=2, work_dir=remote), **settings)
    assert sharded.columns == ["walk", "types"]
    assert sorted(sharded.collect()) == sorted(gl.walk(edges, **settings).collect())
