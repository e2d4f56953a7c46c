"""The demo command: classifies and embeds a generated graph, and scores both."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier

from graphlab_spark.api.public import Graph, classify, embed, facts
from graphlab_spark.cli.planted import write_planted
from graphlab_spark.io.manifests import REPORT

_NODES, _EDGES, _CLASSES = 20_000, 200_000, 5


def run() -> str:
    home = Path(tempfile.mkdtemp(prefix="graphlab-demo-"))
    write_planted(home, _NODES, _EDGES, _CLASSES)
    truth = pd.read_parquet(home / "truth.parquet").set_index("id").label
    graph = Graph.from_edges(home / "edges.parquet")
    labelled = facts(classify(graph, home / "labels.parquet", out=home / "classified"))
    embedded = facts(embed(graph, out=home / "embedded"))

    labels = pd.read_parquet(home / "classified").set_index("id")
    given, others = labels.index[labels.status == "given"], labels.index[labels.status != "given"]
    vectors = pd.read_parquet(home / "embedded").set_index("id").vector
    nearest = KNeighborsClassifier(10, metric="cosine").fit(np.stack(vectors[given]), truth[given])
    scores = {
        "classify": (labelled, (labels.label[others] == truth[others]).mean(), "labelled rightly"),
        "embed": (
            embedded,
            nearest.score(np.stack(vectors[others]), truth[others]),
            "nearest to known nodes of their own class",
        ),
    }
    lines = [
        f"A generated graph of {len(labels):,} nodes in {_CLASSES} classes, with {len(given):,} "
        f"of them known. Guessing would get {1 / _CLASSES:.0%} of the others."
    ]
    for command, (run_facts, score, meaning) in scores.items():
        method, seconds = run_facts["parameters"]["method"], run_facts["seconds"]["total"]
        lines.append(f"  {command} ({method}, {seconds:.1f} s): {score:.1%} {meaning}")
    lines.append(f"The inputs and results are in {home}")
    lines.append(f"Open the report: {(home / 'classified' / REPORT).as_uri()}")
    return "\n".join(lines)
