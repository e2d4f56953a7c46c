"""A worker holds the values of some blocks, and runs stages on them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from graphlab_spark.engine.errors import LostState
from graphlab_spark.engine.selections import Selections, take
from graphlab_spark.engine.workers.spill import Loader, Store
from graphlab_spark.engine.workers.stages import NUMBER, Slot, Stage
from graphlab_spark.kernels import in_parallel


class Address(NamedTuple):
    """Names one block's share of a value."""

    block: int
    slot: int
    source: int = 0  # orders the items of a list: the sender of a message, or a chunk's number


@dataclass(frozen=True)
class Placement:
    """Each worker owns a range of the blocks."""

    blocks: int
    workers: int

    def owner(self, block: Any) -> Any:
        return block * self.workers // self.blocks

    def blocks_of(self, worker: int) -> range:
        return range(*(-(-w * self.blocks // self.workers) for w in (worker, worker + 1)))


@dataclass(frozen=True)
class Parcel:
    """The messages of one exchange from one block to all the blocks of one worker."""

    slot: int
    sender: int
    messages: list[Any] | Selections


class Worker:
    def __init__(
        self,
        rank: int,
        placement: Placement,
        store: Store,
        post: Callable[[int, Parcel], None],
        concurrent_blocks: int = 1,
    ) -> None:
        """`post` takes a parcel to the worker of that rank, who passes it to `receive`."""
        self.rank, self.placement, self.store = rank, placement, store
        self.blocks = placement.blocks_of(rank)
        self._post, self._concurrent_blocks = post, concurrent_blocks
        self.after_call: Callable[[], None] = lambda: None
        self._values: dict[int, dict[int, dict[int, Loader]]] = {}  # by slot, block and source
        # By slot and sender. With many blocks, an entry for each message would cost too much.
        self._parcels: dict[int, dict[int, Callable[[int], Any]]] = {}

    def hold(self, address: Address, loader: Loader) -> None:
        shares = self._values.setdefault(address.slot, {})
        shares.setdefault(address.block, {})[address.source] = loader

    def receive(self, parcel: Parcel) -> None:
        messages, store = parcel.messages, self.store
        if isinstance(messages, Selections):
            values = store.keep(messages.values)
            read: Any = partial(_take, values, store.keep_together(messages.routes))
        else:
            read = store.keep_together(messages)
        self._parcels.setdefault(parcel.slot, {})[parcel.sender] = read

    def run(self, stage: Stage) -> list[list[Any]]:
        """Returns each block's reported values."""
        blocks, reports = iter(self.blocks), {}

        def run_some(_: int) -> None:
            for block in blocks:
                reports[block] = self._run_block(stage, block)

        if self._concurrent_blocks > 1:
            in_parallel(run_some, range(self._concurrent_blocks))
        else:
            run_some(0)  # The block's kernels get all the threads.
        self.drop(stage.inputs.keys() - stage.kept)
        return [reports[block] for block in self.blocks]

    def drop(self, slots: Iterable[int]) -> None:
        for slot in slots:
            self._values.pop(slot, None)
            self._parcels.pop(slot, None)

    def clear(self) -> None:
        self.drop([*self._values, *self._parcels])

    def give_up(self, slots: Iterable[int]) -> Iterator[tuple[Address, Any]]:
        """The values in these slots, each dropped once it has been taken."""
        for slot in slots:
            for sender, read in self._parcels.pop(slot, {}).items():
                for place, block in enumerate(self.blocks):
                    yield Address(block, slot, sender), read(place)
            shares = self._values.pop(slot, {})
            while shares:
                block, loaders = shares.popitem()
                for source, loader in loaders.items():
                    yield Address(block, slot, source), loader()

    def _run_block(self, stage: Stage, block: int) -> list[Any]:
        """A value is in memory from its first use to its last, unless the store has room for it."""
        values: dict[int, Any] = {NUMBER: block}

        def value_of(slot: int) -> Any:
            if slot not in values:
                values[slot] = self._read(stage, slot, block)
            return values[slot]

        def finish(slot: int) -> None:
            value = values.pop(slot)
            if slot in stage.kept and slot not in stage.inputs and slot != NUMBER:
                self.hold(Address(block, slot), self.store.keep(value))

        for call in stage.calls:
            args = (value_of(arg.number) if type(arg) is Slot else arg for arg in call.args)
            values[call.slot] = call.function(*args)
            for slot in call.finished:
                finish(slot)
            if call.is_exchange:
                self._send(call.slot, block, values.pop(call.slot))
            self.after_call()
        reported = list(map(value_of, stage.reported))
        for slot in set(stage.reported):
            finish(slot)
        return reported

    def _read(self, stage: Stage, slot: int, block: int) -> Any:
        if parcels := self._parcels.get(slot):
            if len(parcels) != self.placement.blocks:
                raise LostState.at(f"block {block}")
            if len(self.blocks) == 1 and slot not in stage.kept:
                del self._parcels[slot]
            place = block - self.blocks.start
            return [parcels[sender](place) for sender in range(len(parcels))]
        shares, lengths = self._values.get(slot, {}), stage.inputs[slot]
        loaders = shares.get(block, {}) if slot in stage.kept else shares.pop(block, {})
        if len(loaders) != (1 if lengths is None else lengths[block]):
            raise LostState.at(f"block {block}")
        found = [loaders[source]() for source in sorted(loaders)]
        return found[0] if lengths is None else found

    def _send(self, slot: int, sender: int, messages: Any) -> None:
        placement = self.placement
        messages = messages if isinstance(messages, Selections) else list(messages)
        if len(messages) != placement.blocks:
            raise ValueError(f"{len(messages)} messages were sent to {placement.blocks} blocks.")
        # Each worker starts with the next one, so that they do not all send to the same.
        for step in range(1, placement.workers + 1):
            rank = (self.rank + step) % placement.workers
            theirs = placement.blocks_of(rank)
            self._post(rank, Parcel(slot, sender, messages[theirs.start : theirs.stop]))


def _take(values: Loader, routes: Callable[[int], Any], place: int) -> Any:
    return take(values(), routes(place))
