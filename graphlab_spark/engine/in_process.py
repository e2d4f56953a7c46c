"""The engine at its plainest, which runs each call at once. Tests compare the others with it."""

from collections.abc import Callable, Iterable
from typing import Any

from graphlab_spark.engine.protocol import Blocks, Engine, T


class MemoryEngine(Engine):
    def numbers(self) -> Blocks[int]:
        return Blocks(list(range(self.blocks)))

    def map(self, function: Callable[..., T], *args: Any) -> Blocks[T]:
        return Blocks(
            [
                function(*(arg.inner[block] if isinstance(arg, Blocks) else arg for arg in args))
                for block in range(self.blocks)
            ]
        )

    def exchange(self, send: Callable[..., Iterable[T]], *args: Any) -> Blocks[list[T]]:
        return Blocks([list(inbox) for inbox in zip(*self.map(send, *args).inner, strict=True)])

    def collect(self, small: Blocks[T]) -> list[T]:
        return list(small.inner)

    def forget(self, handle: Blocks[Any]) -> None:
        handle.inner = None

    def deal(self, chunks: list[T]) -> Blocks[list[T]]:
        """Hand out chunks of input, as a runner does."""
        return Blocks([chunks[block :: self.blocks] for block in range(self.blocks)])
