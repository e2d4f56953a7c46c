"""The commands that run a job. Each is declared once, for flags and for pipeline files."""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from typing import Any

from graphlab_spark.api import jobs
from graphlab_spark.classification import CLASSIFIERS
from graphlab_spark.classification.job import Labelling
from graphlab_spark.classification.problem import Classifier
from graphlab_spark.classification.rank import PageRank
from graphlab_spark.cli.inputs import (
    CorpusInputs,
    GraphInputs,
    LabelInputs,
    SeedInputs,
    Values,
    open_graph,
    per_input_options,
    source_of,
)
from graphlab_spark.embedding import EMBEDDERS
from graphlab_spark.engine.plan import Execution
from graphlab_spark.errors import InputError, suggestion
from graphlab_spark.graph.graph import BUILD, Cleaning, Graph
from graphlab_spark.graph.method import Method
from graphlab_spark.graph.running import Delivery, Finished, Job
from graphlab_spark.io.source import EdgeColumns, NodeColumns, Reading
from graphlab_spark.options import Options, flag, require_known
from graphlab_spark.walks.job import Walks

GRAPH_GROUPS = (GraphInputs, Cleaning, EdgeColumns, NodeColumns, Reading)


@dataclass(frozen=True)
class Step:
    name: str
    help: str
    job: Callable[[Graph, Any, Values], Job]
    own_groups: tuple[type[Options], ...] = ()
    required: tuple[str, ...] = ("out",)
    methods: list[Any] = field(default_factory=list)  # The first is the default.

    @property
    def groups(self) -> tuple[type[Options], ...]:
        return (*self.own_groups, Delivery, *GRAPH_GROUPS, Execution)

    def method_fields(self) -> dict[str, list[tuple[str, Field[Any]]]]:
        """For each option of any method, the methods that have it."""
        found: dict[str, list[tuple[str, Field[Any]]]] = {}
        for method in self.methods:
            for declared in fields(method):
                found.setdefault(declared.name, []).append((method.name, declared))
        return found

    def option_names(self) -> list[str]:
        names = [declared.name for group in self.groups for declared in fields(group)]
        choice = ["method"] * (len(self.methods) > 1)
        return [*names, *choice, *self.method_fields(), *per_input_options(names)]

    def method(self, values: Values) -> Method | None:
        if not self.methods:
            return None
        by_name = {method.name: method for method in self.methods}
        name = values.get("method", "deepwalk" if "corpus" in values else self.methods[0].name)
        if name not in by_name:
            raise InputError(f"There is no method {name!r}. {suggestion(str(name), by_name)}")
        for option, owners in self.method_fields().items():
            if option in values and name not in dict(owners):
                raise InputError(
                    f"The method {name} has no {flag(option)}. It is for --method "
                    f"{' or '.join(dict(owners))}."
                )
        return by_name[name].pick(values)

    def check(self, values: Values) -> None:
        """Refuse all that can be refused before Spark starts."""
        require_known(values, self.option_names())
        if missing := [flag(name) for name in self.required if name not in values]:
            raise InputError(f"{self.name} needs {' and '.join(missing)}.")
        for group in self.groups:
            group.pick(values)
        GraphInputs.pick(values).check(values)
        if (method := self.method(values)) and "edges" in values:
            method.require_suitable(values.get("directed", False), "features" in values)
        if isinstance(method, Classifier):
            method.require_inputs(
                "labels" in values,
                "priors" in values,
                "multi_label" in values and values["multi_label"],
            )

    def run(self, values: Values, graph: Graph | None = None) -> Finished:
        graph = graph or open_graph(values)
        job = self.job(graph, self.method(values), values)
        return graph.run(job, Execution.pick(values), Delivery.pick(values))


STEPS = [
    Step(
        "classify",
        """Label every node, from labels for a few.

        graphlab-spark classify --edges edges.parquet --labels labels.parquet --out result
        graphlab-spark classify --graph saved --labels fraud.csv --positive true --out scored
        """,
        lambda graph, method, values: jobs.classify_job(
            graph,
            source_of("labels", values),
            source_of("priors", values),
            method,
            Labelling.pick(values),
        ),
        (LabelInputs, Labelling),
        ("out",),
        CLASSIFIERS,
    ),
    Step(
        "rank",
        """Rank nodes by closeness to examples of one class, such as known fraud.

        graphlab-spark rank --edges edges.parquet --seeds fraud.csv --top 1000 --out suspects
        """,
        lambda graph, method, values: jobs.rank_job(graph, source_of("seeds", values), method),
        (SeedInputs,),
        ("seeds", "out"),
        [PageRank],
    ),
    Step(
        "embed",
        """Turn every node into a vector.

        graphlab-spark embed --edges edges.parquet --out vectors
        graphlab-spark embed --edges edges.parquet --method deepwalk --dim 64 --out vectors
        """,
        lambda graph, method, values: jobs.embed_job(graph, method),
        (CorpusInputs,),
        methods=EMBEDDERS,
    ),
    Step(
        "walk",
        """Write random walks, in the graph's own ids.

        graphlab-spark walk --edges edges.parquet --walks 5 --p 0.5 --q 2 --out corpus
        """,
        lambda graph, method, values: jobs.walk_job(graph, method),
        methods=[Walks],
    ),
    Step(
        "build",
        """Clean and index a graph once, for later jobs to open with --graph.

        graphlab-spark build --edges edges.parquet --out saved
        """,
        lambda graph, method, values: BUILD,
    ),
]
