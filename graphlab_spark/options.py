"""Each option is declared once, as a dataclass field.

The field gives the Python keyword, the flag, the range check and the help text.
"""

import math
import numbers
import operator
import os
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from types import UnionType
from typing import Any, Literal, Self, Union, get_args, get_origin

from graphlab_spark.caller import OPTION_GROUPS, for_python
from graphlab_spark.errors import InputError, suggestion

_BOUNDS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}
_HOMES = {
    "Source": "the table that it describes, with gl.Source(table, ...)",
    "Cleaning": "gl.Graph.from_edges",
    "Execution": "gl.Execution, and pass that as `execution`",
}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def option(default: Any, help: str, **bounds: float) -> Any:
    """Declare a field. `bounds` are any of above, at_least, below and at_most."""
    return field(default=default, metadata={"help": help, "bounds": bounds})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def spelled(name: str) -> str:
    """An option as Python and the command line spell it, for a message."""
    return f"{name} ({flag(name)})"


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options, checked when it is made."""

    def __init_subclass__(cls) -> None:
        OPTION_GROUPS.append(cls)
        if own_checks := vars(cls).get("__post_init__"):
            cls.__post_init__ = for_python(own_checks)  # type: ignore[method-assign]

    @for_python
    def __post_init__(self) -> None:
        for declared in fields(self):
            object.__setattr__(
                self, declared.name, _checked(declared, getattr(self, declared.name))
            )

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Make one from those of `values` that belong to it."""
        return cls(**{f.name: values[f.name] for f in fields(cls) if f.name in values})

    def settings(self) -> dict[str, Any]:
        return {declared.name: getattr(self, declared.name) for declared in fields(self)}


def names_of(*groups: type[Options]) -> list[str]:
    return [declared.name for group in groups for declared in fields(group)]


def split_options(values: Mapping[str, Any], *groups: type[Options]) -> list[Any]:
    """Make each group from the keywords that a user typed."""
    known = names_of(*groups)
    for group in OPTION_GROUPS:
        home = _HOMES.get(group.__name__)
        for name in vars(group).get("__dataclass_fields__", ()) if home else ():
            if name in values and name not in known:
                raise InputError(f"There is no option {name!r} here. Give it to {home}.")
    require_known(values, known)
    return [group.pick(values) for group in groups]


def require_known(names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"There is no option {name!r}. {suggestion(name, known)}")


def _checked(declared: Field[Any], value: Any) -> Any:
    kinds = get_args(declared.type) if _is_union(declared.type) else (declared.type,)
    if Any in kinds or (value is None and type(None) in kinds):
        return value
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if (
        declared.name.endswith("_columns")
        and isinstance(value, Iterable)
        and not isinstance(value, str)
    ):
        value = ",".join('"' + str(name).replace('"', '""') + '"' for name in value)
    kind = next((kind for kind in kinds if _is_a(value, kind)), None)
    if kind is None:
        raise InputError(f"{spelled(declared.name)} must be {_describe(kinds[0])}, not {value!r}.")
    for word, bound in declared.metadata["bounds"].items():
        if not _BOUNDS[word](value, bound):
            raise InputError(
                f"{spelled(declared.name)} must be {word.replace('_', ' ')} {bound:,}, not {value}."
            )
    return kind(value) if kind in (int, float) else value


def _is_union(kind: Any) -> bool:
    return get_origin(kind) in (Union, UnionType)


def _is_a(value: Any, kind: Any) -> bool:
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if kind is int:
        return isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if kind is float:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        return is_number and math.isfinite(value)
    return isinstance(value, get_origin(kind) or kind)


def _describe(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(get_args(kind))
    return _KINDS.get(kind) or f"a {kind.__name__}"


def named_numbers(given: Any) -> list[tuple[Any, float]]:
    """From a mapping, or from text such as "a=0.1, b=0.2". Empty if it is neither."""
    try:
        if isinstance(given, Mapping):
            return [(name, float(value)) for name, value in given.items()]
        pairs = (pair.rsplit("=", 1) for pair in given.split(","))
        return [(name.strip(), float(value)) for name, value in pairs]
    except (ValueError, TypeError, AttributeError):
        return []
