"""Turns Ctrl-C and SIGTERM into an orderly end: Spark's tasks stop, and then scratch is deleted."""

import atexit
import logging
import signal
import threading
import time
from contextlib import suppress
from typing import Any, Self

from pyspark.sql import SparkSession

from graphlab_spark.errors import GraphLabError
from graphlab_spark.files import is_connect

_SIGNALS = {signal.SIGINT: "Ctrl-C", signal.SIGTERM: "SIGTERM"}
_WAIT_SECONDS = 5


class Stopped(GraphLabError):
    """The command was told to stop."""

    def __init__(self, number: signal.Signals) -> None:
        super().__init__(f"Stopped by {_SIGNALS[number]}.")
        self.exit_status = 128 + number  # As a shell reports it.


class Signals:
    """Handles Ctrl-C and SIGTERM while a command runs."""

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._spark: SparkSession | None = None
        self._handlers_before: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._handlers_before = {number: signal.getsignal(number) for number in _SIGNALS}
        self.listen(None)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers_before.items():
            signal.signal(number, handler)
        if self.received:
            logging.disable(logging.NOTSET)
            atexit.register(logging.disable)

    def listen(self, spark: SparkSession | None) -> None:
        """Call this again once Spark has started, because it sets a handler of its own."""
        self._spark = spark
        for number in self._handlers_before:
            signal.signal(number, self._stop)

    def _stop(self, number: int, _: object) -> None:
        if self.received:  # A scheduler may signal both the process and its group.
            return
        self.received = signal.Signals(number)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A second Ctrl-C does not wait.
        logging.disable()  # Py4J logs a stack trace for each call that is cut short.
        # This thread may be in the middle of a call to the JVM, so another one makes the next.
        cancelling = threading.Thread(target=self._cancel_jobs, daemon=True)
        cancelling.start()
        cancelling.join(_WAIT_SECONDS)
        raise KeyboardInterrupt  # The one exception after which Py4J resets its connection.

    def _cancel_jobs(self) -> None:
        """A task that goes on would write into the directories that are being deleted."""
        spark: Any = self._spark
        with suppress(Exception):  # Spark may not have started, or may have got the signal too.
            if is_connect(spark):
                spark.interruptAll()
                return
            spark.sparkContext.cancelAllJobs()
            tracker = spark.sparkContext._jsc.sc().statusTracker()
            while any(executor.numRunningTasks() for executor in tracker.getExecutorInfos()):
                time.sleep(0.05)
