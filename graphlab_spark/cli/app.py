"""Parses the command line, and turns errors into a message and an exit status."""

import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

from cyclopts import App, CycloptsError
from rich.console import Console

from graphlab_spark.api.export import ExportFormat, export
from graphlab_spark.cli import console, pipeline, spark
from graphlab_spark.cli.flags import argument, as_command, group_flags, step_flags
from graphlab_spark.cli.inputs import Values
from graphlab_spark.cli.planning import PLAN, explain
from graphlab_spark.cli.spark import Connection
from graphlab_spark.cli.steps import STEPS, Step
from graphlab_spark.cli.summary import summarise
from graphlab_spark.engine.failures import explained
from graphlab_spark.errors import GraphLabError, InputError
from graphlab_spark.io.reading import read
from graphlab_spark.io.source import Source
from graphlab_spark.options import Options, option

_HELP = """Label the nodes of a big graph, or turn them into vectors, on Spark.

Start with `graphlab-spark demo`. Exit status: 0 done, 1 failed, 2 bad input or usage,
3 a quality gate refused to publish.
"""


def run(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    # PySpark would log every failed query as JSON, with its Java stack.
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        logging.getLogger(name).disabled = True
    try:
        with explained("The command"):
            _app()(arguments, exit_on_error=False, result_action="return_value")
    except CycloptsError:
        return InputError.exit_status
    except (Exception, KeyboardInterrupt) as error:
        if "--verbose" in arguments:
            raise
        if not isinstance(error, GraphLabError):
            error = GraphLabError(f"{error!r}. --verbose shows where it happened.")
        console.say(Console(stderr=True), f"Error: {error}")
        return error.exit_status
    return 0


@dataclass(frozen=True, kw_only=True)
class Exporting(Options):
    """What to export."""

    vectors: str | None = option(None, "The output of embed.")
    out: str | None = option(None, "A file on this machine.")
    format: ExportFormat = option("word2vec", "Only gensim's own format holds ids with spaces.")
    where: str | None = option(None, "Keep only the rows that pass this Spark SQL condition.")
    overwrite: bool = option(False, "Replace the file.")


@dataclass(frozen=True, kw_only=True)
class Variables(Options):
    """The pipeline."""

    set: list[Any] | None = option(
        None, "NAME=VALUE, for ${NAME} in the file. Repeat the flag for several."
    )


def _app() -> App:
    app = App(
        "graphlab-spark",
        help=_HELP,
        help_format="plaintext",
        version=partial(version, "graphlab-spark"),
    )

    def add(
        name: str, action: Callable[[Values, Connection], None], help: str, flags: list[Any]
    ) -> None:
        def act(values: Values) -> None:
            connection = Connection.pick(values)
            with console.showing_progress():
                action(
                    {k: v for k, v in values.items() if k not in connection.settings()}, connection
                )

        app.command(as_command(act, help, flags + group_flags(Connection)), name=name)

    for step in STEPS:
        add(step.name, partial(_run_step, step), step.help, step_flags(step))
    add("plan", _run_plan, PLAN.help, step_flags(PLAN))
    add(
        "run",
        _run_pipeline,
        _run_pipeline.__doc__ or "",
        [argument("file", "A TOML file."), *group_flags(Variables)],
    )
    add("export", _run_export, _run_export.__doc__ or "", group_flags(Exporting))
    add("demo", _run_demo, _run_demo.__doc__ or "", [])
    return app


def _run_step(step: Step, values: Values, connection: Connection) -> None:
    step.check(values)
    spark.start(connection, spark.is_light_for_spark(values))
    summarise(step.run(values), values["out"])


def _run_plan(values: Values, connection: Connection) -> None:
    console.tell(explain(values, connection))


def _run_pipeline(values: Values, connection: Connection) -> None:
    """Build a graph once and run several steps on it, as a TOML file says.

    graphlab-spark run conf/nightly.toml --set date=2027-01-02
    """
    steps = pipeline.load(values["file"], values.get("set", []))
    steps.run(spark.start(connection), summarise)


def _run_export(values: Values, connection: Connection) -> None:
    """Write vectors as a file for gensim or other word2vec readers.

    graphlab-spark export --vectors vectors --out vectors.txt
    """
    given = Exporting.pick(values)
    if not (given.vectors and given.out):
        raise InputError("export needs --vectors and --out.")
    vectors = read(spark.start(connection), Source(given.vectors, where=given.where), "vectors").raw
    console.tell(
        f"Wrote {export(vectors, given.out, given.format, given.overwrite):,} vectors to "
        f"{given.out}"
    )


def _run_demo(values: Values, connection: Connection) -> None:
    """Classify and embed a generated graph, and say how well it went.

    graphlab-spark demo
    """
    from graphlab_spark.cli import demo

    spark.start(connection, is_light=True)
    console.tell(demo.run())
