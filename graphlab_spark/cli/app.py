"""Parses the command line, and turns errors into a message and an exit status."""

import logging
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple

from cyclopts import App, CycloptsError
from pyspark.sql import SparkSession
from rich.console import Console

from graphlab_spark.api.export import ExportFormat, export
from graphlab_spark.cli import console, pipeline, spark
from graphlab_spark.cli.flags import argument, as_command, group_flags, step_flags
from graphlab_spark.cli.inputs import Values
from graphlab_spark.cli.planning import PLAN, explain
from graphlab_spark.cli.spark import Connection
from graphlab_spark.cli.status import Scheduling, StatusFile
from graphlab_spark.cli.steps import STEPS, Step
from graphlab_spark.cli.stopping import Signals, Stopped
from graphlab_spark.cli.summary import summarise
from graphlab_spark.engine.spark.failures import explained
from graphlab_spark.errors import GraphLabError, InputError
from graphlab_spark.io.reading.opening import read
from graphlab_spark.io.reading.source import Source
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
    status = StatusFile(arguments)
    with Signals() as signals:

        def start(connection: Connection, is_light: bool) -> SparkSession:
            session = spark.start(connection, is_light)
            signals.listen(session)
            status.begin(session)
            return session

        def command() -> None:
            status.begin(None)
            _app(start)(arguments, exit_on_error=False, result_action="return_value")

        error = _failure_of(command, signals)
        exit_status, message = (_exit_status(error), _message(error)) if error else (0, "")
        unwritten = _failure_of(partial(status.write, exit_status, message), signals)
    # Cyclopts has shown its own error.
    shown = [e for e in (error, unwritten) if e and not isinstance(e, CycloptsError)]
    if shown and "--verbose" in arguments:
        traceback.print_exception(shown[0])
    for line in dict.fromkeys(map(_message, shown)):
        console.say(Console(stderr=True), f"Error: {line}")
    return exit_status or (GraphLabError.exit_status if unwritten else 0)


def _failure_of(action: Callable[[], None], signals: Signals) -> BaseException | None:
    try:
        with explained("The command"):
            action()
    except (Exception, KeyboardInterrupt) as error:
        if signals.received or isinstance(error, KeyboardInterrupt):
            # Whatever else went wrong on the way out follows from the signal.
            return Stopped(signals.received or signal.SIGINT)
        return error
    return None


def _exit_status(error: BaseException) -> int:
    if isinstance(error, CycloptsError):
        return InputError.exit_status
    return (error if isinstance(error, GraphLabError) else GraphLabError).exit_status


def _message(error: BaseException) -> str:
    is_ours = isinstance(error, GraphLabError | CycloptsError)
    return str(error) if is_ours else f"{error!r}. --verbose shows where it happened."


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


class _Start(NamedTuple):
    """How a command gets its session. The argument of `spark` is `is_light_for_spark`."""

    connection: Connection
    spark: Callable[[bool], SparkSession]


def _app(start: Callable[[Connection, bool], SparkSession]) -> App:
    app = App(
        "graphlab-spark",
        help=_HELP,
        help_format="plaintext",
        suppress_keyboard_interrupt=False,
        version=partial(version, "graphlab-spark"),
    )

    def add(
        name: str, action: Callable[[Values, _Start], None], help: str, flags: list[Any]
    ) -> None:
        def act(values: Values) -> None:
            connection = Connection.pick(values)
            with console.showing_progress():
                common = connection.settings() | Scheduling.pick(values).settings()
                own = {k: v for k, v in values.items() if k not in common}
                action(own, _Start(connection, partial(start, connection)))

        app.command(as_command(act, help, flags + group_flags(Connection, Scheduling)), name=name)

    for step in STEPS:
        add(step.name, partial(_run_step, step), step.help, step_flags(step))
    add("plan", _run_plan, PLAN.help, step_flags(PLAN))
    file = argument("file", "A TOML file.")
    add("run", _run_pipeline, _run_pipeline.__doc__ or "", [file, *group_flags(Variables)])
    add("export", _run_export, _run_export.__doc__ or "", group_flags(Exporting))
    add("demo", _run_demo, _run_demo.__doc__ or "", [])
    return app


def _run_step(step: Step, values: Values, start: _Start) -> None:
    step.check(values)
    start.spark(spark.is_light_for_spark(values))
    summarise(step.run(values), values["out"])


def _run_plan(values: Values, start: _Start) -> None:
    console.tell(explain(values, start.connection))


def _run_pipeline(values: Values, start: _Start) -> None:
    """Build a graph once and run several steps on it, as a TOML file says.

    graphlab-spark run conf/nightly.toml --set date=2027-01-02
    """
    steps = pipeline.load(values["file"], values.get("set", []))
    steps.run(start.spark(False), summarise)


def _run_export(values: Values, start: _Start) -> None:
    """Write vectors as a file for gensim or other word2vec readers.

    graphlab-spark export --vectors vectors --out vectors.txt
    """
    given = Exporting.pick(values)
    if not (given.vectors and given.out):
        raise InputError("export needs --vectors and --out.")
    vectors = read(start.spark(False), Source(given.vectors, where=given.where), "vectors").raw
    console.tell(
        f"Wrote {export(vectors, given.out, given.format, given.overwrite):,} vectors to "
        f"{given.out}"
    )


def _run_demo(values: Values, start: _Start) -> None:
    """Classify and embed a generated graph, and say how well it went.

    graphlab-spark demo
    """
    from graphlab_spark.cli import demo

    start.spark(True)
    console.tell(demo.run())
