"""Saved walks in, and gensim's formats out."""

from functools import partial

import pandas as pd
import pyarrow as pa
import pytest
from gensim.models import KeyedVectors
from numpy.testing import assert_array_equal
from support import matrix, pack, planted, run

import graphlab_spark as gl
from graphlab_spark.cli import main
from graphlab_spark.engine import MemoryEngine
from graphlab_spark.graph.blocks import Chunks
from graphlab_spark.graph.ids import IdScheme
from graphlab_spark.ingest.corpus import WalkEncoder, from_walks
from graphlab_spark.walks.walk import Walks, walk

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


PACKER = WalkEncoder(IdScheme(pa.int64(), False))


def graph_of(walks, blocks=1, partitions=3):
    chunks, stats = pack(PACKER, pd.DataFrame({"walk": walks}), partitions)
    engine = MemoryEngine(blocks)
    return from_walks(engine, PACKER.scheme, Chunks(PACKER.schema, engine.deal(chunks)), stats)


@pytest.mark.parametrize("repeats", [20, 2000])
def test_a_corpus_that_repeats_itself_keeps_its_steps(repeats):
    graph = graph_of([[1, 2, 3, 4], [2, 3, 4, 1]] * repeats)
    assert graph.facts["edges"] == 4
    assert graph.engine.gather(gl.DeepWalk(dim=4).vectors(graph)).any(axis=1).all()


@pytest.mark.parametrize("trainer", ["skipgram", "factorize"])
def test_the_partitioning_of_a_corpus_changes_no_bit(trainer):
    walks = run(partial(walk, Walks(walks=2, length=10)), EDGES).walk.to_list()
    method = gl.DeepWalk(dim=8, trainer=trainer)
    graphs = graph_of(walks, 3, 2), graph_of(walks[::-1], 3, 7)
    assert_array_equal(*(graph.engine.gather(method.vectors(graph)) for graph in graphs))


def test_the_fingerprint_tells_the_order_of_steps_but_not_of_walks():
    def fingerprint(walks, partitions=1):
        return pack(PACKER, pd.DataFrame({"walk": walks}), partitions)[1].fingerprint

    first = fingerprint([[1, 2, 3], [], [4, 5, 6]])
    assert first == fingerprint([[4, 5, 6], [1, 2, 3]], 3)
    assert first != fingerprint([[1, 3, 2], [4, 5, 6]])
    assert first != fingerprint([[1, 5, 3], [4, 2, 6]])


def test_an_id_that_a_format_cannot_hold(spark, tmp_path):
    vectors = gl.embed([("Ana Lima", "北京"), ("北京", "c")], gl.Spectral(dim=2))
    with pytest.raises(gl.InputError, match=r"'Ana Lima'.*format gensim"):
        gl.export(vectors, tmp_path / "v")
    assert gl.export(vectors, tmp_path / "v", "gensim") == 3
    assert KeyedVectors.load(str(tmp_path / "v")).most_similar("Ana Lima")[0][0] == "c"


def test_gensim_is_refused_a_model_that_does_not_fit(spark):
    for execution in (gl.Execution(blocks=2), gl.Execution(memory="400m")):
        with pytest.raises(gl.InputError, match="trainer='gensim' holds the whole model"):
            gl.embed(EDGES, gl.DeepWalk(trainer="gensim"), execution=execution)


def test_sharded_walks_on_spark_are_the_same(spark, remote):
    edges, settings = (
        EDGES.assign(src_type="a", dst_type="b"),
        {"walks": 2, "length": 4, "p": 0.5, "q": 2},
    )
    sharded = gl.walk(edges, execution=gl.Execution(blocks=2, work_dir=remote), **settings)
    assert sharded.columns == ["walk", "types"]
    assert sorted(sharded.collect()) == sorted(gl.walk(edges, **settings).collect())
