"""Walks as trainers read them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from graphlab_spark.kernels import Array, kernel
from graphlab_spark.kernels.arrays import mix, starts
from graphlab_spark.walks import local
from graphlab_spark.walks.steps import Adjacency, Bias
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


def walk_hashes(sentences: Sentences) -> Array:
    """From a walk's nodes alone, so that neither its place nor its block matters."""
    return _hash_walks(sentences.tokens, sentences.offsets)


@kernel
def _hash_walks(tokens: Array, offsets: Array) -> Array:
    hashes = np.zeros(len(offsets) - 1, np.uint64)
    for walk in range(len(hashes)):
        for at in range(offsets[walk], offsets[walk + 1]):
            hashes[walk] = mix(hashes[walk] + tokens[at])
    return hashes


class Corpus(ABC):
    """The walks that one task has."""

    nodes: int

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def spans(self, tokens: int) -> list[range]:
        """Ranges of walks with about so many tokens each."""

    @abstractmethod
    def part(self, walks: range) -> Sentences: ...

    def parts(self) -> Iterator[Sentences]:
        return map(self.part, self.spans(TOKENS_PER_PART))

    def frequencies(self, enough: int | None = None) -> Array:
        """How often each node occurs in the first walks, or in all."""
        counts, seen = np.zeros(self.nodes), 0
        for part in self.parts():
            np.add.at(counts, part.paired_tokens(), 1.0)
            if (seen := seen + len(part)) >= (enough or len(self)):
                break
        return counts


class WalkCorpus(Corpus):
    """Made again at each reading, a part at a time, so that it takes no memory."""

    def __init__(self, adjacency: Adjacency, bias: Bias, walking: Walking) -> None:
        self.adjacency, self.bias, self.walking = adjacency, bias, walking
        self.nodes = len(adjacency.indptr) - 1

    def __len__(self) -> int:
        return self.nodes * self.walking.walks

    def spans(self, tokens: int) -> list[range]:
        size = max(tokens // self.walking.length, 1)
        return [range(at, min(at + size, len(self))) for at in range(0, len(self), size)]

    def part(self, walks: range) -> Sentences:
        seed, length = self.walking.walk_seed, self.walking.length
        return Sentences.of(local.paths(self.adjacency, self.bias, seed, walks, length))

    def frequencies(self, enough: int | None = None) -> Array:
        return super().frequencies(enough or self.nodes)


@dataclass
class StoredCorpus(Corpus):
    sentences: Sentences
    nodes: int

    def __len__(self) -> int:
        return len(self.sentences)

    def spans(self, tokens: int) -> list[range]:
        offsets = self.sentences.offsets
        cuts = np.union1d(np.searchsorted(offsets, np.arange(0, offsets[-1], tokens)), [len(self)])
        return [range(*span) for span in pairwise(cuts.tolist())]

    def part(self, walks: range) -> Sentences:
        offsets = self.sentences.offsets[walks.start : walks.stop + 1]
        return Sentences(self.sentences.tokens[offsets[0] : offsets[-1]], offsets - offsets[0])


def stored(walks: tuple[Array, Array], nodes: int) -> StoredCorpus:
    """A user's corpus, shuffled into an order that the order of its rows does not change."""
    tokens, offsets = walks
    order = np.argsort(walk_hashes(Sentences(tokens, offsets)))
    lengths = np.diff(offsets)[order]
    ends = starts(lengths)
    return StoredCorpus(
        Sentences(
            tokens[np.arange(ends[-1]) + np.repeat(offsets[order] - ends[:-1], lengths)], ends
        ),
        nodes,
    )
