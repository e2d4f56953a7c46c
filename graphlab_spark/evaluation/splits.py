"""Splits the labels into those that a method gets and those that it is scored on."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphlab_spark.classification.shared import training
from graphlab_spark.classification.shared.problem import Known, Problem
from graphlab_spark.engine import Blocks
from graphlab_spark.errors import InputError
from graphlab_spark.graph.blocks import Chunks
from graphlab_spark.kernels import Array


@dataclass(frozen=True)
class Split:
    """The labels that a method gets, and a sample of the others to score it on."""

    train: Problem
    test: training.Sample


def stratified_splits(
    problem: Problem, count: int, train_share: float, seed: int
) -> Iterator[Split]:
    """Each class gives the same share. A node with several labels goes with its rarest."""
    engine = problem.graph.engine
    for number in range(count):
        key = (seed + 1_000_003 * (number + 1)) % 2**32  # Apart from the folds inside a method.
        sample = training.sample(problem, key, training.rows_to_score(problem))
        strata, cuts = _strata(sample.targets, problem.counts), np.ones(len(problem.classes))
        for stratum in np.unique(strata):
            draws = np.append(np.sort(sample.draws[strata == stratum]), 1)
            cuts[stratum] = draws[max(round(train_share * (len(draws) - 1)), 1)]
        parts = engine.map(
            _by_draw, problem.known, training.label_draws(problem, key), problem.counts, cuts
        )
        yield _split(problem, parts, seed)


def given_splits(problem: Problem, table: Chunks, seed: int) -> Iterator[Split]:
    """The table's `label` is the name of a split, a colon, and train or test."""
    engine, parts = problem.graph.engine, problem.graph.match(table, "splits")
    for name in sorted(engine.total(engine.map(_split_names, parts), operator.or_)):
        yield _split(problem, engine.map(_by_table, problem.known, parts, name), seed)


def _split(problem: Problem, parts: Blocks[tuple[Known, Known]], seed: int) -> Split:
    train, test = map(problem.with_labels, problem.graph.engine.split(parts, 2))
    if not (train.labelled and test.labelled):
        raise InputError(
            f"A split has {train.labelled:,} labelled nodes to train on and {test.labelled:,} to "
            "test on, and needs both. Give more labels, or check --train-share, --splits or "
            "--test-from."
        )
    return Split(train, training.sample(test, seed, training.rows_to_score(problem)))


def _strata(targets: Array, counts: Array) -> Array:
    return (targets / np.maximum(counts, 1)).argmax(axis=1)


def _by_draw(known: Known, draws: Array, counts: Array, cuts: Array) -> tuple[Known, Known]:
    trains = draws < cuts[_strata(known.targets, counts)]
    return known.where(trains), known.where(~trains)


def _split_names(parts: pa.Table) -> set[str]:
    return {label.rpartition(":")[0] for label in parts["label"].unique().to_pylist()}


def _by_table(known: Known, parts: pa.Table, name: str) -> tuple[Known, Known]:
    train, test = (
        np.isin(
            known.rows, parts["row"].filter(pc.equal(parts["label"], f"{name}:{part}")).to_numpy()
        )
        for part in ("train", "test")
    )
    return known.where(train & ~test), known.where(test)
