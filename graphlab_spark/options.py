"""Each option is declared once, as a dataclass field.

The field gives the Python keyword, the flag, the range check and the help text.
"""

import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from functools import cache
from typing import Annotated, Any, Self

import numpy as np

from graphlab_spark.caller import OPTION_GROUPS, for_python
from graphlab_spark.errors import InputError, suggestion

_BOUNDS = {"above": "gt", "at_least": "ge", "below": "lt", "at_most": "le"}
# What a value must be, for each of pydantic's kinds of error.
_EXPECTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a number",
    "string_type": "text",
    "greater_than": "above {above:,}",
    "greater_than_equal": "at least {at_least:,}",
    "less_than": "below {below:,}",
    "less_than_equal": "at most {at_most:,}",
}
# Where to give the options of these groups, for someone who gave them to another function.
_HOMES = {
    "Source": "the table that it describes, with gl.Source(table, ...)",
    "Cleaning": "gl.Graph.from_edges",
    "Execution": "gl.Execution, and pass that as `execution`",
}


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
            value = _checked(declared, getattr(self, declared.name))
            object.__setattr__(self, declared.name, value)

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
    # Options that a worker makes come from our code, so it is spared the import of pydantic.
    if declared.type is Any or value is declared.default or "pyspark.worker" in sys.modules:
        return value
    from pydantic import ValidationError

    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    if is_list and declared.name.endswith("_columns"):
        value = ",".join('"' + str(name).replace('"', '""') + '"' for name in value)
    elif isinstance(value, os.PathLike | np.generic):
        value = value.item() if isinstance(value, np.generic) else os.fspath(value)
    try:
        return _validator(declared).validate_python([value])[0]
    except ValidationError as error:
        problem = error.errors()[0]
        expected = _EXPECTED.get(problem["type"], "").format(**declared.metadata.get("bounds", {}))
        expected = expected or problem["msg"].removeprefix("Input should be ")
        raise InputError(f"{spelled(declared.name)} must be {expected}, not {value!r}.") from None


@cache
def _validator(declared: Field[Any]) -> Any:
    """It takes a list of values, since pydantic allows no settings for a bare dataclass."""
    import pydantic

    bounds: Any = {_BOUNDS[word]: at for word, at in declared.metadata.get("bounds", {}).items()}
    config = pydantic.ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)
    kind: Any = Annotated[declared.type, pydantic.Field(**bounds)]
    return pydantic.TypeAdapter(list[kind], config=config)


def named_numbers(given: Any) -> list[tuple[Any, float]]:
    """From a mapping, or from text such as "a=0.1, b=0.2". Empty if it is neither."""
    try:
        if isinstance(given, Mapping):
            return [(name, float(value)) for name, value in given.items()]
        pairs = (pair.rsplit("=", 1) for pair in given.split(","))
        return [(name.strip(), float(value)) for name, value in pairs]
    except (ValueError, TypeError, AttributeError):
        return []
