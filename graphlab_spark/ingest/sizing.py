"""Estimates the size of a graph from the statistics of its tables, before it is built."""

from graphlab_spark.engine import Size
from graphlab_spark.errors import InputError
from graphlab_spark.graph.spec import GraphSpec
from graphlab_spark.ingest.statistics import InputStats


def graph_size(spec: GraphSpec, stats: dict[str, InputStats]) -> Size:
    """The size to plan for. Raises an error if there are no edges."""

    def merged(*kinds: str) -> InputStats:
        return InputStats.merged([one for name, one in stats.items() if name.startswith(kinds)])

    edges, features = merged("edges", "arcs", "corpus"), merged("features")
    weighted, sides = "weight" in edges.largest, 1 if spec.directed or "corpus" in stats else 2
    # A step of a walk has two neighbours.
    largest_degree = edges.most_repeats() * (2 if "corpus" in stats else 1)
    if saved := spec.stored:
        weighted, sides = saved["weighted"], 1
        largest_degree = max((hub["degree"] for hub in saved["hubs"]), default=0)
    if not edges.rows:
        raise InputError("The graph's table has no rows. Check its path, and any --where.")
    return Size(
        nodes=merged("edges", "nodes", "features", "corpus").distinct_keys(),
        arcs=edges.rows * sides,
        weighted=weighted,
        directed=spec.directed,
        input_bytes=sum(one.bytes for one in stats.values()) - features.bytes,
        classes=max(len(merged("labels").classes), merged("priors").width),
        feature_columns=features.width,
        feature_bytes=features.bytes,
        largest_degree=largest_degree,
    )
