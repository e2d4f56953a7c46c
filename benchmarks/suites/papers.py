"""The methods under the protocols of their papers, with the published figure beside ours."""

import tempfile
from typing import Any

import numpy as np
import pandas as pd
import support
from scipy.sparse import csr_matrix
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

import graphlab_spark as gl
from benchmarks.harness import CORES, graph_path, peer, row, table
from benchmarks.scoring import as_arrays, top_k, top_k_f1
from benchmarks.suites.accuracy import (
    NINE,
    citations,
    feature_matrix,
    features,
    mean_score,
    public_splits,
    random_splits,
    run,
)
from graphlab_spark.classification.classify import LabelOptions


def embedded(name: str, method: Any, blocks: int = 1) -> tuple[np.ndarray, np.ndarray]:
    more = {"features": table(name, "features")} if method.needs_features else {}
    vectors = support.embed(table(name, "edges"), method, threads=CORES, blocks=blocks, **more)
    return as_arrays(vectors, table(name, "truth")[:20_000])


def deepwalk() -> None:
    """BlogCatalog, 80 walks of 40"""
    data = embedded("blogcatalog", gl.DeepWalk(walks=80))
    for share, micro, macro in [(0.1, 36.0, 21.3), (0.5, 41.0, 27.3), (0.9, 42.0, 28.9)]:
        ours = top_k_f1(*data, share, splits=10 if share > 0.5 else 5)
        row(
            f"{share:.0%} labelled",
            micro=ours[0],
            published=micro,
            macro=ours[1],
            published_macro=macro,
        )


def node2vec() -> None:
    """10 walks of 80, half labelled, Macro-F1"""
    for name, p, q, published in [
        ("blogcatalog", 0.25, 0.25, 25.81),
        ("ppi", 4, 1, 17.91),
        ("wikipedia_pos", 4, 0.5, 15.52),
    ]:
        ours = top_k_f1(*embedded(name, gl.Node2Vec(p=p, q=q, length=80)), 0.5, splits=5)[1]
        row(name, ours=ours, published=published)


def spectral() -> None:
    """Micro-F1 with 90% labelled, 30 splits"""
    for name, netmf, prone in [
        ("blogcatalog", 42.47, 41.14),
        ("ppi", 23.73, 24.60),
        ("wikipedia_pos", 57.42, 56.06),
    ]:
        row(
            name,
            ours=top_k_f1(*embedded(name, gl.Spectral()), 0.9, splits=30)[0],
            netmf=netmf,
            prone=prone,
        )


def pycleora() -> None:
    """spectral beside pycleora at 128 dimensions: Micro-F1 with half labelled"""
    rows = []
    for name in (*NINE, "tolokers", "blogcatalog", "ppi", "wikipedia_pos", "100k"):
        with tempfile.NamedTemporaryFile() as file:
            peer("pycleora", graph_path(name) / "edges.parquet", file.name, 128)
            theirs = pd.read_parquet(file.name)
        ours = support.embed(table(name, "edges"), gl.Spectral(), threads=CORES).loc[theirs.index]
        labels = table(name, "truth")[:20_000]
        rows.append([top_k_f1(*as_arrays(vectors, labels), 0.5)[0] for vectors in (ours, theirs)])
        row(name, ours=rows[-1][0], pycleora=rows[-1][1])
    row("mean", ours=np.mean(rows, axis=0)[0], pycleora=np.mean(rows, axis=0)[1])


def blocks() -> None:
    """Micro-F1 with half labelled: skip-gram in 1, 8 and 32 blocks"""
    for name, walks in [("blogcatalog", 10), ("100k", 5)]:
        figures = {
            f"{n} blocks": top_k_f1(*embedded(name, gl.DeepWalk(walks=walks), n), 0.5)[0]
            for n in (1, 8, 32)
        }
        row(name, **figures)


def factorize() -> None:
    """Micro-F1 on BlogCatalog with half labelled, beside skip-gram on the same walks"""
    for walks in (10, 80):
        methods = {
            name: gl.DeepWalk(walks=walks, trainer=name) for name in ("factorize", "skipgram")
        }
        row(
            f"{walks} walks",
            **{n: top_k_f1(*embedded("blogcatalog", m), 0.5)[0] for n, m in methods.items()},
        )


def tadw() -> None:
    """160 dimensions, a linear SVM"""
    for name, c, published in [
        ("cora_tadw", 5, (82.4, 86.7)),
        ("citeseer_tadw", 5, (70.6, 74.2)),
        ("wiki_tadw", 15, (72.6, 80.3)),
    ]:
        data = embedded(name, gl.TADW(dim=160))
        for share, figure in zip((0.1, 0.5), published, strict=True):
            row(
                f"{name} {share:.0%}",
                ours=top_k_f1(*data, share, splits=10, svm=c)[0],
                published=figure,
            )


