"""The user's own scores: for each node (--priors), and for each class (--class-prior)."""

from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.classification.classes import class_number
from graphlab_spark.classification.problem import Problem
from graphlab_spark.engine import Blocks
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import Chunks
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.features import dense_rows, one_row_each
from graphlab_spark.options import named_numbers


def node_scores(problem: Problem, priors: Chunks, names: list[Any] | None) -> Blocks[Array]:
    """Rows that sum to 1, or NaN. `names` are the classes of the values, if the table tells."""
    graph, classes = problem.graph, problem.classes
    table = one_row_each(graph, graph.match(priors, "priors"), "priors")
    is_score = priors.width == 1 and len(classes) == 2
    if is_score:
        places = [1 if problem.positive is None else problem.positive]
    elif priors.width == len(classes):
        places = [class_number(name, classes) for name in names or classes]
    else:
        raise InputError(
            f"The priors have {priors.width} value(s) a node, but there are {len(classes)} "
            f"classes: {classes[:12]}. Give one for each, or with two classes a single score."
        )
    scores, bad = graph.engine.split(graph.engine.map(_scores, table, graph.keys, places), 2)
    graph.refuse_rows(
        bad,
        "The priors of {count} node(s) are not probabilities, such as those of {examples}. None "
        "may be negative, a row may not be all 0, and a single score may not be above 1.",
    )
    return scores


def _scores(table: pa.Table, keys: pa.Array, places: list[int]) -> tuple[Array, Array]:
    given = dense_rows(table, len(keys), len(places), np.nan)
    scores = np.repeat(1 - given, 2, axis=1) if len(places) == 1 else np.empty_like(given)
    scores[:, places] = given
    totals = scores.sum(axis=1, keepdims=True)
    bad = np.flatnonzero((scores < 0).any(axis=1) | (totals[:, 0] == 0))
    with np.errstate(invalid="ignore", divide="ignore"):
        return (scores / totals).astype(np.float32), bad


def class_shares(given: Any, problem: Problem) -> Array:
    """From "uniform", "fraud=0.01,other=0.2" or a mapping. Other classes share what is left."""
    if given == "uniform":
        return np.full(len(problem.classes), 1 / len(problem.classes))
    named, shares = named_numbers(given), np.full(len(problem.classes), np.nan)
    for label, share in named:
        shares[class_number(label, problem.classes)] = share
    rest, left = np.isnan(shares), 1 - np.nansum(shares)
    adds_up = left > 0 if rest.any() else abs(left) < 0.01
    if not (named and adds_up and all(0 < share < 1 for _, share in named)):
        raise InputError(
            f"--class-prior must be uniform, or shares such as fraud=0.01 that lie between 0 and "
            f"1 and add up to at most 1, or to 1 if all classes are named. It is {given!r}."
        )
    shares[rest] = left * problem.prior[rest] / problem.prior[rest].sum()
    return shares / shares.sum()


def shift_prior(probabilities: Array, ratios: Array) -> Array:
    """Bayes' rule, for classes that are commoner or rarer than among the labels."""
    shifted = probabilities * ratios.astype(np.float32)
    return shifted / shifted.sum(axis=1, keepdims=True)
