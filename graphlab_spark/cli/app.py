"""Parses the command line, and turns errors into a message and an exit status."""

import logging
import sys
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version

from cyclopts import App, CycloptsError
from rich.console import Console

from graphlab_spark.cli import console, spark
from graphlab_spark.cli.flags import as_command, group_flags, step_flags
from graphlab_spark.cli.inputs import Values
from graphlab_spark.cli.spark import Connection
from graphlab_spark.cli.steps import STEPS, Step
from graphlab_spark.engine.failures import explained
from graphlab_spark.errors import GraphLabError, InputError

_HELP = """Label the nodes of a big graph, or turn them into vectors, on Spark.

Start with `graphlab-spark demo`. Exit status: 0 done, 1 failed, 2 bad input or usage.
"""


def run(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    # PySpark would log every failed query as JSON, with its Java stack.
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        logging.getLogger(name).disabled = True
    try:
        with explained("Spark"):
            _app()(arguments, exit_on_error=False, result_action="return_value")
    except CycloptsError:
        return InputError.exit_status
    except GraphLabError as error:
        if "--verbose" in arguments:
            raise
        console.say(Console(stderr=True), f"Error: {error}")
        return error.exit_status
    return 0


def _app() -> App:
    app = App(
        "graphlab-spark",
        help=_HELP,
        help_format="plaintext",
        version=partial(version, "graphlab-spark"),
    )
    connection = group_flags(Connection)
    for step in STEPS:
        flags = step_flags(step) + group_flags(Connection)
        app.command(as_command(partial(_run_step, step), step.help, flags), name=step.name)
    demo_help = (
        "Classify and embed a generated graph, and say how well it went.\n\ngraphlab-spark demo"
    )
    app.command(as_command(_run_demo, demo_help, connection), name="demo")
    return app


def _run_step(step: Step, values: Values) -> None:
    connection = Connection.pick(values)
    values = {name: value for name, value in values.items() if name not in connection.settings()}
    step.check(values)
    with console.showing_progress():
        spark.start(connection)
        finished = step.run(values)
    console.summarise(finished.manifest, values["out"])


def _run_demo(values: Values) -> None:
    from graphlab_spark.cli import demo

    with console.showing_progress():
        demo.run(spark.start(Connection.pick(values)))
