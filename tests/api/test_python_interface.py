"""Python takes what its users would pass, and answers in its own words."""

import warnings

import pandas as pd
import pytest

import graphlab_spark as gl
from graphlab_spark.caller import in_python
from graphlab_spark.cli import main

EDGES = pd.DataFrame({"src": [1, 2], "dst": [2, 3], "amount": [5.0, 7.0]})
KNOWN = pd.DataFrame({"id": [1, 3, 99], "label": ["a", "b", "a"]})


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Give --src-column and --dst-column.", "Give `src_column` and `dst_column`."),
        ("Give --overwrite to replace it.", "Give overwrite=True to replace it."),
        ("Stopped at --max-iter 3 early.", "Stopped at max_iter=3 early."),
        ("Give --features-decimal comma.", "Give gl.Source(features, decimal='comma')."),
        ("Check --labels-format first.", "Check gl.Source(known, format=...) first."),
        ("Give --header or --no-header now.", "Give header=True or header=False now."),
        ("Give --no-labels-header.", "Give gl.Source(known, header=False)."),
        ("Give --no-report.", "Give report=False."),
        ("Raise --blocks.", "Raise gl.Execution(blocks=...)."),
        ("Use --method auto, or --out table:db.name.", "Use gl.Auto(), or out='table:db.name'."),
        ("tol (--tol) must be above 0.", "tol must be above 0."),
        ("The graph's id ' --where ' in a/--out needs --packages x.", None),
    ],
)
def test_flags_become_keywords(message, expected):
    assert in_python(message) == (expected or message)


def test_each_caller_hears_each_warning_once_in_its_own_words(spark, tmp_path, capsys):
    EDGES.to_parquet(edges := tmp_path / "edges.parquet")
    KNOWN.to_parquet(known := tmp_path / "labels.parquet")
    with pytest.warns(gl.GraphLabWarning) as heard:
        gl.classify(edges, known, gl.Relational(), out=tmp_path / "out")
    ours = [warning for warning in heard if warning.category is gl.GraphLabWarning]
    assert {warning.filename for warning in ours} == {__file__}
    in_a_notebook = "".join(str(warning.message) for warning in ours) + capsys.readouterr().err
    assert gl.facts(tmp_path / "out")["labels"]["not_in_graph"] == 1
    with pytest.raises(gl.InputError, match="no manifest"):
        gl.facts(tmp_path)

    command = f"classify --edges {edges} --labels {known} --method relational --out {tmp_path}/out"
    with warnings.catch_warnings(action="error", category=gl.GraphLabWarning):
        assert main([*command.split(), "--overwrite"]) == 0
    in_a_shell = capsys.readouterr().err
    for said, option in ((in_a_notebook, "`weight_column`"), (in_a_shell, "--weight-column")):
        assert [said.count(part) for part in ("'amount'", option, "such as 99")] == [1, 1, 1]
    assert "--" not in in_a_notebook
    assert main(command.split()) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_the_facts_of_a_table(spark):
    result = gl.walk([(1, 2)], walks=1, out="table:walks_with_facts")
    assert gl.facts("table:walks_with_facts")["digest"] == gl.facts(result)["digest"]


def test_a_pair_of_tables_and_a_list_of_feature_columns(spark):
    vertices = pd.DataFrame({"id": [1, 4], "a": [1, 2], "b, c": [3, 5], "town": ["x", "y"]})
    pair = vertices, EDGES[["src", "dst"]]
    with warnings.catch_warnings(action="error", category=gl.GraphLabWarning):
        graph = gl.Graph.from_edges(pair, features=vertices[:1], feature_columns=["a", "b, c"])
    assert list(graph.inputs["features"].facts["columns"].values()) == ["id", "a", "b, c"]
    assert graph.built().spec.stored["nodes"] == 4
    with pytest.warns(gl.GraphLabWarning, match="not used: 'town'"):
        gl.Graph.from_edges(((1, 2), (2, 3)), features=vertices)


def test_an_option_in_the_wrong_place_says_where_it_belongs():
    with pytest.raises(gl.InputError, match=r"'label_column' here.*gl\.Source"):
        gl.classify(EDGES, KNOWN, label_column="label")
