"""Walks as trainers read them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphlab_spark.engine import Array
from graphlab_spark.graph.arrays import starts
from graphlab_spark.walks import local
from graphlab_spark.walks.steps import Bias, Roads
from graphlab_spark.walks.walking import Walking

TOKENS_PER_PART = 1 << 19


@dataclass(frozen=True)
class Sentences:
    tokens: Array  # uint32 positions in node order
    offsets: Array  # where each walk starts, and the end

    @staticmethod
    def of(paths: Array) -> "Sentences":
        if (paths[:, -1] != local.NOWHERE).all():
            return Sentences(paths.ravel(), np.arange(len(paths) + 1) * paths.shape[1])
        visited = paths != local.NOWHERE
        return Sentences(paths[visited], starts(visited.sum(axis=1)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def paired_tokens(self) -> Array:
        """The tokens of walks that have two or more."""
        lengths = np.diff(self.offsets)
        return self.tokens if (lengths > 1).all() else self.tokens[np.repeat(lengths > 1, lengths)]


class Corpus(ABC):
    """The walks that one task trains on."""

    nodes: int

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def parts(self) -> Iterator[Sentences]: ...

    def frequencies(self) -> Array:
        """How often each node occurs, up to a factor. A long corpus is sampled from its start."""
        counts, seen = np.zeros(self.nodes), 0
        for part in self.parts():
            np.add.at(counts, part.paired_tokens(), 1.0)
            if (seen := seen + len(part)) >= self.enough_to_count:
                break
        return counts

    @property
    def enough_to_count(self) -> int:
        return len(self)


@dataclass(frozen=True)
class WalkCorpus(Corpus):
    """Made again at each reading, a part at a time, so that it takes no memory."""

    roads: Roads
    bias: Bias
    walking: Walking

    def __post_init__(self) -> None:
        object.__setattr__(self, "nodes", len(self.roads.indptr) - 1)

    def __len__(self) -> int:
        return self.nodes * self.walking.walks

    @property
    def enough_to_count(self) -> int:
        return self.nodes

    def spans(self, tokens: int) -> list[range]:
        size = max(tokens // self.walking.length, 1)
        return [range(at, min(at + size, len(self))) for at in range(0, len(self), size)]

    def part(self, walks: range) -> Sentences:
        seed, length = self.walking.walk_seed, self.walking.length
        return Sentences.of(local.paths(self.roads, self.bias, seed, walks, length))

    def parts(self) -> Iterator[Sentences]:
        return map(self.part, self.spans(TOKENS_PER_PART))
