"""Generates a graph whose classes are known."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def write_planted(
    directory: Path, nodes: int, edges: int, classes: int = 8, homophily: float = 0.6, seed: int = 0
) -> None:
    """Write edges, labels for one node in 20, and the truth for all, as Parquet files.

    Degrees follow a power law, and a share `homophily` of the edges stays within a class.
    """
    rng = np.random.default_rng(seed)
    per_class = nodes // classes
    activity = 1 + rng.pareto(1.8, per_class)
    members = rng.choice(per_class, (2, edges), p=activity / activity.sum())
    own = rng.integers(classes, size=edges)
    shift = rng.integers(1, classes, size=edges) * (rng.random(edges) >= homophily)
    names = rng.permutation(per_class * classes) * 1_000_003
    src, dst = names[members * classes + [own, (own + shift) % classes]]
    truth = pa.table({"id": names, "label": np.arange(len(names)) % classes})
    given = truth.take(rng.choice(len(truth), len(truth) // 20, replace=False))
    directory.mkdir(parents=True, exist_ok=True)
    for name, table in {
        "edges": pa.table({"src": src, "dst": dst}),
        "labels": given,
        "truth": truth,
    }.items():
        pq.write_table(table, directory / f"{name}.parquet")
