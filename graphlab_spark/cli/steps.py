"""The commands that run a job. Each is declared once, for flags and for pipeline files."""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any

from graphlab_spark.api import computations
from graphlab_spark.api.evaluating import default_methods, for_evaluate
from graphlab_spark.api.gates import Gates
from graphlab_spark.api.graph import BUILD, Cleaning, Graph
from graphlab_spark.api.previous import Previous
from graphlab_spark.classification import CLASSIFIERS
from graphlab_spark.classification.classify import LabelOptions
from graphlab_spark.classification.shared.problem import Classifier
from graphlab_spark.cli.inputs import (
    ClassifyInputs,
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
from graphlab_spark.engine.execution import Execution
from graphlab_spark.errors import InputError, suggestion
from graphlab_spark.evaluation.evaluate import Protocol
from graphlab_spark.io.reading.source import EdgeColumns, NodeColumns, Reading
from graphlab_spark.methods.method import Method
from graphlab_spark.options import Options, flag, names_of, require_known
from graphlab_spark.ranking.pagerank import PageRank
from graphlab_spark.report.page import render
from graphlab_spark.run.computation import Computation, OutputOptions, RunResult
from graphlab_spark.walks.walk import Walks

GRAPH_GROUPS = (GraphInputs, Cleaning, EdgeColumns, NodeColumns, Reading)
GRAPH_OPTIONS = [*names_of(*GRAPH_GROUPS), *per_input_options(names_of(*GRAPH_GROUPS))]


@dataclass(frozen=True)
class Step:
    """A command that runs on a graph, with its options and the methods that it offers."""

    name: str
    help: str
    computation: Callable[[Graph, Any, Values], Computation]
    own_groups: tuple[type[Options], ...] = ()
    required: tuple[str, ...] = ("out",)
    methods: list[Any] = field(default_factory=list)  # The first is the default.
    publishes: bool = True

    @property
    def groups(self) -> tuple[type[Options], ...]:
        return (*self.own_groups, *[OutputOptions] * self.publishes, *GRAPH_GROUPS, Execution)

    def method_fields(self) -> dict[str, list[tuple[str, Field[Any]]]]:
        """For each option of any method, the methods that have it."""
        found: dict[str, list[tuple[str, Field[Any]]]] = {}
        taken = names_of(*self.groups)
        for method in self.methods:
            for declared in fields(method):
                if declared.name not in taken:
                    found.setdefault(declared.name, []).append((method.name, declared))
        return found

    def option_names(self) -> list[str]:
        names, choice = names_of(*self.groups), ["method"] * (len(self.methods) > 1)
        return [*names, *choice, *self.method_fields(), *per_input_options(names)]

    def method_help(self) -> str:
        names = [method.name for method in self.methods]
        return f"{', '.join(names)}. Default: {names[0]}."

    def method(self, values: Values) -> Any:
        if not self.methods:
            return None
        default = "deepwalk" if "corpus" in values else self.methods[0].name
        return self._configured([values.get("method", default)], values)[0]

    def _configured(self, names: list[Any], values: Values) -> list[Method]:
        by_name = {method.name: method for method in self.methods}
        for name in map(str, names):
            if name not in by_name:
                raise InputError(f"There is no method {name!r}. {suggestion(name, by_name)}")
        for option, owners in self.method_fields().items():
            if option in values and not dict(owners).keys() & names:
                raise InputError(
                    f"The method {' or '.join(names)} has no {flag(option)}. It is for --method "
                    f"{' or '.join(dict(owners))}."
                )
        return [by_name[name].pick(values) for name in names]

    def check(self, values: Values) -> None:
        """Refuse all that can be refused before Spark starts."""
        require_known(values, self.option_names())
        if missing := [flag(name) for name in self.required if name not in values]:
            raise InputError(f"{self.name} needs {' and '.join(missing)}.")
        for group in self.groups:
            group.pick(values)
        GraphInputs.pick(values).check(values)
        if isinstance(method := self.method(values), Method) and "edges" in values:
            method.require_suitable(values.get("directed", False), "features" in values)
        if Gates in self.groups:
            Gates.pick(values).require_applicable(
                self.name, Previous.pick(values).given is not None
            )
        if isinstance(method, Classifier) and self.publishes:
            multi_label = values.get("multi_label", False)
            method.require_inputs("labels" in values, "priors" in values, multi_label)

    def run(
        self, values: Values, graph: Graph | None = None, keeps_current: bool = False
    ) -> RunResult:
        graph = graph or open_graph(values)
        computation = self.computation(graph, self.method(values), values)
        execution, output = Execution.pick(values), OutputOptions.pick(values)
        return graph.run(computation, execution, output, keeps_current)


class Comparison(Step):
    """A step whose --method names several. Each takes those of the options that it has."""

    def method_help(self) -> str:
        names = ", ".join(method.name for method in self.methods)
        return f"Separated by commas: {names}. By default, a few."

    def method(self, values: Values) -> Any:
        defaults = default_methods(
            "labels" in values, values.get("directed", False), values.get("multi_label", False)
        )
        names = values.get("method") or [kind.name for kind in defaults]
        names = names.replace(" ", "").split(",") if isinstance(names, str) else names
        return self._configured(names, values)


STEPS = [
    Step(
        "classify",
        """Label every node, from labels for a few.

        graphlab-spark classify --edges edges.parquet --labels labels.parquet --out result
        graphlab-spark classify --graph saved --labels fraud.csv --positive true --out scored
        """,
        lambda graph, method, values: computations.for_classify(
            graph,
            source_of("labels", values),
            source_of("priors", values),
            method,
            LabelOptions.pick(values),
            Previous.pick(values),
            Gates.pick(values),
        ),
        (ClassifyInputs, LabelOptions, Previous, Gates),
        ("out",),
        CLASSIFIERS,
    ),
    Step(
        "rank",
        """Rank nodes by closeness to examples of one class, such as known fraud.

        graphlab-spark rank --edges edges.parquet --seeds fraud.csv --top 1000 --out suspects
        """,
        lambda graph, method, values: computations.for_rank(
            graph, source_of("seeds", values), method, Gates.pick(values)
        ),
        (SeedInputs, Gates),
        ("seeds", "out"),
        [PageRank],
    ),
    Step(
        "embed",
        """Turn every node into a vector.

        graphlab-spark embed --edges edges.parquet --out vectors
        graphlab-spark embed --edges edges.parquet --method deepwalk --dim 64 --out vectors
        """,
        lambda graph, method, values: computations.for_embed(
            graph, method, computations.RefreshOptions.pick(values), Gates.pick(values)
        ),
        (CorpusInputs, computations.RefreshOptions, Gates),
        methods=EMBEDDERS,
    ),
    Step(
        "walk",
        """Write random walks, in the graph's own ids.

        graphlab-spark walk --edges edges.parquet --walks 5 --p 0.5 --q 2 --out corpus
        """,
        lambda graph, method, values: computations.for_walk(graph, method),
        methods=[Walks],
    ),
    Comparison(
        "evaluate",
        """Compare methods on held-out labels or, with no labels, on held-out edges.

        graphlab-spark evaluate --edges edges.parquet --labels labels.parquet --out scores
        graphlab-spark evaluate --edges edges.parquet --method spectral,deepwalk --out scores
        """,
        lambda graph, methods, values: for_evaluate(
            graph,
            source_of("labels", values),
            methods,
            Protocol.pick({**values, "splits": source_of("splits", values)}),
        ),
        (LabelInputs, Protocol),
        methods=[*CLASSIFIERS, *EMBEDDERS, PageRank],
    ),
    Step(
        "build",
        """Clean and index a graph once, for later jobs to open with --graph.

        graphlab-spark build --edges edges.parquet --out saved
        """,
        lambda graph, method, values: replace(BUILD, render=render),
    ),
]
