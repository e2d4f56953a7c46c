import json
from pathlib import Path

import pandas as pd
import pytest
from support import planted

from graphlab_spark.cli import main, pipeline

FILE = """
[vars]
root = "{root}"

[graph]
edges = "${{root}}/edges.parquet"
where = "day = '${{date}}'"

[[steps]]
name = "vectors"
command = "embed"
dim = 8
out = "${{root}}/vectors"

[[steps]]
command = "classify"
method = "correct-smooth"
features = "${{steps.vectors}}"
labels = "${{root}}/labels.csv"
min-score = "accuracy=0.8"
out = "${{root}}/labels"
"""


@pytest.fixture
def nightly(tmp_path):
    edges, truth = planted(0)
    edges.assign(day="it's monday").to_parquet(tmp_path / "edges.parquet")
    truth[:90].rename("label").rename_axis("id").to_csv(tmp_path / "labels.csv")
    (tmp_path / "nightly.toml").write_text("\ufeff" + FILE.format(root=tmp_path), newline="\r\n")
    return tmp_path / "nightly.toml"


def test_one_step_feeds_the_next_and_a_rerun_skips_what_is_done(spark, nightly, capsys):
    command = ["run", str(nightly), "--set", "date=it's monday"]
    text = nightly.read_text()
    nightly.write_text(
        text.replace("accuracy=0.8", "accuracy=1,macro-f1=1").replace("correct-smooth", "bp")
        + "max_iter = 1\nrequire_convergence = true\n"
    )
    assert main(command) == 3
    assert not (nightly.parent / "labels").exists()
    nightly.write_text(text)
    assert main(command) == 0
    assert "vectors is up to date" in capsys.readouterr().out
    assert (
        json.loads((nightly.parent / "labels/_manifest.json").read_text())["features"]["width"] == 8
    )
    assert len(pd.read_parquet(nightly.parent / "labels")) == 600
    # The step's output is unchanged, but today's gate is stricter, or a file of it is gone.
    manifest = nightly.parent / "vectors/_manifest.json"
    facts = json.loads(manifest.read_text())
    manifest.write_text(json.dumps(facts | {"status": {"trained": 300, "isolated": 300}}))
    nightly.write_text(text.replace("dim = 8", "dim = 8\nmin_coverage = 0.9"))
    assert main(command) == 3
    nightly.write_text(text)
    next((nightly.parent / "vectors").glob("part-*")).unlink()
    assert main(command) == 0
    assert len(pd.read_parquet(nightly.parent / "vectors")) == 600
    nightly.write_text(text.replace("dim = 8", "dim = 9"))
    assert main(command) == 2
    assert "Give --overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("dim = 8", "dimm = 8", "step 1: There is no option 'dimm'. Did you mean 'dim'?"),
        ("dim = 8", 'dim = "8"', "must be a whole number"),
        ("dim = 8", "dim = 0,5", "line 12"),
        ("dim = 8", "directed = true", "share one graph"),
        ('"embed"', '"embbed"', "Did you mean 'embed'?"),
        ("[graph]", "[grahp]", "Did you mean 'graph'?"),
        ("[vars]", "execution = 1\n[vars]", "start it with [execution]"),
        ("[[steps]]", "[[vars.steps]]", "Start each with [[steps]]"),
        ("steps.vectors", "steps.vector", "${steps.vector}, which is not set"),
        ("${date}", "${day}", "Give --set day=VALUE"),
        ("accuracy=0.8", "accuracy=80", "step 2: --min-score must be"),
        ('/labels"', '/vectors"', "the same `out`"),
    ],
)
def test_the_whole_file_is_checked_before_spark_starts(
    nightly, capsys, monkeypatch, before, after, message
):
    monkeypatch.delattr("graphlab_spark.cli.spark.start")
    nightly.write_text(nightly.read_text().replace(before, after))
    assert main(["run", str(nightly), "--set", "date=1"]) == 2
    assert message in capsys.readouterr().err


def test_the_example_is_valid():
    loaded = pipeline.load(
        str(Path(__file__).parents[2] / "conf/nightly.toml"), ["date=2027-01-02"]
    )
    assert [step.name for _, step, _ in loaded.steps] == ["embed", "classify"]


def test_plan_from_figures_and_from_a_graph(spark, nightly, capsys):
    figures = [
        "plan",
        "--node-count",
        "1000000000",
        "--edge-count",
        "20000000000",
        "--method",
        "relational",
    ]
    assert main([*figures, "--memory", "8g"]) == 0
    assert "workers with 4 cores" in capsys.readouterr().out
    assert main([*figures, "--memory", "400m"]) == 2
    assert "Raise --memory" in capsys.readouterr().err
    assert main(["plan", "--edges", f"{nightly.parent}/edges.parquet", "--method", "deepwalk"]) == 0
    assert "Runner: 1 worker" in capsys.readouterr().out
