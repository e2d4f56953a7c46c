"""Cuts the calls that an algorithm has made into stages, with an exchange between each two."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

NUMBER = 0  # The slot that holds a block's own number.


@dataclass(eq=False)
class Deferred:
    """A call that has not run yet or, once `function` is None, its result."""

    slot: int  # names the result, on every worker
    function: Callable[..., Any] | None = None
    args: tuple[Any, ...] = ()
    is_exchange: bool = False
    stage: int = 0  # in which the call runs
    # For a result that is a list of messages or chunks: how many items each block must have.
    lengths: list[int] | None = None

    @property
    def ready(self) -> int:
        """The first stage that can use the result."""
        return 0 if self.function is None else self.stage + self.is_exchange

    def parents(self) -> list["Deferred"]:
        return [arg for arg in self.args if isinstance(arg, Deferred)]


class Slot(NamedTuple):
    number: int


class Call(NamedTuple):
    slot: int
    function: Callable[..., Any]
    args: list[Any]
    is_exchange: bool
    finished: list[int]  # the slots that the rest of the stage does not read


@dataclass
class Stage:
    """What a worker does for each of its blocks. It is sent to the workers."""

    calls: list[Call] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=list)  # the exchanges that end where it starts
    inputs: dict[int, list[int] | None] = field(default_factory=dict)  # with their `lengths`
    kept: set[int] = field(default_factory=set)  # all that is needed after it
    reported: list[int] = field(default_factory=list)  # returned to the algorithm


def plan_stages(live: list[Deferred], reported: list[Deferred]) -> list[Stage]:
    """The stages that compute `live` and `reported`."""
    pending = _pending([*live, *reported])
    last = max((deferred.ready for deferred in pending), default=0)
    stages = [Stage() for _ in range(last + 1)]
    needed_until: dict[Deferred, int] = {}
    last_reads: dict[tuple[int, int], Call] = {}

    def read(value: Deferred, number: int) -> None:
        needed_until[value] = max(needed_until.get(value, 0), number)
        made_here = value.function and not value.is_exchange and value.stage == number
        if not made_here and value.slot != NUMBER:
            stages[number].inputs[value.slot] = value.lengths

    for deferred in pending:
        assert deferred.function is not None
        args = [Slot(arg.slot) if isinstance(arg, Deferred) else arg for arg in deferred.args]
        call = Call(deferred.slot, deferred.function, args, deferred.is_exchange, [])
        stages[deferred.stage].calls.append(call)
        if deferred.is_exchange:
            stages[deferred.ready].arrivals.append(deferred.slot)
        else:
            last_reads[deferred.stage, deferred.slot] = call
        for parent in deferred.parents():
            read(parent, deferred.stage)
            last_reads[deferred.stage, parent.slot] = call
    for value in reported:
        read(value, last)
        stages[last].reported.append(value.slot)
    for (number, slot), call in last_reads.items():
        if slot != NUMBER and slot not in stages[number].reported:
            call.finished.append(slot)
    for value, until in (needed_until | dict.fromkeys(live, last + 1)).items():
        for stage in stages[value.ready : until]:
            stage.kept.add(value.slot)
    return stages


def _pending(targets: list[Deferred]) -> list[Deferred]:
    """The calls that `targets` depend on, in the order in which they were made."""
    found, stack = set(), list(targets)
    while stack:
        deferred = stack.pop()
        if deferred.function is not None and deferred not in found:
            found.add(deferred)
            stack += deferred.parents()
    return sorted(found, key=lambda deferred: deferred.slot)
