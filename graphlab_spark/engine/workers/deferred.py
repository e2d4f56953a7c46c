"""The engine under every runner: it notes calls, runs them in stages, and replays after a crash.

An algorithm is deterministic, so on a second attempt it makes the same calls in the same order.
A checkpoint is therefore the number of calls made, the values that the algorithm still refers to,
and a log of what it has collected. To resume, the algorithm starts again: calls up to that number
are skipped, and what it collects comes from the log. So no method has any code for resuming.
"""

import time
import weakref
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from graphlab_spark.engine.errors import LostState
from graphlab_spark.engine.journal import Journal
from graphlab_spark.engine.protocol import Blocks, Engine, T
from graphlab_spark.engine.workers.spill import Loader, Store
from graphlab_spark.engine.workers.stages import NUMBER, Deferred, Stage, plan_stages
from graphlab_spark.engine.workers.worker import Address

LOG = -1  # The slot of a checkpoint's log, which block 0 holds.
LOG_MEMORY = 32 << 20


@dataclass(frozen=True)
class Position:
    """How far an algorithm had come at a checkpoint."""

    calls: int
    trace: int  # a checksum of the names of those calls
    slots: list[int]  # of the values that were saved
    log_entries: int
    has_written: bool  # some of its result


class Suspended(BaseException):
    """Ends an attempt once its state has been written, since Spark commits files at the end."""

    def __init__(self, position: Position) -> None:
        self.position = position


@dataclass(frozen=True)
class Checkpointing:
    interval: float  # in seconds
    write: Callable[[Address, Any], None]  # saves a value, from the task that holds it
    resume_from: Position | None = None


