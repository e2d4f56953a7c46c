"""The errors that users see. Each says what is wrong, where, and the way out."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

EXAMPLES = 3


class GraphLabError(Exception):
    """A job failed."""

    exit_status = 1


class InputError(GraphLabError, ValueError):
    """The input or the options cannot be used as they are."""

    exit_status = 2


class GateError(GraphLabError):
    """The job finished, but a quality gate refused to publish its result."""

    exit_status = 3


class GraphLabWarning(UserWarning):
    """Something was ignored or guessed, and the job went on."""


def examples(values: Iterable[object]) -> str:
    """The first few values, for a message."""
    return ", ".join(str(value)[:80] for value in islice(values, EXAMPLES))


def abridged(items: list[str], most: int = 8) -> str:
    """A list for a message, such as "a, b and 3 more"."""
    return ", ".join(items[:most]) + f" and {len(items) - most:,} more" * (len(items) > most)


def suggestion(mistyped: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or all of them."""
    known = list(known)
    if close := get_close_matches(mistyped, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(known)}."


def without_credentials(text: str) -> str:
    """Hide the passwords and signed queries of any URLs."""
    text = re.sub(r"(\w://)[^\s/@:]+:[^\s@]+@", r"\1***@", text)
    return re.sub(r"(\w://[^\s?;]*[?;])[^\s]*=[^\s]*", r"\1***", text)
