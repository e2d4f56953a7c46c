"""Turns the calls made since the last Spark job into stages, with an exchange between each two."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from graphlab_spark.engine import wire
from graphlab_spark.engine.wire import Address, LostState
from graphlab_spark.engine.workspace import Folder

NUMBER = 0  # The slot that holds a block's own number.


@dataclass(frozen=True)
class Saved:
    folder: Folder
    addresses: list[list[Address]]  # for each block
    holders: int  # The first so many blocks hold the value.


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

    def reads(self) -> set[int]:
        return {arg.number for arg in self.args if type(arg) is Slot}


class Result(NamedTuple):
    slot: int
    value: Any  # for an exchange, a message for each block in turn
    is_exchange: bool = False


@dataclass
class Stage:
    """What one task does for one block. It is sent to the executors, so it holds no nodes."""

    inputs: dict[int, list[int] | None] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    kept: set[int] = field(default_factory=set)
    # For the inputs that a task opens itself: what reads a block's share.
    readers: dict[int, Callable[[int], list[Any]]] = field(default_factory=dict)

    def run(self, block: int, arrived: dict[int, list[Any]]) -> Iterator[Result]:
        """Yield the messages for the next stage, and the values that are kept.

        A value is in memory only from its first use to its last.
        """
        values: dict[int, Any] = {NUMBER: block}

        def value_of(slot: int) -> Any:
            if slot not in values:
                values[slot] = self._input(slot, block, arrived)
            return values[slot]

        last_use = {slot: step for step, call in enumerate(self.calls) for slot in call.reads()}
        for step, call in enumerate(self.calls):
            args = (value_of(arg.number) if type(arg) is Slot else arg for arg in call.args)
            values[call.slot] = call.function(*args)
            for slot in call.reads() - self.kept:
                if last_use[slot] == step:
                    del values[slot]
            if call.is_exchange:
                yield Result(call.slot, values.pop(call.slot), True)
        for slot in self.kept:
            yield Result(slot, value_of(slot))
            del values[slot]

    def _input(self, slot: int, block: int, arrived: dict[int, list[Any]]) -> Any:
        found = self.readers[slot](block) if slot in self.readers else arrived.pop(slot, [])
        lengths = self.inputs[slot]
        if len(found) != (1 if lengths is None else lengths[block]):
            raise LostState.at(f"block {block}")
        return found[0] if lengths is None else found


def plan_stages(targets: list[Node], blocks: int) -> list[tuple[Stage, list[Node]]]:
    """The stages that compute `targets`, each with the saved nodes that Spark must read for it.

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
            elif (saved := parent.saved) and parent.slot not in stage.inputs:
                stage.inputs[parent.slot] = parent.lengths
                if directory := saved.folder.mounted:
                    stage.readers[parent.slot] = partial(_read_saved, directory, saved.addresses)
                else:
                    reads.append(parent)
    for node, until in needed_until.items():
        for level in range(node.ready, until):
            stages[level][0].kept.add(node.slot)
            stages[level + 1][0].inputs[node.slot] = None
    stages[last][0].kept.update(target.slot for target in targets)
    return stages


def _read_saved(directory: Path, addresses: list[list[Address]], block: int) -> list[Any]:
    return [wire.read_file(directory, address) for address in addresses[block]]


def _pending(targets: list[Node]) -> list[Node]:
    """The calls that `targets` depend on, in the order in which they were made."""
    found, stack = set(), list(targets)
    while stack:
        node = stack.pop()
        if node.function is not None and node not in found:
            found.add(node)
            stack += node.parents()
    return sorted(found, key=lambda node: node.slot)