class DeferredEngine(Engine):
    # So many exchanges may pile up before they are run.
    most_exchanges: int
    # Whether calls run in the order in which they were made, or each as early as it can.
    keeps_order: bool

    def __init__(
        self, blocks: int, journal: Journal, memory: int, checkpointing: Checkpointing, log: Store
    ) -> None:
        super().__init__(blocks, journal, memory)
        self._checkpointing, self._log_store = checkpointing, log
        self._deadline = time.monotonic() + checkpointing.interval
        self._calls = self._trace = self._exchanges = 0
        self._has_written = False
        self._handles: weakref.WeakSet[Blocks[Any]] = weakref.WeakSet()
        self._waiting: list[tuple[Blocks[Any], Callable[[list[Any]], None]]] = []
        self._log: dict[int, Loader] = {}
        if position := checkpointing.resume_from:
            log_value = Deferred(LOG, lengths=[position.log_entries] + [0] * (blocks - 1))
            saved = [Deferred(slot) for slot in position.slots]
            for slot, values in self._run(plan_stages(saved, [log_value]))[0][0]:
                self._remember(slot, values)

    @abstractmethod
    def _run(self, stages: list[Stage], writes: bool = False) -> list[list[Any]]:
        """Run stages on every block, and return each block's reported values."""

    def deal(self, lengths: list[int]) -> Blocks[list[Any]]:
        """The next input, of which each block has been given so many chunks."""
        return self._note(None, (), lengths)

    def numbers(self) -> Blocks[int]:
        return Blocks(Deferred(NUMBER))

    def map(self, function: Callable[..., T], *args: Any) -> Blocks[T]:
        return self._note(function, args)

    def exchange(self, send: Callable[..., Iterable[T]], *args: Any) -> Blocks[list[T]]:
        if self.blocks == 1:
            return self.map(list, self.map(send, *args))
        if self._stage_of(args) >= self.most_exchanges:
            self.flush()
        return self._note(send, args, [self.blocks] * self.blocks)

    def collect(self, small: Blocks[T]) -> list[T]:
        waiting, self._waiting = self._waiting, []
        wanted, *others = self._run_pending([small, *(handle for handle, _ in waiting)])
        for (_, then), values in zip(waiting, others, strict=True):
            then(values)
        return wanted

    def collect_later(self, small: Blocks[T], then: Callable[[list[T]], None]) -> None:
        self._waiting.append((small, then))

    def collect_written(self, small: Blocks[T]) -> list[T]:
        """Like `collect`, for a function that writes files."""
        self._has_written = True
        return self._run_pending([small], writes=True)[0]

    def flush(self) -> None:
        self._run_pending([])

    def forget(self, handle: Blocks[Any]) -> None:
        self._handles.discard(handle)

    def _note(
        self, function: Any, args: tuple[Any, ...], lengths: list[int] | None = None
    ) -> Blocks[Any]:
        self._calls += 1
        self._trace = zlib.crc32(getattr(function, "__name__", "").encode(), self._trace)
        position = self._checkpointing.resume_from
        if position and self._calls <= position.calls:
            if self._calls == position.calls and self._trace != position.trace:
                raise LostState.at("the method did not repeat its calls")
            deferred = Deferred(self._calls)
        else:
            is_exchange = bool(function and lengths)
            inner = tuple(arg.inner if isinstance(arg, Blocks) else arg for arg in args)
            stage = self._stage_of(args)
            deferred = Deferred(self._calls, function, inner, is_exchange, stage, lengths)
            self._exchanges += is_exchange
        handle: Blocks[Any] = Blocks(deferred)
        self._handles.add(handle)
        return handle

    def _stage_of(self, args: tuple[Any, ...]) -> int:
        if self.keeps_order:
            return self._exchanges
        return max((arg.inner.ready for arg in args if isinstance(arg, Blocks)), default=0)

    def _live(self) -> list[Deferred]:
        """What the algorithm still refers to. A replay may hold more than was saved."""
        position, values = self._checkpointing.resume_from, (h.inner for h in self._handles)
        if not position:
            return list(values)
        return [v for v in values if v.slot > position.calls or v.slot in position.slots]

    def _run_pending(self, wanted: list[Blocks[Any]], writes: bool = False) -> list[list[Any]]:
        """Run what is needed of the calls so far, and return the values of `wanted`."""
        live, found = self._live(), {}
        unknown = [handle.inner for handle in wanted if handle.inner.slot not in self._log]
        if unknown or any(value.function for value in live):
            reports = self._compute(live, unknown, writes)
            for value, values in zip(unknown, zip(*reports, strict=True), strict=True):
                found[value.slot] = list(values)
                self._remember(value.slot, found[value.slot])
            if not writes and time.monotonic() >= self._deadline:
                self._suspend(live)
        # A copy, since the algorithm may change what it gets, and the log will be saved again.
        return [found.get(h.inner.slot) or deepcopy(self._log[h.inner.slot]()) for h in wanted]

    def _compute(self, live: list[Deferred], wanted: list[Deferred], writes: bool) -> list[Any]:
        reports = self._run(plan_stages(live, wanted), writes)
        for value in live:
            value.function, value.args = None, ()
        self._exchanges = 0
        return reports

    def _remember(self, slot: int, values: list[Any]) -> None:
        self._log[slot] = partial(self._log_store.keep_together([values]), 0)

    def _suspend(self, live: list[Deferred]) -> None:
        write, number = self._checkpointing.write, Deferred(NUMBER)
        calls: list[Any] = [(_save, (write, value.slot, value, number)) for value in live]
        calls += [
            (_save_log_entry, (write, entry, (slot, load()), number))
            for entry, (slot, load) in enumerate(self._log.items())
        ]
        saves = [Deferred(self._calls + n, *call) for n, call in enumerate(calls, 1)]
        self._run(plan_stages([], saves), writes=True)
        slots = [value.slot for value in live]
        raise Suspended(
            Position(self._calls, self._trace, slots, len(self._log), self._has_written)
        )


def _save(write: Callable[..., None], slot: int, value: Any, block: int) -> None:
    write(Address(block, slot), value)


def _save_log_entry(write: Callable[..., None], number: int, entry: Any, block: int) -> None:
    if block == 0:
        write(Address(0, LOG, number), entry)
