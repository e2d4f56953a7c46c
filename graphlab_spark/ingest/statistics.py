"""Statistics of an input, gathered while it is read. They stay small however large it is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from graphlab_spark.errors import EXAMPLES, InputError, examples
from graphlab_spark.kernels import Array, kernel, uint64

MAX_CLASSES = 10_000
LEFT_OUT = "left out"  # Not a message: the rows whose ids cannot be in the graph.
_KEPT_HASHES = 512
_BUCKET_BITS = 10


@dataclass
class InputStats:
    """Counts, bad rows and a fingerprint of an input. Those of its partitions can be merged."""

    rows: int = 0
    bytes: int = 0
    half_floats: int = 0  # edges like 7.0,8 in a text file
    # The sum of the rows' hashes, which their order does not change.
    fingerprint: int = 0
    # The smallest hashes of keys, from which the number of distinct ones follows.
    smallest: Array = field(default_factory=lambda: np.empty(0, np.uint64))
    # How many keys fell in each range of hashes. A very frequent key makes its range stand out.
    buckets: Array = field(default_factory=lambda: np.zeros(1 << _BUCKET_BITS, np.int64))
    largest: dict[str, float] = field(default_factory=dict)
    classes: set[Any] = field(default_factory=set)
    # A message with {count} and {examples} in it: how often it applies, and where.
    problems: dict[str, tuple[int, list[str]]] = field(default_factory=dict)

    @staticmethod
    def merged(all_stats: list["InputStats"]) -> "InputStats":
        return reduce(InputStats._add, all_stats, InputStats())

    def see_keys(self, hashes: Array) -> None:
        _count_buckets(hashes, self.buckets)
        self._keep_smallest(hashes)

    def _keep_smallest(self, hashes: Array) -> None:
        if len(self.smallest) == _KEPT_HASHES:
            hashes = hashes[hashes < self.smallest[-1]]
        elif len(hashes) > 1 << 14:
            self._keep_smallest(hashes[: 1 << 14])
            if len(self.smallest) == _KEPT_HASHES:
                return self._keep_smallest(hashes)
        self.smallest = np.union1d(self.smallest, hashes)[:_KEPT_HASHES]

    def see_largest(self, name: str, value: float) -> None:
        self.largest[name] = max(self.largest.get(name, value), value)

    def see_classes(self, classes: Any) -> None:
        if len(self.classes) <= MAX_CLASSES:
            self.classes.update(list(classes)[: MAX_CLASSES + 1])

    def record_bad_rows(self, message: str, bad: Any, show: Callable[[int], str]) -> None:
        """Note the rows where `bad` is true or null. `show` describes the row at a place."""
        if isinstance(bad, pa.Array):
            bad = bad.fill_null(True).to_numpy(zero_copy_only=False)
        if len(rows := np.flatnonzero(bad)):
            self._count(message, len(rows), [show(int(row)) for row in rows[:EXAMPLES]])

    def distinct_keys(self) -> int:
        """Exact for a few, and within about 5% for many."""
        if len(self.smallest) < _KEPT_HASHES:
            return len(self.smallest)
        return int((_KEPT_HASHES - 1) * 2.0**64 / float(self.smallest[-1]))

    def most_repeats(self) -> int:
        """About how often the commonest key occurs. It errs on the high side."""
        return int(self.buckets.max() - self.buckets.min())

    @property
    def is_clean(self) -> bool:
        return self.problems.keys() <= {LEFT_OUT}

    @property
    def width(self) -> int:
        return int(self.largest.get("width", 0))

    @property
    def left_out(self) -> tuple[int, list[str]]:
        return self.problems.get(LEFT_OUT, (0, []))

    def require_clean(self, subject: str) -> None:
        sentences = [
            f"{subject} have "
            + message.replace("{count}", f"{count:,}", 1).replace("{examples}", examples(shown), 1)
            for message, (count, shown) in self.problems.items()
            if message != LEFT_OUT
        ]
        if (shortest := -self.largest.get("-width", -self.width)) != self.width:
            sentences.append(
                f"{subject} have arrays of {shortest:,} to {self.width:,} values. Give every node "
                "the same number, or use `indices` with `values`."
            )
        if self.half_floats == self.rows > 0:
            sentences.append(
                f"{subject} have text ids like 7.0 at one end and like 7 at the other, which would "
                "be two nodes. Write both as integers: in pandas, with astype('Int64')."
            )
        if sentences:
            raise InputError(" ".join(sentences))

    def _count(self, message: str, count: int, shown: list[str]) -> None:
        before, earlier = self.problems.get(message, (0, []))
        self.problems[message] = (before + count, (earlier + shown)[:EXAMPLES])

    def _add(self, other: "InputStats") -> "InputStats":
        self.rows += other.rows
        self.bytes += other.bytes
        self.half_floats += other.half_floats
        self.fingerprint = (self.fingerprint + other.fingerprint) % 2**64
        self._keep_smallest(other.smallest)
        self.buckets += other.buckets
        self.see_classes(other.classes)
        for name, value in other.largest.items():
            self.see_largest(name, value)
        for message, (count, shown) in other.problems.items():
            self._count(message, count, shown)
        return self


@kernel
def _count_buckets(hashes: Array, buckets: Array) -> None:
    for value in hashes:
        buckets[value >> uint64(64 - _BUCKET_BITS)] += 1
