"""A port on the driver, where resident workers learn each other's addresses and send progress.

Nothing depends on it: if the executors cannot reach it, the workers meet through Spark, which takes
a second longer, and the log shows no rate.
"""

import json
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass
from typing import Any

import pyarrow as pa
from pyspark import BarrierTaskContext

from graphlab_spark.engine.journal import Progress
from graphlab_spark.engine.workers.network import CONNECT_SECONDS, Credentials, Server

_TICK_SECONDS = 0.5


class Coordinator(Server):
    def __init__(self, host: str, credentials: Credentials, workers: int) -> None:
        self._locations, self._everyone = [""] * workers, threading.Barrier(workers)
        self._progress: Progress | None = None
        super().__init__(host, credentials)

    def do_action(self, context: Any, action: Any) -> list[bytes]:
        body = json.loads(action.body.to_pybytes())
        if action.type == "progress":
            self._progress = Progress(*body)
            return []
        rank, self._locations[rank] = body
        self._everyone.wait(CONNECT_SECONDS)
        return [json.dumps(self._locations).encode()]

    def read(self) -> Progress | None:
        return self._progress

    def stop(self) -> None:
        self._everyone.abort()
        super().stop()


@dataclass(frozen=True)
class DriverPort:
    """A worker's end of it."""

    location: str
    credentials: Credentials

    def call(self, action: str, body: Any) -> list[Any]:
        with self.credentials.connect(self.location) as client:
            options = self.credentials.call_options(CONNECT_SECONDS)
            answers = client.do_action((action, json.dumps(body).encode()), options)
            return [json.loads(answer.body.to_pybytes()) for answer in answers]

    @contextmanager
    def listener(self) -> Iterator[Any]:
        """Progress is sent from a thread, so that a firewall never holds up the work."""
        latest, finished = list[Progress](), threading.Event()

        def send() -> None:
            with suppress(pa.ArrowException):
                while not finished.wait(_TICK_SECONDS):
                    if latest:
                        self.call("progress", astuple(latest.pop()))

        threading.Thread(target=send, daemon=True).start()
        try:
            yield lambda progress: latest.__setitem__(slice(None), [progress])
        finally:
            finished.set()


@contextmanager
def meeting(rank: int, location: str, port: DriverPort | None) -> Iterator[list[str]]:
    """Every worker's location, from Spark or from the driver, whichever answers first."""
    answers = queue.SimpleQueue[Any]()

    def ask_spark() -> None:
        try:
            answers.put(BarrierTaskContext.get().allGather(location))
        except Exception as error:
            answers.put(error)

    def ask_driver() -> None:
        with suppress(pa.ArrowException):
            answers.put(port and port.call("meet", [rank, location])[0])

    through_spark = threading.Thread(target=ask_spark, daemon=True)
    through_spark.start()
    if port:
        threading.Thread(target=ask_driver, daemon=True).start()
    if isinstance(locations := answers.get(), Exception):
        raise locations
    yield locations
    through_spark.join()
