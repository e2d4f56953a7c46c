"""The flags that name inputs, and the graph that they describe."""

from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, fields
from typing import Any

from graphlab_spark.api.graph import Cleaning, Graph
from graphlab_spark.errors import InputError
from graphlab_spark.io.reading.source import EdgeColumns, NodeColumns, Reading, Source
from graphlab_spark.options import Options, flag, names_of, option, split_options

Values = Mapping[str, Any]  # the options that the user gave

_NODE_TABLES = ("nodes", "features", "labels", "seeds", "priors", "exclude_nodes", "splits")


@dataclass(frozen=True, kw_only=True)
class GraphInputs(Options):
    """The graph. A table is a path or table:db.name."""

    edges: list[Any] | None = option(None, "The edge table. Repeat the flag for several.")
    nodes: str | None = option(None, "A table of more nodes, such as those without an edge.")
    features: str | None = option(None, "A table of node features.")
    graph: str | None = option(None, "A graph saved by `build`, in place of edges and nodes.")

    def check(self, values: Values) -> None:
        if not (self.edges or self.graph or "corpus" in values):
            raise InputError("Give the graph, with --edges or --graph.")
        fixed = ["edges", "nodes", *names_of(Cleaning, EdgeColumns, Reading)]
        clashes = [flag(name) for name in fixed if name in values]
        in_a_corpus = ("edges", "graph", "nodes", "features", "directed", "walks", "length")
        others = [flag(name) for name in in_a_corpus if name in values]
        if "corpus" in values and others:
            raise InputError(f"--corpus has the nodes and the walks. Leave out {others[0]}.")
        for one in self.edges or []:
            edge_source(one)
        if self.graph and clashes:
            raise InputError(
                f"A saved graph is used as it was built. Give {clashes[0]} to `build`."
            )


@dataclass(frozen=True, kw_only=True)
class LabelInputs(Options):
    """What is known."""

    labels: str | None = option(None, "A table of `id` and `label`.")


@dataclass(frozen=True, kw_only=True)
class ClassifyInputs(LabelInputs):
    """What is known."""

    priors: str | None = option(
        None, "A table of your own scores for each node, for bp and correct-smooth."
    )


@dataclass(frozen=True, kw_only=True)
class SeedInputs(Options):
    """What is known."""

    seeds: str | None = option(None, "A table of ids that are examples of the class to find.")


@dataclass(frozen=True, kw_only=True)
class CorpusInputs(Options):
    """Walks that are already made."""

    corpus: str | None = option(
        None,
        "Train on these, in place of a graph: the output of `walk`, or text with a walk a line.",
    )


def per_input_options(names: Iterable[str]) -> dict[str, Field[Any]]:
    """Options for one table of nodes, such as labels_delimiter."""
    return {
        f"{role}_{declared.name}": declared
        for role in names
        if role in _NODE_TABLES
        for declared in (*fields(Reading), *fields(NodeColumns))
    }


def source_of(role: str, values: Values) -> Source | None:
    if role not in values:
        return None
    own = {f.name: values[name] for name, f in per_input_options([role]).items() if name in values}
    return Source.of(Source(values[role], **own), **NodeColumns.pick(values).settings())


def open_graph(values: Values) -> Graph:
    if "corpus" in values:
        reading = Reading.pick(values).settings()
        return Graph.from_walks(
            Source(values["corpus"], id_column=values.get("id_column"), **reading)
        )
    if "graph" in values:
        graph = Graph.load(values["graph"])
        return graph.with_features(source_of("features", values)) if "features" in values else graph
    options = {n: values[n] for n in names_of(Cleaning, EdgeColumns, Reading) if n in values}
    options["exclude_nodes"] = source_of("exclude_nodes", values)
    edges = [edge_source(one) for one in values["edges"]]
    return Graph.from_edges(
        edges, source_of("nodes", values), source_of("features", values), **options
    )


def edge_source(given: str | Values) -> Source:
    """A pipeline file may give an edge table as its `path` with options of its own."""
    if isinstance(given, str):
        return Source(given)
    if not isinstance(given, Mapping) or "path" not in given:
        raise InputError(f"An edge table is a path, or a table with `path`, not {given!r}.")
    options = {name: value for name, value in given.items() if name != "path"}
    split_options(options, Reading, EdgeColumns)
    return Source(given["path"], **options)
