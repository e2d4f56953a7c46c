"""Whether yesterday's classifier still works after a refresh, and whether change is followed."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import support
from sklearn.linear_model import LogisticRegression

import graphlab_spark as gl
from benchmarks.harness import CORES, graph_path, row, table, wanted
from benchmarks.scoring import as_arrays, fit_scorer, top_k
from graphlab_spark.embedding.embed import embed
from graphlab_spark.embedding.method import Embedder
from graphlab_spark.ingest.features import FeatureEncoder

ONE_LABEL = [
    *("cora_tadw", "citeseer_tadw", "wiki_tadw", "cora_planetoid", "citeseer_planetoid"),
    *("pubmed_planetoid", "blogcatalog_attr", "flickr_attr", "actor", "chameleon_filtered"),
    *("squirrel_filtered", "tolokers", "amazon_photo", "coauthor_physics", "minesweeper"),
    *("bitcoin_otc", "hetero_dblp", "hetero_acm", "hetero_imdb"),
]
METHODS = {
    "spectral": gl.Spectral(),
    "deepwalk": gl.DeepWalk(),
    "node2vec": gl.Node2Vec(p=0.5, q=2),
    "factorize": gl.DeepWalk(trainer="factorize"),
    "tadw": gl.TADW(),
    "aane": gl.AANE(),
}
Rows = pd.DataFrame | None


def night(edges: pd.DataFrame, method: Embedder, features: Rows, old: Rows = None) -> pd.DataFrame:
    previous = {}
    if old is not None:
        rows = old.vector.rename("values").reset_index()
        previous["previous"] = rows, FeatureEncoder, {}
    return support.run(partial(embed, method), edges, previous, threads=CORES, features=features)


def cases(names: list[str]) -> Iterator[tuple[str, pd.DataFrame, pd.Series, Embedder, Rows]]:
    """A title, the edges, the labels, a method, and the features if it needs them."""
    for name in names:
        edges, truth = table(name, "edges"), table(name, "truth")
        edges = edges[edges.columns.intersection(["src", "dst", "src_type", "dst_type"])]
        truth = truth.set_index(["type", "id"] if "type" in truth else "id").label
        for title, method in METHODS.items():
            usable = not method.needs_features or (graph_path(name) / "features.parquet").exists()
            if usable and wanted(f"{name} {title}"):
                features = table(name, "features") if method.needs_features else None
                if features is not None and "features" in features:
                    features = features.rename(columns={"features": "values"})
                yield f"{name} {title}", edges, truth, method, features


def are_right(truth: pd.Series, fitted_on: pd.DataFrame, *scored: pd.DataFrame) -> pd.DataFrame:
    """For each of `scored`, how often a node is right when it is held out, in three halvings."""
    truth = truth[truth.index.isin(fitted_on.index)]
    x, *others = (support.matrix(v.vector[truth.index]) for v in (fitted_on, *scored))
    # One scale for all methods, or the penalty would leave `tadw` nothing to lose.
    scale, y = 3 / np.sqrt((x**2).sum(axis=1).mean()), truth.to_numpy()
    right = np.zeros((len(y), len(others)))
    for seed in range(3):
        half = np.random.default_rng(seed).random(len(y)) < 0.5
        for train in (half, ~half):
            model = LogisticRegression(max_iter=300).fit(scale * x[train], y[train])
            for column, other in enumerate(others):
                right[~train, column] += model.predict(scale * other[~train]) == y[~train]
    return pd.DataFrame(right / 3, truth.index)


def rewired(edges: pd.DataFrame, share: float, seed: int = 0) -> pd.DataFrame:
    """So many of the edges swap their targets at random."""
    rng, edges = np.random.default_rng(seed), edges.copy()
    chosen = np.flatnonzero(rng.random(len(edges)) < share)
    for column in edges.columns.intersection(["dst", "dst_type"]):
        values = edges[column].to_numpy().copy()
        values[chosen] = values[np.random.default_rng(seed).permutation(chosen)]
        edges[column] = values
    return edges


def changed_edges() -> None:
    """points lost by yesterday's classifier when 5% of the edges are rewired, with another seed"""
    for title, edges, truth, method, features in cases(ONE_LABEL):
        old = night(edges, method, features)
        new = night(rewired(edges, 0.05), replace(method, seed=1), features, old)
        before, after = 100 * are_right(truth, old, old, new).mean()
        lost, drift = f"{before - after:.2f}", new.attrs["previous"]["drift"]
        row(title, accuracy=before, points_lost=lost, drift=drift)


def changed_communities() -> None:
    """3% of the nodes swap places: of those that a fresh run gets right, the share right tonight"""
    names = ["cora_planetoid", "wiki_tadw", "blogcatalog_attr", "amazon_photo"]
    for title, edges, truth, method, features in cases(names):
        chosen = truth[truth.index.isin(edges.src)].sample(frac=0.03, random_state=0).index
        swap = partial(pd.Series.replace, to_replace=dict(zip(chosen, chosen[::-1], strict=True)))
        moved = edges.apply(swap)
        then = truth.set_axis(swap(truth.index.to_series()))[truth.index]
        old = night(edges, method, features)
        features = None if features is None else features.assign(id=swap(features.id))
        method = replace(method, seed=1)
        new, fresh = night(moved, method, features, old), night(moved, method, features)
        movers = truth.index[then != truth]
        stayers = truth.drop(movers)
        right = {}
        for name, fitted_on, scored in (("new", old, new), ("fresh", fresh, fresh)):
            nodes = stayers.index.intersection(fitted_on.index)
            x = support.matrix(fitted_on.vector[nodes])
            scale = 3 / np.sqrt((x**2).sum(axis=1).mean())
            model = LogisticRegression(max_iter=300).fit(scale * x, stayers[nodes])
            right[name] = (
                model.predict(scale * support.matrix(scored.vector[movers])) == then[movers]
            )
        followed = right["new"][right["fresh"]].mean()
        row(title, movers=len(movers), followed=followed, drift=new.attrs["previous"]["drift"])


def two_days(name: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.Index]:
    """2.5% of the edges are missing from each day, and 2% of the nodes from the first."""
    edges, rng = table(name, "edges"), np.random.default_rng(0)
    new = table(name, "truth").id.drop_duplicates().sample(frac=0.02, random_state=0)
    draws = rng.random(len(edges))
    return (
        edges[(draws > 0.025) & ~edges.src.isin(new) & ~edges.dst.isin(new)],
        edges[draws < 0.975],
        pd.Index(new),
    )


def compare(name: str, method: gl.Spectral, features: bool = False) -> None:
    (before, after, new), labels = two_days(name), table(name, "truth")
    rows = table(name, "features") if features else None
    old = support.embed(
        before, method, threads=CORES, features=None if rows is None else rows[~rows.id.isin(new)]
    )
    full = support.embed(after, method, threads=CORES, features=rows)
    today = night(after, method, rows, old)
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

    row(
        f"{name} {method.name} {getattr(method, 'trainer', '')}",
        points_lost=f"{micro_f1(old, old, test) - micro_f1(old, today, test):.2f}",
        placed_share=micro_f1(old, today, new) / micro_f1(full, full, new),
        time_share=today.attrs["seconds"]["refresh"] / full.attrs["seconds"][method.name],
    )


def structure() -> None:
    """Micro-F1 lost on old nodes; that of new ones, and the time, as shares of a full run's"""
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


CASES = [changed_edges, changed_communities, structure, attributed]
