"""Runs the steps of a TOML file on one graph, which is built once."""

import logging
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from pyspark.sql import SparkSession

from graphlab_spark.cli.inputs import Values, open_graph, source_of
from graphlab_spark.cli.steps import GRAPH_OPTIONS, STEPS, Step
from graphlab_spark.engine.execution import Execution
from graphlab_spark.errors import GraphLabError, InputError, suggestion
from graphlab_spark.options import names_of, require_known
from graphlab_spark.run.computation import RunResult
from graphlab_spark.run.course import default_work_dir

log = logging.getLogger("graphlab_spark")

_STEPS = {step.name: step for step in STEPS}
_SHARED_BY_TABLES = ("id_column", "label_column", "node_type")


class _Placeholders(Template):
    """${date} or ${steps.vectors}. A bare $ is itself, and $${ is ${."""

    pattern = (
        r"\$(?:(?P<escaped>\$)(?=\{)|\{(?P<braced>[\w.-]+)\}|(?P<named>(?!))|(?P<invalid>(?!)))"  # type: ignore[assignment]
    )


class _Document(BaseModel):
    """The sections of a pipeline file."""

    vars: dict[str, Any] = {}
    graph: dict[str, Any] = {}
    execution: dict[str, Any] = {}
    steps: list[dict[str, Any]] = Field(min_length=1)


@dataclass(frozen=True)
class Pipeline:
    """A checked pipeline file. Each step has a name, a command and its options."""

    graph: Values
    execution: Values
    steps: list[tuple[str, Step, Values]]

    def run(self, spark: SparkSession, on_finished: Callable[[RunResult, str], None]) -> None:
        graph = open_graph(self.graph)
        if len(self.steps) > 1 and "graph" not in self.graph:
            log.info("Building the graph, once for all steps")
            execution = Execution.pick(self.execution)
            work_dir = execution.work_dir or default_work_dir(spark, self.steps[0][2]["out"])
            graph = graph.built(replace(execution, work_dir=work_dir))
        for name, step, values in self.steps:
            log.info("Step %s", name)
            features = source_of("features", values)
            own = graph.with_features(features) if features else graph
            finished = step.run({**self.execution, **values}, own, keeps_current=True)
            on_finished(finished, values["out"])


def load(path: str, settings: list[str]) -> Pipeline:
    """Read and check the whole file. `settings` are NAME=VALUE."""
    try:
        sections = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Could not read {path} as TOML in UTF-8: {error}") from None
    with _within(path):
        require_known(sections, list(_Document.model_fields))
        try:
            document = _Document.model_validate(sections)
        except ValidationError as error:
            if (name := error.errors()[0]["loc"][0]) == "steps":
                raise InputError("There must be steps. Start each with [[steps]].") from None
            raise InputError(f"`{name}` must be a table: start it with [{name}].") from None
        variables = {name: str(value) for name, value in document.vars.items()}
        for setting in settings:
            if "=" not in setting:
                raise InputError(f"--set takes NAME=VALUE, not {setting!r}.")
        variables |= dict(setting.split("=", 1) for setting in settings)
    with _within(f"{path}, [execution]"):
        execution = _filled(document.execution, variables)
        require_known(execution, names_of(Execution))
    with _within(f"{path}, [graph]"):
        graph = _filled(document.graph, variables)
        require_known(graph, GRAPH_OPTIONS)
        _STEPS["build"].check(graph | execution | {"out": "unused"})
    steps = []
    for number, given in enumerate(document.steps, 1):
        with _within(f"{path}, step {number}"):
            steps.append(_step(_filled(given, variables), graph, number))
            name, _, values = steps[-1]
            if any(
                name == other or values["out"] == earlier["out"] for other, _, earlier in steps[:-1]
            ):
                raise InputError("An earlier step has the same name or the same `out`.")
            variables[f"steps.{name}"] = values["out"]
    return Pipeline(graph, execution, steps)


def _step(values: dict[str, Any], graph: Values, number: int) -> tuple[str, Step, Values]:
    command = values.pop("command", None)
    if not isinstance(command, str) or command not in _STEPS:
        raise InputError(f"`command` is {command!r}. {suggestion(str(command), _STEPS)}")
    step, name = _STEPS[command], str(values.pop("name", f"{number}-{command}"))
    for option in values.keys() & {*GRAPH_OPTIONS, "corpus"} - set(_SHARED_BY_TABLES):
        if not option.startswith(("feature", "text_column")):
            raise InputError(f"All steps share one graph, so `{option}` does not belong in a step.")
    values = {option: graph[option] for option in _SHARED_BY_TABLES if option in graph} | values
    step.check({**graph, **values})
    return name, step, values


def _filled(table: Values, variables: Mapping[str, str]) -> dict[str, Any]:
    """With variables filled in, and keys as Python spells them."""

    def fill(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [fill(key, item) for item in value]
        if isinstance(value, dict):
            return _filled(value, variables) if key == "edges" else value
        if not isinstance(value, str):
            return value
        # In a condition, a variable is text between quotes and cannot end them.
        known = (
            {n: _as_sql_text(v) for n, v in variables.items()}
            if key.endswith("where")
            else variables
        )
        try:
            return _Placeholders(value).substitute(known)
        except KeyError as error:
            (name,) = error.args
            way_out = (
                "Name an earlier step so."
                if name.startswith("steps.")
                else f"Give --set {name}=VALUE."
            )
            raise InputError(f"`{key}` uses ${{{name}}}, which is not set. {way_out}") from None

    filled = {key.replace("-", "_"): fill(key, value) for key, value in table.items()}
    if "edges" in filled and not isinstance(filled["edges"], list):
        filled["edges"] = [filled["edges"]]
    return filled


def _as_sql_text(value: str) -> str:
    return value.replace("\\", "\\\\").replace("'", "\\'").replace('"', '\\"')


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except GraphLabError as error:
        raise type(error)(f"In {place}: {error}") from None