def aane() -> None:
    """100 dimensions, Micro-F1, beside DeepWalk and an SVD of the unit feature rows"""
    for name in ("blogcatalog_attr", "flickr_attr"):
        ours, walked = embedded(name, gl.AANE(dim=100)), embedded(name, gl.DeepWalk(dim=100))
        svd = (
            TruncatedSVD(100, random_state=0).fit_transform(normalize(feature_matrix(name))),
            ours[1],
        )
        for share in (0.1, 0.5):
            scores = (top_k_f1(*data, share, svm=1)[0] for data in (ours, walked, svd))
            row(
                f"{name} {share:.0%}", **dict(zip(("aane", "deepwalk", "svd"), scores, strict=True))
            )


def propagation() -> None:
    """wvRN on BlogCatalog, label propagation on the citation graphs, and auto on tolokers"""
    edges, labels = table("blogcatalog", "edges"), table("blogcatalog", "labels")
    nodes = labels.id.drop_duplicates().sample(frac=1, random_state=0)
    for share, published in [(0.1, 19.51), (0.5, 30.37), (0.9, 34.28)]:
        known = labels[labels.id.isin(nodes[: int(share * len(nodes))])]
        result = support.classify(
            edges, known, gl.Relational(), LabelOptions(multi_label=True), threads=CORES
        )
        scores, truth = as_arrays(
            result.query("status != 'given'").rename(columns={"probabilities": "vector"}), labels
        )
        row(
            f"wvRN {share:.0%}",
            ours=top_k(scores, truth[:, result.attrs["classes"]])[0],
            published=published,
        )
    for name, public, random in [
        ("cora", 68.0, 86.5),
        ("citeseer", 45.3, 70.64),
        ("pubmed", 63.0, 83.74),
    ]:
        graph, method = f"{name}_planetoid", gl.LabelSpreading()
        row(
            f"{name} public", ours=mean_score(graph, method, public_splits(graph)), published=public
        )
        row(
            f"{name} 60%",
            ours=mean_score(graph, method, random_splits(graph, 0.6, 10, 0.2)),
            published=random,
        )
    areas = [
        100
        * roc_auc_score(
            test, np.stack(run("tolokers", gl.Auto(), train, True).probabilities[test.index])[:, 1]
        )
        for train, test in list(public_splits("tolokers"))[:3]
    ]
    row("tolokers ROC AUC", auto=np.mean(areas), published_gcn=83.64)


def tastes() -> None:
    """recall@20 of held-out items, for 5,000 users and 2,000 items with planted tastes"""
    from pyspark.ml.recommendation import ALS

    from graphlab_spark.cli.spark import Connection, start

    rng, users, items = np.random.default_rng(0), 5000, 2000
    appeal = rng.dirichlet([0.1] * 20, users) @ (
        rng.dirichlet([0.1] * 20, items).T * (1 + rng.pareto(2, items))
    )
    chosen = np.argsort(rng.gumbel(size=appeal.shape) + np.log(appeal), axis=1)[:, -25:]
    train, test = np.hsplit(rng.permuted(chosen, axis=1), [20])
    edges = pd.DataFrame({"src": np.repeat(np.arange(users), 20), "dst": train.ravel()})
    seen = csr_matrix((np.ones(len(edges)), (edges.src, edges.dst)), (users, items)).toarray()

    def recall(scores: np.ndarray) -> float:
        top = np.argsort(np.where(seen, -np.inf, scores), axis=1)[:, -20:]
        return float((top[:, :, None] == test[:, None]).any(axis=1).mean())

    def products(frames: list[pd.Series], unit: bool) -> np.ndarray:
        sides = [np.zeros((n, len(f.iloc[0]))) for n, f in zip((users, items), frames, strict=True)]
        for side, frame in zip(sides, frames, strict=True):
            side[frame.index] = normalize(np.stack(frame)) if unit else np.stack(frame)
        return sides[0] @ sides[1].T

    figures = {"popularity": recall(seen.sum(axis=0))}
    ratings = start(Connection()).createDataFrame(edges.assign(rating=1.0))
    for rank in (10, 20, 128):
        als = ALS(rank=rank, implicitPrefs=True, userCol="src", itemCol="dst", seed=0).fit(ratings)
        factors = [
            f.toPandas().set_index("id").features for f in (als.userFactors, als.itemFactors)
        ]
        figures[f"als rank {rank}"] = recall(products(factors, unit=False))
    for method in (gl.Spectral(), gl.DeepWalk()):
        vectors = support.embed(
            edges.assign(src_type="user", dst_type="item"), method, threads=CORES
        ).vector
        figures[method.name] = recall(products([vectors["user"], vectors["item"]], unit=True))
    row("recall@20", **figures)


CASES = [
    deepwalk,
    node2vec,
    spectral,
    pycleora,
    blocks,
    factorize,
    tadw,
    aane,
    tastes,
    propagation,
    citations,
    features,
]
