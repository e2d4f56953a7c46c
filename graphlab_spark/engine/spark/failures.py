"""Turns Spark's stack traces into one clear message."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError, Py4JNetworkError
from pyspark.errors import PySparkException

from graphlab_spark.engine.errors import LostState
from graphlab_spark.errors import GraphLabError, InputError, without_credentials

REFUSAL = "graphlab_spark.errors.InputError: "  # Starts a message that Spark SQL raises for us.
_ADVICE = {
    r"No module named|cannot be opened by Python|PYTHON_VERSION_MISMATCH": (
        "The executors need this package and its Python: set PYSPARK_PYTHON to an environment "
        "that has it, or ship one with --archives."
    ),
    r"OutOfMemoryError": "Raise spark.executor.memory, or spark.driver.memory if it runs locally.",
    r"Python worker exited unexpectedly": (
        "A task may have run out of memory: lower --memory, or raise spark.executor.memoryOverhead."
    ),
}
# Trouble with a store, the network or the cluster, which a later run may not meet.
_PASSING = re.compile(
    r"(?i:(?:status|(?:status|response|error) ?code|HTTP(?:/[\d.]+)?)[:= ]+(?:5\d\d|408|429)\b"
    r"|\b5\d\d:? (?:Service|Slow|Internal|Bad Gateway|Gateway)|Service ?Unavailable|Slow ?Down\b"
    r"|Too Many Requests|Server ?Busy|timed out|Connection (?:reset|refused|closed)|Broken pipe"
    r"|No space left|Input/output error|Stale file handle|Too many open files)"
    r"|(?:Timeout|Throttled|Socket|Connect|UnknownHost|NoRouteToHost|NoHttpResponse|SSL|Standby"
    r"|Retriable|SafeMode|BlockMissing|FetchFailed|RemoteFileChanged|AWSStatus500|AWSNoResponse"
    r"|InterruptedIO|TTransport|SQLTransient\w*|SQLRecoverable)Exception"
    r"|ExecutorLostFailure|SparkContext was shut down|SPARK_JOB_CANCELLED|RETRIES_EXCEEDED"
    r"|StatusCode\.UNAVAILABLE|NETWORK_CONNECTION|SLOW_DOWN|SERVICE_UNAVAILABLE|REQUEST_TIMEOUT"
)
_PASSING_ERRNOS = {errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ENETUNREACH, errno.EHOSTUNREACH}


@contextmanager
def explained(doing: str, kind: type[GraphLabError] = GraphLabError) -> Iterator[None]:
    """`doing` starts the message, such as "Reading the edges".

    The error is of this `kind`, unless running again may get past it.
    """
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
        raise (GraphLabError if advice or is_passing(error) else kind)(message) from cause
    except OSError as error:
        message = without_credentials(f"{doing} failed: {error}")
        raise (GraphLabError if is_passing(error) else kind)(message) from error


def is_passing(error: BaseException) -> bool:
    """Whether the store or the cluster is at fault, and not the input."""
    if isinstance(error, Py4JNetworkError | ConnectionError | TimeoutError):
        return True
    if isinstance(error, OSError) and error.errno in _PASSING_ERRNOS:
        return True
    text = f"{error}\n{getattr(error, '_stackTrace', '')}"
    # These quote the user's own names and values, which may say anything.
    return bool(_PASSING.search(text)) and not re.match(
        r"\s*\[(UNRESOLVED_|PATH_NOT_FOUND|CAST_|PARSE_|TABLE_OR_VIEW_NOT_FOUND)", text
    )


def _cause(text: str) -> str:
    """The line of a trace that says the most."""
    lines = re.findall(r"^(?:Caused by: |: )?[\w.$]*(?:Error|Exception): (.+)", text, re.MULTILINE)
    named = next((line for line in lines if line.startswith("[")), None)
    first = text.strip().partition("\n")[0]
    chosen = [first] if first.startswith("[") or not lines else [named or lines[-1], lines[-1]]
    return " ".join(re.sub(r" SQLSTATE: .*", "", line)[:400] for line in dict.fromkeys(chosen))
