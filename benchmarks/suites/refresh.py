"""Whether yesterday's classifier still works after a refresh."""

from functools import partial

import numpy as np
import pandas as pd
import support

import graphlab_spark as gl
from benchmarks.harness import CORES, row, table
from benchmarks.scoring import as_arrays, fit_scorer, top_k
from graphlab_spark.embedding.job import embed
from graphlab_spark.graph.feature_packing import FeaturePacker


def two_days(name: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.Index]:
    """2.5% of the edges are missing from each day, and 2% of the nodes from the first."""
    edges, rng = table(name, "edges"), np.random.default_rng(0)
    new = table(name, "truth").id.drop_duplicates().sample(frac=0.02, random_state=0)
    lots = rng.random(len(edges))
    return (
        edges[(lots > 0.025) & ~edges.src.isin(new) & ~edges.dst.isin(new)],
        edges[lots < 0.975],
        pd.Index(new),
    )


def compare(name: str, method: gl.Spectral, features: bool = False) -> None:
    (before, after, new), labels = two_days(name), table(name, "truth")
    rows = table(name, "features") if features else None
    old = support.embed(
        before, method, threads=CORES, features=None if rows is None else rows[~rows.id.isin(new)]
    )
    full = support.embed(after, method, threads=CORES, features=rows)
    previous = {
        "previous": (
            pd.DataFrame({"id": old.index, "values": old.vector.to_numpy()}),
            FeaturePacker,
            {},
        )
    }
    today = support.run(partial(embed, method), after, previous, threads=CORES, features=rows)
    train, test = np.array_split(
        old.index.intersection(labels.id)
        .to_series()
        .sample(frac=1, random_state=0)
        .to_numpy()[:20_000],
        2,
    )

    def micro_f1(fitted_on: pd.DataFrame, scored: pd.DataFrame, nodes: np.ndarray) -> float:
        scorer = fit_scorer(*as_arrays(fitted_on.loc[fitted_on.index.intersection(train)], labels))
        x, y = as_arrays(scored.loc[scored.index.intersection(nodes)], labels)
        return top_k(scorer(x), y)[0]

    def training(result: pd.DataFrame) -> float:
        return result.attrs["seconds"][method.name]

    row(
        f"{name} {method.name} {getattr(method, 'trainer', '')}",
        points_lost=f"{micro_f1(old, old, test) - micro_f1(old, today, test):.2f}",
        placed_share=micro_f1(old, today, new) / micro_f1(full, full, new),
        time_share=training(today) / training(full),
    )


def structure() -> None:
    """Micro-F1 lost on old nodes; that of new ones, and training time, as shares of a full run's"""
    for name in ("blogcatalog", "pubmed_planetoid", "100k"):
        methods = [gl.Spectral(), gl.DeepWalk(walks=5 if name == "100k" else 10)]
        for method in methods + [gl.Node2Vec(p=0.5, q=2), gl.DeepWalk(trainer="factorize")] * (
            name != "100k"
        ):
            compare(name, method)


def attributed() -> None:
    """the same for the methods that need features"""
    for method in (gl.TADW(), gl.AANE()):
        compare("blogcatalog_attr", method, features=True)


CASES = [structure, attributed]
