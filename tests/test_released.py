"""What each release stored, kept in `released/VERSION`, still opens whole."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import matrix

import graphlab_spark as gl

every_release = pytest.mark.parametrize(
    "home", sorted(Path(__file__).parent.glob("released/*")), ids=lambda home: home.name
)


def by_id(frame):
    return frame.set_index("id").sort_index()


@every_release
def test_a_saved_graph_gives_the_labels_that_it_gave(spark, home):
    stored = by_id(pd.read_parquet(home / "labels"))
    known = stored.label[stored.status == "given"].to_dict()
    graph = gl.Graph.load(home / "graph")
    result = gl.classify(graph, known, gl.Relational(), previous=home / "labels")
    found = by_id(result.toPandas())
    assert_allclose(matrix(found.probabilities), matrix(stored.probabilities), atol=1e-5)
    assert gl.facts(result)["previous"]["changed"] == 0


@every_release
def test_stored_vectors_can_be_frozen(spark, home):
    graph, stored = gl.Graph.load(home / "graph"), by_id(pd.read_parquet(home / "vectors"))
    result = gl.embed(graph, gl.TADW(dim=4), previous=home / "vectors", freeze=True)
    assert_array_equal(matrix(by_id(result.toPandas()).vector), matrix(stored.vector))


@every_release
def test_a_previous_result_that_is_not_whole_is_refused(spark, home, tmp_path):
    graph, previous = gl.Graph.load(home / "graph"), tmp_path / "vectors"
    shutil.copytree(home / "vectors", previous)
    part = next(previous.glob("part-*"))
    pd.read_parquet(part)[:20].to_parquet(part)
    with pytest.raises(gl.InputError, match="is damaged"):
        gl.embed(graph, previous_if_exists=previous)
    (previous / "_manifest.json").write_text('{"format_version"')
    with pytest.raises(gl.GateError, match="`max_shrink` needs the manifest"):
        gl.embed(graph, previous=gl.Source(previous))
