"""The few operations that every algorithm is made of."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, Generic, TypeVar

import numpy as np

from graphlab_spark.engine.journal import Journal
from graphlab_spark.kernels import Array

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Blocks(Generic[T_co]):
    """One value for each block. Only the engine that made it can look inside.

    A runner keeps, and may have to save, every handle that is still referred to. So do not hold
    on to a large one that is no longer needed.
    """

    def __init__(self, inner: Any) -> None:
        self.inner = inner


class Engine(ABC):
    """Runs functions on blocks.

    A function is called once a block. It gets that block's value for each `Blocks` argument, and
    other arguments as they are. It must be deterministic, and leave its arguments unchanged,
    unless nothing else will read one.
    """

    # Whether every value that is still in use travels with each exchange, as through a shuffle.
    moves_state = False

    def __init__(self, blocks: int, journal: Journal | None = None, memory: int = 4 << 30) -> None:
        self.memory = memory  # what the work on one block may use
        self.blocks = blocks
        self.journal = journal or Journal()

    @abstractmethod
    def numbers(self) -> Blocks[int]:
        """Each block's own number, from 0."""

    @abstractmethod
    def map(self, function: Callable[..., T], *args: Any) -> Blocks[T]:
        """Call `function` on every block."""

    @abstractmethod
    def exchange(self, send: Callable[..., Iterable[T]], *args: Any) -> Blocks[list[T]]:
        """`send` gives a message for every block. Each block gets its own, in sender order.

        A message may be passed by reference, so what has been sent must not be changed.
        """

    @abstractmethod
    def collect(self, small: Blocks[T]) -> list[T]:
        """Bring a small value back from every block. Through the shuffle, this ends a Spark job."""

    def collect_later(self, small: Blocks[T], then: Callable[[list[T]], None]) -> None:
        """For a check or a note that need not end a job. `then` runs by the next `collect`."""
        then(self.collect(small))

    def gather(self, small: Blocks[Array]) -> Array:
        """Bring back a few rows from every block, as one array."""
        return np.concatenate(self.collect(small))

    def total(self, small: Blocks[T], combine: Callable[[T, T], T] = operator.add) -> T:
        """Combine a small value over the blocks, and bring it back."""
        return reduce(combine, self.collect(small))

    def share(self, small: Blocks[T], combine: Callable[[T, T], T] = operator.add) -> Blocks[T]:
        """Like `total`, but every block gets the result, at the price of an exchange only."""
        return self.map(reduce, combine, self.exchange(_to_all, small, self.blocks))

    def flush(self) -> None:  # noqa: B027
        """A hint to run the calls so far, so that they share no memory with those that follow."""

    @abstractmethod
    def forget(self, handle: Blocks[Any]) -> None:
        """Free a value that is still referred to, but that no later call will use."""

    def progress(self, done: float, total: float, unit: str) -> None:
        """Say how far the current stage will be once the calls made so far have run."""
        self.journal.progress(done, total, unit)

    def split(self, tuples: Blocks[Any], parts: int) -> list[Blocks[Any]]:
        """Take apart the result of a function that returns several values."""
        return [self.map(operator.getitem, tuples, part) for part in range(parts)]


def _to_all(value: T, blocks: int) -> list[T]:
    return [value] * blocks
