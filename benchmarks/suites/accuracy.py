"""The classifiers on public and generated graphs. Accuracy is on unlabelled nodes, in percent."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import support
from scipy.sparse import coo_matrix, csr_matrix
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import normalize
from sknetwork.classification import DiffusionClassifier

import graphlab_spark as gl
from benchmarks.harness import CORES, row, table
from graphlab_spark.classification.assessment.quality import calibration_error
from graphlab_spark.classification.shared.training import logistic

NINE = [
    *("cora_planetoid", "citeseer_planetoid", "pubmed_planetoid", "wiki_tadw", "blogcatalog_attr"),
    *("flickr_attr", "actor", "chameleon_filtered", "squirrel_filtered"),
]
# Defaults were chosen on splits from seed 0, so figures come from others.
FIRST_SEED = int(os.environ.get("BENCH_SEED", 100))
Split = tuple[pd.Series, pd.Series]


def random_splits(name: str, share: float, count: int = 3, test: float = 1.0) -> Iterator[Split]:
    edges = table(name, "edges").query("src != dst")
    truth = table(name, "truth").set_index("id").label
    truth = truth[truth.index.isin(edges.src) | truth.index.isin(edges.dst)]
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        shuffled, cut = truth.sample(frac=1, random_state=seed), int(share * len(truth))
        yield shuffled[:cut], shuffled[cut:][: int(test * len(truth))]


def public_splits(name: str) -> Iterator[Split]:
    truth, split = table(name, "labels").set_index("id").label, table(name, "split")
    for _, one in split.groupby("split_index") if "split_index" in split else [(0, split)]:
        yield truth[one.id[one.part == "train"]], truth[one.id[one.part == "test"]]


def run(name: str, method: Any, train: pd.Series, features: bool = False) -> pd.DataFrame:
    more = {"features": table(name, "features")} if features else {}
    return support.classify(table(name, "edges"), train.to_dict(), method, threads=CORES, **more)


def score(result: pd.DataFrame, train: pd.Series, test: pd.Series) -> float:
    """An unreached node is guessed to have the commonest label."""
    return 100 * (result.label[test.index].fillna(train.mode()[0]) == test).mean()


def mean_score(name: str, method: Any, splits: Any, features: bool = False) -> float:
    return float(np.mean([score(run(name, method, a, features), a, b) for a, b in splits]))


def scikit_network(name: str, train: pd.Series, test: pd.Series) -> float:
    edges = table(name, "edges").query("src != dst")
    size = max(edges.max()) + 1
    links = coo_matrix((np.ones(len(edges)), (edges.src, edges.dst)), (size, size))
    found = DiffusionClassifier().fit_predict(csr_matrix(links + links.T > 0), train.to_dict())
    return score(pd.DataFrame({"label": np.where(found < 0, np.nan, found)}), train, test)


def feature_matrix(name: str) -> csr_matrix:
    rows = table(name, "features").set_index("id").sort_index()
    indptr = np.append(0, np.cumsum(rows["indices"].map(len)))
    return csr_matrix((np.concatenate(rows["values"]), np.concatenate(rows["indices"]), indptr))


def features_alone(name: str, train: pd.Series, test: pd.Series) -> float:
    x = normalize(feature_matrix(name))
    model = logistic(0.1, max_iter=500).fit(x[train.index], train)
    return 100 * model.score(x[test.index], test)


def nine() -> None:
    """no features, 10% labelled, 3 splits"""
    methods = [
        gl.Auto(),
        gl.Relational(),
        gl.LabelSpreading(),
        gl.IterativeClassification(),
        gl.BeliefPropagation(),
    ]
    rows = []
    for name in NINE:
        splits = list(random_splits(name, 0.1))
        figures = {method.name: mean_score(name, method, splits) for method in methods}
        figures["scikit-network"] = np.mean([scikit_network(name, *split) for split in splits])
        figures["majority"] = np.mean([100 * (b == a.mode()[0]).mean() for a, b in splits])
        rows.append(figures)
        row(name, **figures)
    row("mean", **pd.DataFrame(rows).mean())


def beliefs() -> None:
    """bp on the other single-label graphs, and bp and auto on generated ones with 5% labelled"""
    for name in ("cora_tadw", "citeseer_tadw", "tolokers"):
        splits = list(random_splits(name, 0.1))
        majority = np.mean([100 * (b == a.mode()[0]).mean() for a, b in splits])
        row(name, bp=mean_score(name, gl.BeliefPropagation(), splits), majority=majority)
    for name in ("100k", "100k-opposites"):
        splits = list(random_splits(name, 0.05))
        row(
            name,
            **{m.name: mean_score(name, m, splits) for m in (gl.BeliefPropagation(), gl.Auto())},
        )


def features() -> None:
    """auto on training labels alone; public splits where there are any, else 10% at random"""
    gcn = {
        "cora_planetoid": 81.5,
        "citeseer_planetoid": 70.3,
        "chameleon_filtered": 40.9,
        "squirrel_filtered": 39.5,
    }
    for name in (*gcn, "actor", "tolokers", "wiki_tadw", "blogcatalog_attr", "flickr_attr"):
        is_public = name in (*gcn, "actor", "tolokers")
        splits = list(public_splits(name) if is_public else random_splits(name, 0.1))[
            : 10 if name in gcn else 3
        ]
        seeded = [
            (gl.Auto(seed=FIRST_SEED + i), *splits[i % len(splits)])
            for i in range(max(len(splits), 3))
        ]
        auto = np.mean([score(run(name, m, a, True), a, b) for m, a, b in seeded])
        alone = np.mean([features_alone(name, *split) for split in splits])
        row(name, auto=auto, features_alone=alone, published_gcn=gcn.get(name, "-"))


def citations() -> None:
    """iterative on the Planetoid splits, and correct-smooth at 60/20/20"""
    for name in ("cora_planetoid", "citeseer_planetoid"):
        ((train, test),) = public_splits(name)
        runs = [
            run(name, gl.IterativeClassification(seed=FIRST_SEED + i), train, True)
            for i in range(3)
        ]
        row(
            name,
            iterative=np.mean([score(result, train, test) for result in runs]),
            settled=all(result.attrs["convergence"]["converged"] for result in runs),
            correct_smooth=mean_score(
                name, gl.CorrectAndSmooth(), random_splits(name, 0.6, 10, 0.2), True
            ),
        )


def honesty() -> None:
    """auto's own estimate and calibration, with 500 labels or more"""
    rows = []
    for name in (*NINE, "tolokers"):
        found = []
        for train, test in random_splits(name, max(0.1, 520 / len(table(name, "truth")))):
            result = run(name, gl.Auto(), train)
            inferred = result.loc[test.index].query("status == 'inferred'")
            right = (inferred.label == test[inferred.index]).to_numpy()
            error = calibration_error(inferred.confidence.to_numpy(), right, np.ones(len(right)))
            found.append((100 * abs(result.attrs["held_out"]["accuracy"] - right.mean()), error))
        rows.append(np.mean(found, axis=0))
        row(name, points_off=rows[-1][0], calibration_error=rows[-1][1])
    row("mean", points_off=np.mean(rows, axis=0)[0], calibration_error=np.mean(rows, axis=0)[1])


def ranking() -> None:
    """average precision of rank, from 1% of each class in turn, or 3 seeds if that is more"""
    for name in ("100k", "cora_planetoid"):
        edges, truth = table(name, "edges"), table(name, "truth").set_index("id").label
        found: dict[str, list[float]] = {"ours": [], "plain_pagerank": []}
        for label, seed in np.ndindex(truth.nunique(), 3):
            members = truth[truth == label]
            seeds = members.sample(
                max(len(members) // 100, 3), random_state=FIRST_SEED + seed
            ).index
            others = truth.drop(seeds)
            for who, options in zip(found, ({}, {"degree_correction": 0}), strict=True):
                scores = support.rank(edges, seeds, options, threads=CORES).score
                found[who].append(
                    average_precision_score(others == label, scores.reindex(others.index).fillna(0))
                )
        row(name, **{who: np.mean(values) for who, values in found.items()})


CASES = [nine, beliefs, features, citations, honesty, ranking]
