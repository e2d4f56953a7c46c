"""Adapts errors and warnings to the caller, which is either Python or the command line.

Messages are written once, with the command line's flags. Where Python is the caller, the flags
become keywords, and what is logged as a warning becomes a Python warning.
"""

import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import Field, fields, is_dataclass
from functools import partial, wraps
from typing import Any, Literal, ParamSpec, TypeVar, get_args, get_origin

from graphlab_spark.errors import GraphLabError, GraphLabWarning, without_credentials

P = ParamSpec("P")
R = TypeVar("R")

OPTION_GROUPS: list[type] = []  # Every subclass of `Options` adds itself.
_ARGUMENTS = {
    **{name: name for name in ("edges", "nodes", "features", "priors", "seeds", "method")},
    "labels": "known",
    "graph": "gl.Graph.load",
    "corpus": "gl.Graph.from_walks",
}
_TABLES = ("nodes", "features", "labels", "seeds", "priors", "exclude_nodes", "splits", "previous")
# Quoted text is the user's own, so it is matched only to be passed over.
_FLAG = re.compile(
    r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*")|(?<![^\s(])--([a-z][a-z0-9-]*)(?![\w/=])"""
    r"(?: ([\w:=-]+(?:\.[\w-]+)*))?"
)
_caller: ContextVar[object] = ContextVar("caller", default=None)


@contextmanager
def from_the_command_line() -> Iterator[None]:
    """Inside this, messages keep their flags, and warnings stay in the log."""
    token = _caller.set("command line")
    try:
        yield
    finally:
        _caller.reset(token)


def for_python(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a function that users call. Only the outermost of nested calls has any effect."""

    @wraps(function)
    def called(*args: P.args, **keywords: P.kwargs) -> R:
        with _from_python():
            return function(*args, **keywords)

    return called


class _WarningCollector(logging.Handler):
    """Collects the warnings that are logged during one call from Python."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if _caller.get() in (self, None):  # Not a call that another thread is making.
            self.messages[record.getMessage()] = None


@contextmanager
def _from_python() -> Iterator[None]:
    if _caller.get() is not None:
        yield
        return
    log, collector = logging.getLogger("graphlab_spark"), _WarningCollector()
    token = _caller.set(collector)
    log.addHandler(collector)
    try:
        yield
    except GraphLabError as error:
        error.args = (in_python(str(error)),)
        raise
    finally:
        log.removeHandler(collector)
        _caller.reset(token)
        for message in collector.messages:
            warnings.warn(without_credentials(in_python(message)), GraphLabWarning, stacklevel=4)


def in_python(message: str) -> str:
    """With Python's spelling of each of our flags. Spark's own, such as --packages, stay."""
    declared = {
        field.name: (group.__name__, field)
        for group in OPTION_GROUPS
        if is_dataclass(group) and not group.__module__.startswith("graphlab_spark.cli")
        for field in fields(group)
    }
    message = re.sub(r"\b(\w+) \(--([a-z0-9-]+)\)", _without_repeat, message)
    return _FLAG.sub(partial(_respelled, declared), message)


def _without_repeat(found: re.Match[str]) -> str:
    return found[1] if found[1] == found[2].replace("-", "_") else found[0]


def _respelled(declared: dict[str, tuple[str, Field[Any]]], found: re.Match[str]) -> str:
    name, word = (found[1] or "").replace("-", "_"), found[2]
    rest = f" {word}" if word else ""
    methods = {getattr(group, "name", None): group.__name__ for group in OPTION_GROUPS}
    if name == "method" and word and word in methods:
        return f"gl.{methods[word]}()"
    if name in _ARGUMENTS:
        return f"`{_ARGUMENTS[name]}`{rest}"
    is_off = name.startswith("no_") and name not in declared
    name = name.removeprefix("no_") if is_off else name
    table = next((t for t in _TABLES if name.startswith(f"{t}_") and name not in declared), "")
    name = name.removeprefix(f"{table}_")
    if name not in declared:
        return found[0]
    group, field = declared[name]
    is_switch = field.type in (bool, bool | None)
    value = str(not is_off) if is_switch else _value(field, word or "")
    if value and not is_switch:
        rest = ""
    if table:
        return f"gl.Source({_ARGUMENTS.get(table, table)}, {name}={value or '...'}){rest}"
    if group == "Execution":
        return f"gl.Execution({name}={value or '...'}){rest}"
    return (f"{name}={value}" if value else f"`{name}`") + rest


def choices_of(field: Field[Any]) -> list[str]:
    """The words that an option allows, if it is declared as a `Literal`."""
    kinds = (field.type, *get_args(field.type))
    return [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]


def _value(field: Field[Any], word: str) -> str:
    """The word after a flag as a Python value, or nothing if it is just the sentence going on."""
    if re.fullmatch(r"[\d.]+(e-?\d+)?", word):
        return repr(word) if str in (field.type, *get_args(field.type)) else word
    is_value = word in choices_of(field) or re.search(r"\w[:=-]\w*\d|\w[:=]\w", word)
    return repr(word) if is_value else ""
