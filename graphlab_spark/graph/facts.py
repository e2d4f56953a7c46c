"""What the manifest says about a graph: its size, its degrees, and what cleaning dropped."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.errors import InputError, examples
from graphlab_spark.graph import ids
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.kernels import Array
from graphlab_spark.kernels.arrays import degree_bands

_LISTED_HUBS = 10


def block_facts(
    keys: pa.Array,
    csr: Csr,
    degrees: Array,
    dropped: Counter[str],
    distinct_arcs: int,
    excluded: Array | None,
    mass: Array,
    on_both_ends: tuple[int, list[str]],
) -> dict[str, Any]:
    cutoff = (
        np.partition(degrees, -_LISTED_HUBS)[-_LISTED_HUBS] if len(degrees) > _LISTED_HUBS else 0
    )
    large = np.flatnonzero(degrees >= max(cutoff, 1))
    hubs = large[np.argsort(-degrees[large], kind="stable")[:_LISTED_HUBS]]
    counts = {
        "nodes": len(keys),
        "arcs": len(csr.indices),
        "distinct_arcs": distinct_arcs,
        "excluded": 0 if excluded is None else int(excluded.sum()),
        "on_both_ends": on_both_ends[0],
    }
    bins = np.bincount(degree_bands(degrees), minlength=34)
    return {
        "counts": dropped + Counter(counts),
        "bins": bins,
        "hubs": list(zip(ids.shown(keys.take(hubs)), degrees[hubs].tolist(), strict=True)),
        "mean_weight": float(mass[0] / max(mass[1], 1)),
        "on_both_ends": on_both_ends[1],
    }


def graph_facts(
    spec: GraphSpec, weighted: bool, heaviest: float, blocks: list[dict[str, Any]]
) -> dict[str, Any]:
    """Add up the blocks' facts. A graph with no edge, or with ambiguous ids, is refused."""
    count: Counter[str] = sum((block["counts"] for block in blocks), Counter())
    if spec.suspect_columns and count["on_both_ends"]:
        source, target = spec.suspect_columns
        raise InputError(
            f"The edge columns {source!r} and {target!r} seem to name different things, but "
            f"{count['on_both_ends']:,} id(s) are in both, such as "
            f"{examples(key for block in blocks for key in block['on_both_ends'])}. If they are "
            "different nodes, give --src-type and --dst-type. If they are the same, give "
            "--same-type."
        )
    if not count["arcs"]:
        raise InputError(
            f"No edge is left of {count['rows']:,} row(s): all are self-loops, weigh 0 or touch "
            "an excluded node. Check the edge columns, --exclude-nodes and --max-degree."
        )
    sides = 1 if spec.directed else 2
    hubs = sorted((hub for block in blocks for hub in block["hubs"]), key=lambda hub: -hub[1])
    bins = np.trim_zeros(np.sum([block["bins"] for block in blocks], axis=0), "b").tolist()
    return {
        "nodes": count["nodes"],
        "edges": count["arcs"] // sides,
        "directed": spec.directed,
        "weighted": weighted,
        "mean_weight": blocks[0]["mean_weight"] * heaviest,
        "rows_read": count["rows"],
        "self_loops_dropped": count["self_loops"],
        "zero_weights_dropped": count["rows"] - count["self_loops"] - count["kept"],
        "repeats_merged": count["kept"] - count["distinct_arcs"] // sides,
        "nodes_excluded": count["excluded"],
        "edges_excluded": (count["distinct_arcs"] - count["arcs"]) // sides,
        "isolated_nodes": bins[0],
        "degree_histogram": bins,
        "hubs": [{"id": key, "degree": degree} for key, degree in hubs[:_LISTED_HUBS]],
    }
