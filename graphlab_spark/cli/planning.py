"""The plan command: what a job would need, before it runs."""

from dataclasses import dataclass, replace

from graphlab_spark.api.computations import labels_input
from graphlab_spark.cli import spark
from graphlab_spark.cli.inputs import LabelInputs, Values, open_graph, source_of
from graphlab_spark.cli.spark import Connection
from graphlab_spark.cli.steps import STEPS, Step
from graphlab_spark.engine import Size
from graphlab_spark.engine.execution import MAX_BLOCKS, Execution, show_bytes
from graphlab_spark.engine.plan import Cluster, Plan, Planner
from graphlab_spark.engine.spark import cluster, overhead, session
from graphlab_spark.engine.spark.workspace import Workspace
from graphlab_spark.errors import InputError
from graphlab_spark.ingest.inputs import read_once
from graphlab_spark.ingest.sizing import graph_size
from graphlab_spark.options import Options, option
from graphlab_spark.run.computation import Computation


@dataclass(frozen=True, kw_only=True)
class Figures(Options):
    """A size in figures, in place of a graph."""

    node_count: int | None = option(None, "The number of nodes.", at_least=1)
    edge_count: int | None = option(None, "The number of edges.", at_least=1)
    class_count: int = option(8, "The number of classes, if --labels is not given.", at_least=2)
    feature_count: int = option(0, "Dense features for each node.", at_least=0)
    weighted: bool = option(False, "The edges have weights.")
    executors: int | None = option(
        None,
        "Plan for a cluster with this many executors. By default, the session's cluster for a "
        "graph, and for figures as many as make the job faster.",
        at_least=1,
    )
    executor_cores: int = option(4, "The cores of each of those executors.", at_least=1)

    def size(self, directed: bool) -> Size:
        if not (self.node_count and self.edge_count):
            raise InputError("Give both --node-count and --edge-count, or a graph with --edges.")
        return Size(
            self.node_count,
            self.edge_count * (1 if directed else 2),
            self.weighted,
            directed,
            self.edge_count * (24 if self.weighted else 16),
            self.class_count,
            self.feature_count,
            4 * self.node_count * self.feature_count,
        )


PLAN = Step(
    "plan",
    """Say how a job would run: workers, blocks, memory, traffic and Spark settings.

    graphlab-spark plan --edges edges.parquet --method bp --class-count 8
    graphlab-spark plan --node-count 1000000000 --edge-count 20000000000 --memory 8g
    """,
    lambda graph, method, values: Computation("plan", dict),
    (Figures, LabelInputs),
    (),
    list(dict.fromkeys(method for step in STEPS for method in step.methods)),
    publishes=False,
)


def explain(values: Values, connection: Connection) -> str:
    figures, execution, method = Figures.pick(values), Execution.pick(values), PLAN.method(values)
    assert method is not None
    memory = session.machine_memory() // 2
    executors = Cluster(figures.executors or MAX_BLOCKS, figures.executor_cores, memory)
    if figures.node_count or figures.edge_count:
        size = figures.size(values.get("directed", False))
    else:
        PLAN.check(values)
        session_, graph = spark.start(connection), open_graph(values)
        labels = source_of("labels", values)
        inputs = dict(graph.inputs)
        if labels:
            inputs["labels"] = labels_input(graph, graph.node_table(labels, "labels"))
        workspace = Workspace.of(session_, execution.work_dir)
        read_once(workspace, list(inputs.values()))
        size = graph_size(graph.spec, {name: one.stats for name, one in inputs.items()})
        size = replace(size, classes=size.classes or figures.class_count)
        if not figures.executors:
            executors = cluster.describe(session_, workspace.machines, execution.workers)
    planner = Planner(size, method.footprint, execution, method.one_task_reason())
    return _describe(size, planner.plan(executors), method.name)


def _describe(size: Size, plan: Plan, method: str) -> str:
    others = cluster.JVM_OVERHEAD + cluster.IDLE_PROCESS * (plan.threads - 1)
    budget = plan.task_bytes if plan.capacity is not None else plan.sharding.budget
    traffic = f"up to {show_bytes(plan.round_bytes)}" if plan.round_bytes else "none"
    edges = size.arcs // (1 if size.directed else 2)
    return "\n".join(
        [
            f"Graph: about {size.nodes:,} nodes and {edges:,} edges",
            f"Method: {method}",
            f"Runner: {plan}",
            f"Blocks: {plan.sharding.blocks:,}",
            f"Memory per worker: at most {show_bytes(plan.task_bytes)}, of {show_bytes(budget)} "
            "allowed",
            f"Messages between workers in a round: {traffic}",
            "Spark settings for a cluster:",
            "  --conf spark.dynamicAllocation.enabled=false",
            f"  --conf spark.executor.instances={plan.workers}",
            f"  --conf spark.executor.cores={plan.threads}",
            "  --conf spark.executor.memory=2g",
            f"  --conf {overhead.OVERHEAD}={((plan.task_bytes + others) >> 20) + 1}m",
            "  --conf spark.driver.memory=2g",
        ]
    )
