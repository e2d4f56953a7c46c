"""The accuracy that classify states, against the truth, when the labels are a biased sample."""

import os
from collections.abc import Iterator

import numpy as np
import pandas as pd
from biased_labels import choose, covered_nodes, grid, measured, passes, power_law
from support import noisy_features

import graphlab_spark as gl
from benchmarks.harness import row, table, wanted

# The estimate was designed with seed 0, so figures come from another.
SEED = int(os.environ.get("BENCH_SEED", 100))
METHODS = [
    gl.Auto(),
    gl.Relational(),
    gl.LabelSpreading(),
    gl.IterativeClassification(),
    gl.BeliefPropagation(),
    gl.CorrectAndSmooth(),
]


def graphs() -> Iterator[tuple[str, pd.DataFrame, pd.Series]]:
    for name in ("pubmed_planetoid", "amazon_photo", "coauthor_physics"):
        edges = table(name, "edges").query("src != dst")
        truth = table(name, "truth").set_index("id").label
        yield name, edges, truth[np.union1d(edges.src, edges.dst)]
    yield "power law", *power_law(SEED)
    yield "grid", *grid()


def compare(choices: list[str], most_off: float, least_covered: float) -> None:
    """A tenth of the nodes are labelled, and 2,000 at least. Figures are in percent."""
    misses, offs = 0, []
    for name, edges, truth in graphs():
        for how in choices:
            known = choose(how, edges, truth, max(len(truth) // 10, 2000), SEED)
            for method in METHODS:
                if not wanted(title := f"{name}, {how}, {method.name}"):
                    continue
                features = None
                if method.name == "correct-smooth":
                    features = noisy_features(truth, width=truth.max() + 1)
                result = measured(edges, known, method, features=features)
                held, covered = result.attrs["held_out"], covered_nodes(result, truth)
                figures = {"covered": 100.0 * held["covered"]}
                is_right = held["covered"] >= least_covered
                if len(covered):
                    true = covered.right.mean()
                    offs.append(100 * abs(held["accuracy"] - true))
                    figures |= {"stated": 100 * held["accuracy"], "true": 100 * true}
                    is_right &= offs[-1] <= most_off and not passes(result, true + 0.1)
                is_right &= passes(result, 0) == (held["covered"] >= 0.5)
                misses += not is_right
                row(title, **figures, as_promised=bool(is_right))
    row("all", misses=misses, mean_off=np.mean(offs or [0.0]), most_off=max(offs, default=0.0))


def biased() -> None:
    """within 5 points on the covered nodes, and --min-score fails where it should"""
    compare(["hubs", "leaves", "region", "part of a region"], 5, 0)


def random() -> None:
    """95% of the inferred nodes are covered, and the figure is within 3 points"""
    compare(["random"], 3, 0.95)


CASES = [biased, random]
