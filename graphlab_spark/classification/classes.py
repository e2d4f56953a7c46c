"""The classes of a job, which labels, a potential and a table of priors may each name."""

import json
from typing import Any

from graphlab_spark.errors import InputError, suggestion


def class_number(label: Any, classes: list[Any]) -> int:
    """Find a class by its value, or by its text as a command line gives it."""
    for number, known in enumerate(classes):
        if label == known or str(label) in (str(known), json.dumps(known)):
            return number
    raise InputError(
        f"No node has the label {label!r}. {suggestion(str(label), map(str, classes[:30]))}"
    )


def all_classes(labelled: list[Any], declared: int | list[Any] | None) -> list[Any]:
    """The classes of the labels, and those that only a potential or the priors have.

    A bare count of classes stands for 0, 1, 2 and so on, if the labels are such numbers.
    """
    if isinstance(declared, int):
        numbered = all(type(label) is int and 0 <= label < declared for label in labelled)
        return list(range(declared)) if numbered else labelled
    kind = type(labelled[0]) if labelled else None
    try:
        return sorted({*labelled, *(_as(kind, name) for name in declared or [])})
    except ValueError:
        raise InputError(
            f"The classes {declared} of the potential or the priors are not of the same kind as "
            f"the labels, {labelled[:12]}. Name them as the labels do."
        ) from None


def _as(kind: type | None, name: Any) -> Any:
    if kind is bool:
        return bool(["false", "true"].index(str(name).lower()))
    return kind(name) if kind else name
