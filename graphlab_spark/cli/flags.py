"""Turns the declared options into command-line flags with their help."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from typing import Annotated, Any

from cyclopts import Group, Parameter

from graphlab_spark.cli.inputs import Values, per_input_options
from graphlab_spark.cli.steps import Step
from graphlab_spark.options import Options


def as_command(
    action: Callable[[Values], None], help: str, flags: Iterable[inspect.Parameter]
) -> Callable[..., None]:
    """A function for Cyclopts, that calls `action` with the flags that were given."""

    def command(*arguments: Any, **values: Any) -> None:
        values |= dict(zip((parameter.name for parameter in parameters), arguments, strict=False))
        action({name: value for name, value in values.items() if value is not None})

    summary, _, rest = inspect.cleandoc(help).partition("\n\n")
    parameters = list(flags)
    command.__doc__ = f"{summary}\n\nFor example:\n\n{rest}"
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def argument(name: str, help: str) -> inspect.Parameter:
    annotation = Annotated[str, Parameter(help=help)]
    return inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY, annotation=annotation)


def group_flags(*groups: type[Options]) -> list[inspect.Parameter]:
    flags = []
    for group in groups:
        panel = Group.create_ordered(inspect.cleandoc(group.__doc__ or "").partition(".")[0])
        for declared in fields(group):
            flags.append(_flag(declared.name, declared.type, help_of([("", declared)]), panel))
    return flags


def step_flags(step: Step) -> list[inspect.Parameter]:
    flags = group_flags(*step.own_groups)
    panel = Group.create_ordered("The method")
    if len(step.methods) > 1:
        flags.append(_flag("method", str, step.method_help(), panel))
    for name, owners in step.method_fields().items():
        text = help_of(owners, name_owners=len(owners) < len(step.methods))
        flags.append(_flag(name, owners[0][1].type, text, panel))
    flags += group_flags(*step.groups[len(step.own_groups) :])
    hidden = per_input_options([flag.name for flag in flags])
    return flags + [_flag(name, declared.type, None, panel) for name, declared in hidden.items()]


def help_of(owners: list[tuple[str, Field[Any]]], name_owners: bool = False) -> str:
    """An option's help and default, which may differ from method to method."""
    by_default: dict[str, list[str]] = {}
    for method, declared in owners:
        if declared.default is not None and not isinstance(declared.default, bool):
            by_default.setdefault(str(declared.default), []).append(method)
    text = owners[0][1].metadata["help"]
    if len(by_default) > 1:
        each = "; ".join(f"{value} for {', '.join(names)}" for value, names in by_default.items())
        return f"{text} Default: {each}."
    text += "".join(f" Default: {value}." for value in by_default)
    return text + (f" For {', '.join(dict(owners))}." if name_owners else "")


def _flag(name: str, kind: Any, help: str | None, panel: Group) -> inspect.Parameter:
    settings = Parameter(
        help=help,
        group=panel,
        show=help is not None,
        show_default=False,
        negative=None if kind == bool | None or name == "report" else (),
    )
    kind = str if kind is Any else list[str] if kind == list[Any] | None else kind
    annotation = Annotated[kind | None, settings]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
