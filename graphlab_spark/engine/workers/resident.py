"""Workers that keep their blocks for a whole run, and send messages straight to each other.

Only worker 0, the leader, runs the algorithm's function. It sends the stages to the others, so
they cannot part ways over a rounding error, and a total travels to one worker only.
"""

import threading
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

from graphlab_spark.engine.errors import PeerLost
from graphlab_spark.engine.journal import Journal
from graphlab_spark.engine.workers import serial
from graphlab_spark.engine.workers.deferred import Checkpointing, DeferredEngine
from graphlab_spark.engine.workers.spill import Store
from graphlab_spark.engine.workers.stages import Stage
from graphlab_spark.engine.workers.worker import Parcel, Placement, Worker

if TYPE_CHECKING:
    from graphlab_spark.engine.workers.network import Credentials, Inlet, Link

LEADER = 0


class PeerLeft(Exception):
    """Another worker has ended the attempt on purpose, and will tell the driver why."""


class _Order(NamedTuple):
    stages: list[Stage]
    dropped: set[int]  # slots that are no longer needed


class _Reports(NamedTuple):
    values: list[list[Any]]


class _Goodbye(NamedTuple):
    is_done: bool  # or else it gave up


class ResidentWorker:
    """A `Worker` with its connections to the others. A lone worker has none."""

    def __init__(
        self, rank: int, placement: Placement, store: Store, concurrent_blocks: int = 1
    ) -> None:
        self.worker = Worker(rank, placement, store, self._post, concurrent_blocks)
        self._inlet: Inlet | None = None
        self._links: dict[int, Link] = {}
        self._changed = threading.Condition()
        self._parcels = Counter[int]()  # how many have arrived for each slot
        self._orders = deque[_Order | None]()
        self._reports: dict[int, list[list[Any]]] = {}
        self._gone: set[int] = set()
        self._failure: BaseException | None = None

    @property
    def sent_bytes(self) -> int:
        return sum(link.sent_bytes for link in self._links.values())

    def listen(self, host: str, credentials: "Credentials") -> str:
        """Open this worker's port, and return where the others find it."""
        from graphlab_spark.engine.workers.network import Inlet

        self._inlet = Inlet(host, credentials, self._receive)
        return credentials.location(host, self._inlet.port)

    def connect(self, locations: list[str], credentials: "Credentials") -> None:
        from graphlab_spark.engine.workers.network import Link

        def connect_to(rank: int) -> None:
            self._links[rank] = Link(self.worker.rank, locations[rank], credentials)

        with ThreadPoolExecutor(32) as pool:
            list(pool.map(connect_to, set(range(len(locations))) - {self.worker.rank}))

    def lead(self, order: _Order) -> list[list[Any]]:
        """Have every worker run the stages, and return each block's reported values."""
        parts = serial.pack(order) if self._links else []
        for link in self._links.values():
            link.send(parts)
        own = self._obey(order)
        if not order.stages[-1].reported:
            return []
        self._wait_until(lambda: len(self._reports) == len(self._links))
        reports, self._reports = self._reports | {LEADER: own}, {}
        return [values for rank in sorted(reports) for values in reports[rank]]

    def follow(self) -> None:
        """Run the leader's stages until it has no more."""
        while True:
            self._wait_until(lambda: bool(self._orders))
            if (order := self._orders.popleft()) is None:
                return
            values = self._obey(order)
            if order.stages[-1].reported:
                self._links[LEADER].send(serial.pack(_Reports(values)))

    def leave(self, is_done: bool | None) -> None:
        """Close the connections. With None there is no goodbye, so the others see a failure."""
        for link in self._links.values():
            try:
                if is_done is not None:
                    link.send(serial.pack(_Goodbye(is_done)))
            except PeerLost:
                continue
            finally:
                link.close()
        if self._inlet:
            self._inlet.stop()

    def _obey(self, order: _Order) -> list[list[Any]]:
        worker, reported = self.worker, []
        worker.drop(order.dropped)
        for stage in order.stages:
            for slot in stage.arrivals:
                self._wait_for_parcels(slot)
            reported = worker.run(stage)
        return reported

    def _wait_for_parcels(self, slot: int) -> None:
        self._wait_until(lambda: self._parcels[slot] == self.worker.placement.blocks)
        del self._parcels[slot]

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or condition())
            if self._failure:
                raise self._failure

    def _post(self, rank: int, parcel: Parcel) -> None:
        if rank == self.worker.rank:
            return self._receive(rank, parcel)
        try:
            self._links[rank].send(serial.pack(parcel))
        except PeerLost:
            raise self._failure or PeerLost from None

    def _receive(self, peer: int, item: Any) -> None:
        """Called on the server's threads. No worker is over an exchange ahead of another, so
        what waits here is bounded, and the store spills it if it must."""
        if isinstance(item, Parcel):
            self.worker.receive(item)
        with self._changed:
            if isinstance(item, Parcel):
                self._parcels[item.slot] += 1
            elif isinstance(item, _Order):
                self._orders.append(item)
            elif isinstance(item, _Reports):
                self._reports[peer] = item.values
            elif isinstance(item, _Goodbye):
                self._gone.add(peer)
                if not item.is_done:
                    self._failure = self._failure or PeerLeft()
                elif peer == LEADER:
                    self._orders.append(None)
            elif item or peer not in self._gone:
                self._failure = self._failure or item or PeerLost()
            self._changed.notify_all()


class ResidentEngine(DeferredEngine):
    """The engine that the leader gives to the algorithm."""

    most_exchanges, keeps_order = 4, True

    def __init__(
        self,
        member: ResidentWorker,
        journal: Journal,
        memory: int,
        checkpointing: Checkpointing,
        log: Store,
    ) -> None:
        self._member, self._held, self._is_running = member, set[int](), False
        super().__init__(member.worker.placement.blocks, journal, memory, checkpointing, log)
        journal.before_stage = self.flush  # So that each stage's seconds are its own.

    def deal(self, lengths: list[int]) -> Any:
        handle = super().deal(lengths)
        self._held.add(handle.inner.slot)
        return handle

    def progress(self, done: float, total: float, unit: str) -> None:
        if not self._is_running:  # A lone block's function may report its own progress.
            self.flush()
        super().progress(done, total, unit)

    def _run(self, stages: list[Stage], writes: bool = False) -> list[list[Any]]:
        needed = stages[0].kept | stages[0].inputs.keys()
        dropped, self._held = self._held - needed, set(stages[-1].kept)
        self._is_running = True
        try:
            return self._member.lead(_Order(stages, dropped))
        finally:
            self._is_running = False
