"""Prints docs/reference.md from the declarations of the options."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import Field, fields
from typing import Any

from graphlab_spark.caller import choices_of
from graphlab_spark.cli.app import Exporting, Variables
from graphlab_spark.cli.planning import PLAN
from graphlab_spark.cli.spark import Connection
from graphlab_spark.cli.status import Scheduling
from graphlab_spark.cli.steps import STEPS
from graphlab_spark.options import Options, flag

_INTRODUCTION = """# Reference

`scripts/reference` writes this page. An option is a flag (`--max-iter`), a key in a pipeline file
(`max_iter`) and a Python keyword: of the method's class, of `gl.Execution`, of `gl.Source` or
`gl.Graph.from_edges` if it describes a table, and otherwise of the function."""


def reference() -> str:
    return "\n\n".join(_sections()) + "\n"


def _sections() -> Iterator[str]:
    yield _INTRODUCTION
    users: dict[type[Options], list[str]] = {}
    for step in (*STEPS, PLAN):
        for group in step.groups:
            users.setdefault(group, []).append(step.name)
    users |= {Variables: ["run"], Exporting: ["export"], Connection: ["every command"]}
    users[Scheduling] = ["every command"]
    yield "## Commands"
    for group, commands in users.items():
        yield f"### {_summary(group).partition('.')[0]}\n\nFor {', '.join(commands)}."
        yield _table(fields(group))
    yield "## Methods"
    for method in PLAN.methods:
        yield f"### {method.name} (`{method.__name__}`)\n\n{_summary(method)}"
        yield _table(fields(method))


def _summary(group: type) -> str:
    return inspect.cleandoc(group.__doc__ or "").partition("\n\n")[0]


def _table(options: Iterable[Field[Any]]) -> str:
    rows = ["| option | default | meaning |", "|---|---|---|"]
    for declared in options:
        limits = [
            f"{word.replace('_', ' ')} {bound:,}"
            for word, bound in declared.metadata["bounds"].items()
        ]
        limits += filter(None, [", ".join(choices_of(declared))])
        default = "" if declared.default is None else str(declared.default).lower()
        meaning = declared.metadata["help"] + f" ({'; '.join(limits)})" * bool(limits)
        rows.append(f"| `{flag(declared.name)}` | {default} | {meaning} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(reference(), end="")
