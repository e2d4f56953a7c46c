"""The evaluate command: a row for each method, with the mean and the spread of each figure."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.classification.assessment.quality import RANKING
from graphlab_spark.classification.shared.problem import problem_of
from graphlab_spark.engine import Output
from graphlab_spark.evaluation.labels import Scores, features_alone, majority, score_method
from graphlab_spark.evaluation.links import hold_out_edges, score_links
from graphlab_spark.evaluation.splits import given_splits, stratified_splits
from graphlab_spark.graph.blocks import BlockGraph, Chunks
from graphlab_spark.linalg.features import features_of
from graphlab_spark.methods.method import Method
from graphlab_spark.options import Options, option

FIGURES = ("accuracy", "micro_f1", "macro_f1", *RANKING, "calibration_error", "seconds")


@dataclass(frozen=True, kw_only=True)
class Protocol(Options):
    """How methods are compared."""

    repeats: int = option(3, "The number of random splits.", at_least=1, at_most=100)
    train_share: float = option(0.8, "The share of the labels to train on.", above=0, below=1)
    splits: Any = option(
        None, "Your own splits: a table of `id`, `part` (train or test) and perhaps `split_index`."
    )
    date_column: str | None = option(
        None, "A column of the labels: train on earlier ones and test on later ones."
    )
    test_from: str | None = option(
        None, "The first date to test on. By default, from --train-share."
    )
    multi_label: bool = option(False, "A node may have several labels.")
    positive: Any = option(
        None, "The class of the ranking figures. By default, the rarer of two, or the mean of all."
    )
    k: int | None = option(
        None, "K, for recall at K. By default, the number of positives.", at_least=1
    )
    seed: int = option(0, "Fixes every random choice.", at_least=0, below=2**32)


def evaluate(
    methods: list[Any],
    protocol: Protocol,
    graph: BlockGraph,
    labels: Chunks | None = None,
    splits: Chunks | None = None,
) -> Output:
    journal, results = graph.engine.journal, {}
    if labels:
        problem = problem_of(graph, labels, protocol.multi_label).with_positive(protocol.positive)
        problem = replace(problem, prepared=features_of(graph))
        journal.record(classes=problem.classes, labels_per_class=problem.counts.tolist())
        with journal.stage("splits"):
            parts = list(
                given_splits(problem, splits, protocol.seed)
                if splits
                else stratified_splits(
                    problem, protocol.repeats, protocol.train_share, protocol.seed
                )
            )
            results["majority"] = [majority(split, protocol.k) for split in parts]
        if features := problem.prepared:
            with journal.stage("features only"):
                results["features only"] = [
                    features_alone(features, split, protocol.k) for split in parts
                ]
        for method in methods:
            with journal.stage(title(method)), journal.aside():
                results[title(method)] = score_method(method, parts, protocol.k)
    else:
        for number in range(protocol.repeats):
            with journal.stage("splits"):
                split = hold_out_edges(graph, protocol.seed, number)
            for method in methods:
                with journal.stage(title(method)), journal.aside():
                    results.setdefault(title(method), []).append(score_links(method, split))
    rows = [_summary(name, runs) for name, runs in results.items()]
    journal.record(task="labels" if labels else "links", scores=rows)
    numbers = [(name + suffix, pa.float64()) for name in FIGURES for suffix in ("", "_std")]
    table = pa.Table.from_pylist(
        rows, pa.schema([("method", pa.string()), ("splits", pa.int64()), *numbers])
    )
    return Output(table.schema, graph.engine.map(_in_first_block, table, graph.engine.numbers()))


def title(method: Method) -> str:
    """Its name, and the settings that are not the default."""
    changed = [
        f"{f.name}={getattr(method, f.name)}"
        for f in fields(method)
        if getattr(method, f.name) != f.default
    ]
    return method.name + f"({', '.join(changed)})" * bool(changed)


def _summary(name: str, runs: list[Scores]) -> dict[str, Any]:
    row: dict[str, Any] = {"method": name, "splits": len(runs)}
    for figure in FIGURES:
        if values := [run[figure] for run in runs if run.get(figure) is not None]:
            row[figure] = round(float(np.mean(values)), 4)
            row[f"{figure}_std"] = round(float(np.std(values, ddof=1)), 4) if values[1:] else None
    return row


def _in_first_block(table: pa.Table, block: int) -> list[pa.Table]:
    return [table] if block == 0 else []
