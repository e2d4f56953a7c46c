"""Labels that are no random sample of the nodes, and graphs on which that matters."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order
from support import labels_table, run

from graphlab_spark.api.gates import Gates
from graphlab_spark.classification.classify import LabelOptions, classify
from graphlab_spark.errors import GateError


def power_law(seed, nodes=20_000, classes=4, degree=8, homophily=0.7):
    """Edges, and the true class of each node."""
    rng, count = np.random.default_rng(seed), nodes * degree // 2
    activity = 1 + rng.pareto(1.5, nodes // classes)
    members = rng.choice(len(activity), (2, count), p=activity / activity.sum())
    own = rng.integers(classes, size=count)
    other = (own + rng.integers(1, classes, count) * (rng.random(count) > homophily)) % classes
    src, dst = members * classes + [own, other]
    edges = pd.DataFrame({"src": src, "dst": dst}).query("src != dst")
    return edges, pd.Series(np.arange(nodes) % classes)[np.union1d(edges.src, edges.dst)]


def grid(side=140, patch=10):
    """A square lattice, coloured like a chessboard of patches."""
    ids = np.arange(side * side).reshape(side, side)
    src = np.append(ids[:-1], ids[:, :-1])
    dst = np.append(ids[1:], ids[:, 1:])
    truth = (ids // side // patch + ids % side // patch) % 2
    return pd.DataFrame({"src": src, "dst": dst}), pd.Series(truth.ravel())


def _by_degree(edges, truth, seed):
    degrees = pd.concat([edges.src, edges.dst]).value_counts()[truth.index]
    return degrees.sample(frac=1, random_state=seed).sort_values(kind="stable").index


def _nearest_first(edges, truth, seed):
    size = truth.index.max() + 1
    links = coo_array((np.ones(len(edges)), (edges.src, edges.dst)), (size, size)).tocsr()
    start = edges.src.sample(1, random_state=seed).item()
    return pd.Index(breadth_first_order(links, start, directed=False)[0])


def choose(how, edges, truth, count, seed):
    """The labels of `count` nodes."""
    if how == "hubs":
        nodes = _by_degree(edges, truth, seed)[-count:]
    elif how == "leaves":
        nodes = _by_degree(edges, truth, seed)[:count]
    elif how == "region":
        nodes = _nearest_first(edges, truth, seed)[:count]
    elif how == "part of a region":
        nodes = _nearest_first(edges, truth, seed)[: 3 * count].to_series()
        nodes = nodes.sample(count, random_state=seed)
    elif how == "by degree":
        degrees = pd.concat([edges.src, edges.dst]).value_counts()[truth.index]
        nodes = (
            (np.random.default_rng(seed).exponential(size=len(truth)) / degrees)
            .nsmallest(count)
            .index
        )
    else:
        nodes = truth.sample(count, random_state=seed).index
    return truth[nodes]


def measured(edges, known, method, label_options=None, **options):
    """Classify as with --min-score."""
    work = partial(classify, method, label_options or LabelOptions(), measure=True)
    return run(work, edges, {"labels": labels_table(known.to_dict())}, **options)


def covered_nodes(result, truth):
    """The inferred nodes that have a confidence, and whether each is right."""
    covered = result[(result.status == "inferred") & result.confidence.notna()]
    return covered.assign(right=covered.label == truth[covered.index])


def passes(result, accuracy):
    try:
        Gates(min_score={"accuracy": min(accuracy, 1)}).check(None, result.attrs)
    except GateError:
        return False
    return True
