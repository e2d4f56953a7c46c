"""Turns the calls made since the last Spark job into stages, with a shuffle between each two."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from graphlab_spark.engine import wire
from graphlab_spark.engine.wire import Address, LostState

NUMBER = 0  # The slot that holds a block's own number.
REPORT = -1  # The slot of small values that go back to the driver.


@dataclass(eq=False)
class Node:
    """A call that has not run yet or, once `saved` is set, its result."""

    slot: int
    function: Callable[..., Any] | None = None
    args: tuple[Any, ...] = ()
    is_exchange: bool = False
    level: int = 0  # The stage in which the call runs.
    saved: Any = None
    # For a value that arrives as a list: how many items each block must get.
    lengths: list[int] | None = None

    @property
    def ready(self) -> int:
        """The first stage that can use the result."""
        return 0 if self.function is None else self.level + self.is_exchange

    def parents(self) -> list["Node"]:
        return [arg for arg in self.args if isinstance(arg, Node)]


class Slot(NamedTuple):
    number: int


class Call(NamedTuple):
    slot: int
    function: Callable[..., Any]
    args: list[Any]
    is_exchange: bool


@dataclass
class Stage:
    """What one task does for one block. It is sent to the executors, so it holds no nodes."""

    inputs: dict[int, list[int] | None] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    kept: set[int] = field(default_factory=set)
    # The inputs that are in a mounted directory: the directory, and each block's files.
    files: dict[int, tuple[Path, list[list[Address]]]] = field(default_factory=dict)

    def run(self, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[Address, Any]]:
        """Yield the messages for the next stage, and the values that are kept."""
        arrived: dict[int, dict[Address, Any]] = defaultdict(dict)
        decoded = wire.decode(wire.pieces_of(batches))
        for address in sorted(decoded):
            arrived[address.block][address] = decoded.pop(address)
        for block in sorted(arrived):
            yield from self._run_block(block, self._gather(block, arrived.pop(block)))

    def _gather(self, block: int, arrived: dict[Address, Any]) -> dict[int, Any]:
        values: dict[int, Any] = {NUMBER: block}
        for slot, lengths in self.inputs.items():
            found = [value for address, value in arrived.items() if address.slot == slot]
            if slot in self.files:
                directory, addresses = self.files[slot]
                found = [wire.read_file(directory, address) for address in addresses[block]]
            if len(found) != (1 if lengths is None else lengths[block]):
                raise LostState.at(f"block {block}")
            values[slot] = found[0] if lengths is None else found
        return values

    def _run_block(self, block: int, values: dict[int, Any]) -> Iterator[tuple[Address, Any]]:
        last_use = {
            arg.number: step
            for step, call in enumerate(self.calls)
            for arg in call.args
            if isinstance(arg, Slot)
        }
        for step, (slot, function, args, is_exchange) in enumerate(self.calls):
            values[slot] = function(*(values[a.number] if type(a) is Slot else a for a in args))
            for used, last in last_use.items():
                if last == step and used not in self.kept:
                    del values[used]
            if is_exchange:
                yield from ((Address(to, slot, block), m) for to, m in enumerate(values.pop(slot)))
        for slot in self.kept:
            yield Address(block, slot), values[slot]


def plan_stages(targets: list[Node], blocks: int) -> list[tuple[Stage, list[Node]]]:
    """The stages that compute `targets`, each with the saved nodes that it reads.

    Every call runs as early as it can. A result that is needed later travels with the messages.
    """
    last = max(target.ready for target in targets)
    stages: list[tuple[Stage, list[Node]]] = [(Stage(), []) for _ in range(last + 1)]
    needed_until = dict.fromkeys(targets, last)
    for node in _pending(targets):
        assert node.function is not None
        stage, reads = stages[node.level]
        args = [Slot(arg.slot) if isinstance(arg, Node) else arg for arg in node.args]
        stage.calls.append(Call(node.slot, node.function, args, node.is_exchange))
        if node.is_exchange:
            stages[node.ready][0].inputs[node.slot] = [blocks] * blocks
        for parent in node.parents():
            if parent.function is not None:
                needed_until[parent] = max(needed_until.get(parent, 0), node.level)
            elif parent.saved is not None and parent not in reads:
                reads.append(parent)
                stage.inputs[parent.slot] = parent.lengths
    for node, until in needed_until.items():
        for level in range(node.ready, until):
            stages[level][0].kept.add(node.slot)
            stages[level + 1][0].inputs[node.slot] = None
    stages[last][0].kept.update(target.slot for target in targets)
    return stages


def _pending(targets: list[Node]) -> list[Node]:
    """The calls that `targets` depend on, in the order in which they were made."""
    found, stack = set(), list(targets)
    while stack:
        node = stack.pop()
        if node.function is not None and node not in found:
            found.add(node)
            stack += node.parents()
    return sorted(found, key=lambda node: node.slot)
