"""Turns Spark's stack traces into one clear message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from graphlab_spark.engine.wire import LostState
from graphlab_spark.errors import GraphLabError, InputError, without_credentials

REFUSAL = "graphlab_spark.errors.InputError: "  # Starts a message that Spark SQL raises for us.
_ADVICE = {
    r"No module named|cannot be opened by Python|PYTHON_VERSION_MISMATCH": (
        "The executors need this package and its Python: set PYSPARK_PYTHON to an environment "
        "that has it, or ship one with --archives."
    ),
    r"OutOfMemoryError": "Give Spark more memory, or raise --blocks.",
    r"Python worker exited unexpectedly": (
        "A task may have run out of memory: lower --memory, or raise --blocks."
    ),
}


@contextmanager
def explained(doing: str, kind: type[GraphLabError] = GraphLabError) -> Iterator[None]:
    """`doing` starts the message, such as "Reading the edges"."""
    try:
        yield
    except (PySparkException, Py4JError) as error:
        text = str(error)
        if ours := re.search(r"graphlab_spark[\w.]*\.(InputError|LostState): (.*)", text):
            raise (InputError if ours[1] == "InputError" else LostState)(ours[2]) from None
        advice = next((way for sign, way in _ADVICE.items() if re.search(sign, text)), "")
        said = _cause(text).rstrip(".") + "."
        message = without_credentials(f"{doing} failed: {said} {advice}".strip())
        cause = error if without_credentials(text) == text else None
        raise (GraphLabError if advice else kind)(message) from cause
    except OSError as error:
        raise kind(without_credentials(f"{doing} failed: {error}")) from error


def _cause(text: str) -> str:
    """The line of a trace that says the most."""
    lines = re.findall(r"^(?:Caused by: |: )?[\w.$]*(?:Error|Exception): (.+)", text, re.MULTILINE)
    named = next((line for line in lines if line.startswith("[")), None)
    first = text.strip().partition("\n")[0]
    chosen = [first] if first.startswith("[") or not lines else [named or lines[-1], lines[-1]]
    return " ".join(re.sub(r" SQLSTATE: .*", "", line)[:400] for line in dict.fromkeys(chosen))
