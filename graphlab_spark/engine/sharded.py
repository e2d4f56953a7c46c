"""The runner for a graph of any size: the function stays on the driver, the blocks in Spark.

Calls are noted and not run until a value is needed, or until enough exchanges have piled up.
Then Spark runs them all, and saves every result that the algorithm still refers to. So lineage
stays short, and a lost executor costs the work since the last save at most.
"""

import itertools
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from graphlab_spark.engine import session, spooling
from graphlab_spark.engine.checkpoints import Checkpoints
from graphlab_spark.engine.journal import Journal
from graphlab_spark.engine.protocol import Blocks, Engine, T
from graphlab_spark.engine.shuffling import Shuffles
from graphlab_spark.engine.stages import NUMBER, Node, Saved, plan_stages
from graphlab_spark.engine.stash import Stash
from graphlab_spark.engine.wire import Address
from graphlab_spark.engine.workspace import Folder, Workspace

EXCHANGES_PER_JOB = 12
# Spark keeps a job's shuffle files until it ends, so large rounds get shorter jobs.
_SHUFFLE_PER_JOB = 16 << 30


class ShardedEngine(Engine):
    def __init__(
        self,
        workspace: Workspace,
        blocks: int,
        journal: Journal | None = None,
        threads: int | None = None,
        memory: int = 4 << 30,
        exchanges: int = EXCHANGES_PER_JOB,
    ) -> None:
        super().__init__(blocks, journal, memory)
        self.workspace = workspace
        self.checkpoints: Checkpoints | None = None
        self._shuffles = Shuffles(workspace, blocks, threads)
        self._exchanges = exchanges
        self._promised: tuple[str, float, float, str] | None = None
        self._waiting: list[tuple[Blocks[Any], Callable[[list[Any]], None]]] = []
        self._slots = itertools.count(NUMBER + 1)
        self._unsaved: weakref.WeakSet[Blocks[Any]] = weakref.WeakSet()

    def numbers(self) -> Blocks[int]:
        return Blocks(Node(NUMBER))

    def deal(self, stash: Stash, among: int | None = None) -> Blocks[list[Any]]:
        """Share out the chunks of an input, among all blocks or the first few. Each gets a list."""
        among = among or self.blocks
        saved = Saved(stash.folder, [[] for _ in range(self.blocks)], among)
        for address in stash.chunks:
            saved.addresses[address.block % among].append(address)
        lengths = list(map(len, saved.addresses))
        return Blocks(Node(next(self._slots), saved=saved, lengths=lengths))

    def map(self, function: Callable[..., T], *args: Any) -> Blocks[T]:
        return self._note(function, args, is_exchange=False)

    def exchange(self, send: Callable[..., Iterable[T]], *args: Any) -> Blocks[list[T]]:
        if self.blocks == 1:
            return self.map(list, self.map(send, *args))
        if _level(_nodes(args)) >= self._exchanges:
            self._run(None)
        return self._note(send, args, is_exchange=True)

    def collect(self, small: Blocks[T]) -> list[T]:
        waiting, self._waiting = self._waiting, []
        together = self.map(_as_tuple, small, *(handle for handle, _ in waiting)).inner
        wanted, *others = map(list, zip(*self._run(together), strict=True))
        for (_, then), values in zip(waiting, others, strict=True):
            then(values)
        return wanted

    def collect_later(self, small: Blocks[T], then: Callable[[list[T]], None]) -> None:
        self._waiting.append((small, then))

    def save(self) -> None:
        if self._unsaved:
            self._run(None)

    def forget(self, handle: Blocks[Any]) -> None:
        self._unsaved.discard(handle)

    def progress(self, done: float, total: float, unit: str) -> None:
        self._promised = (self.journal.current, done, total, unit)

    def frame(self, tables: Blocks[Any], schema: StructType) -> DataFrame:
        """The rows of each block's Arrow tables. Nothing runs until the frame is used."""
        target = self.map(_same, tables).inner
        return self._shuffles.rows(plan_stages([target], self.blocks), schema)

    def _note(self, function: Callable[..., Any], args: Any, is_exchange: bool) -> Blocks[Any]:
        nodes = _nodes(args)
        handle: Blocks[Any] = Blocks(
            Node(next(self._slots), function, nodes, is_exchange, _level(nodes))
        )
        self._unsaved.add(handle)
        return handle

    def _run(self, report: Node | None) -> list[Any]:
        live = sorted((handle.inner for handle in self._unsaved), key=lambda node: node.slot)
        checkpoints = self.checkpoints
        folder, reports = (
            checkpoints.next_job() if checkpoints else (self.workspace.folder("state"), None)
        )
        if reports is None:
            reports = self._compute(live, report, folder)
            if checkpoints:
                checkpoints.record(folder, reports)
        for node in live:
            node.function, node.args = None, ()
            addresses = [[Address(block, node.slot)] for block in range(self.blocks)]
            node.saved = Saved(folder, addresses, self.blocks)
        self._unsaved.clear()
        if self._promised and self._promised[0] == self.journal.current:
            self.journal.progress(*self._promised[1:])
        self.workspace.sweep()
        if checkpoints:
            checkpoints.sweep()
        return reports

    def _compute(self, live: list[Node], report: Node | None, folder: Folder) -> list[Any]:
        stages = plan_stages([*live, report] if report else live, self.blocks)
        slot, workspace = report.slot if report else None, self.workspace
        with session.described(workspace.spark, self.journal.current):
            if workspace.cores and folder.mounted and not any(reads for _, reads in stages):
                alone = [stage for stage, _ in stages]
                return spooling.run(workspace, self.blocks, alone, slot, folder.mounted)
            return self._shuffles.run(stages, slot, folder)


def exchanges_per_job(workspace: Workspace, bytes_per_round: int) -> int:
    if workspace.cores:
        return EXCHANGES_PER_JOB
    return max(min(_SHUFFLE_PER_JOB // max(bytes_per_round, 1), EXCHANGES_PER_JOB), 1)


def _same(value: T) -> T:
    return value


def _as_tuple(*values: Any) -> tuple[Any, ...]:
    return values


def _nodes(args: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(arg.inner if isinstance(arg, Blocks) else arg for arg in args)


def _level(args: tuple[Any, ...]) -> int:
    return max((arg.ready for arg in args if isinstance(arg, Node)), default=0)
