"""A corpus holds one block's walks. A *token* is one visit of a walk to a node."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.kernels import Array, kernel
from graphlab_spark.kernels.arrays import grouped, joined, mix, starts
from graphlab_spark.walks import local
from graphlab_spark.walks.steps import Adjacency, Bias
from graphlab_spark.walks.walking import Walking

TOKENS_PER_PIECE = 1 << 19


@dataclass(frozen=True)
class FlatWalks:
    """Walks of any lengths, end to end in one array."""

    tokens: Array  # uint32 positions in node order
    offsets: Array  # where each walk starts, and the end

    @staticmethod
    def of(paths: Array) -> "FlatWalks":
        """From a row for each walk, which `NOWHERE` fills after a dead end."""
        if (paths[:, -1] != local.NOWHERE).all():
            return FlatWalks(paths.ravel(), np.arange(len(paths) + 1) * paths.shape[1])
        visited = paths != local.NOWHERE
        return FlatWalks(paths[visited], starts(visited.sum(axis=1)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def hashes(self) -> Array:
        """A hash of each walk's nodes, which neither its place nor its block changes."""
        return _hash_walks(self.tokens, self.offsets)

    def paired_tokens(self) -> Array:
        """The tokens of walks that have two or more."""
        lengths = np.diff(self.offsets)
        return self.tokens if (lengths > 1).all() else self.tokens[np.repeat(lengths > 1, lengths)]


@kernel
def _hash_walks(tokens: Array, offsets: Array) -> Array:
    hashes = np.zeros(len(offsets) - 1, np.uint64)
    for walk in range(len(hashes)):
        for at in range(offsets[walk], offsets[walk + 1]):
            hashes[walk] = mix(hashes[walk] + tokens[at])
    return hashes


class Corpus(ABC):
    """The walks of one block, which are read a piece at a time."""

    nodes: int

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def spans(self, tokens: int = TOKENS_PER_PIECE) -> list[range]:
        """Ranges of walks with about so many tokens each."""

    @abstractmethod
    def read(self, span: range) -> FlatWalks: ...

    def pieces(self) -> Iterator[FlatWalks]:
        return map(self.read, self.spans())

    def frequencies(self) -> Array:
        """How often each node occurs, in all walks or in enough of them."""
        counts, left = np.zeros(self.nodes), self._counted_walks()
        for piece in self.pieces():
            np.add.at(counts, piece.paired_tokens(), 1.0)
            if (left := left - len(piece)) <= 0:
                break
        return counts

    def _counted_walks(self) -> int:
        return len(self)


class LazyCorpus(Corpus):
    """The walks that start in one block. They are made at each reading, and so take no memory."""

    def __init__(
        self, whole_graph: Adjacency, bias: Bias, walking: Walking, bounds: Array, block: int
    ) -> None:
        self.adjacency, self.bias, self.walking = whole_graph, bias, walking
        self.nodes, self.own = int(bounds[-1]), range(bounds[block], bounds[block + 1])

    def __len__(self) -> int:
        return len(self.own) * self.walking.walks

    def spans(self, tokens: int = TOKENS_PER_PIECE) -> list[range]:
        size = max(tokens // self.walking.length, 1)
        return [range(at, min(at + size, len(self))) for at in range(0, len(self), size)]

    def read(self, span: range) -> FlatWalks:
        repeats, rows = np.divmod(np.arange(span.start, span.stop), max(len(self.own), 1))
        numbers = repeats * self.nodes + self.own.start + rows
        seed, length = self.walking.walk_seed, self.walking.length
        return FlatWalks.of(local.paths(self.adjacency, self.bias, seed, numbers, length))

    def _counted_walks(self) -> int:
        return self.nodes  # One from each node is enough, and more would cost time.


@dataclass
class StoredCorpus(Corpus):
    """Walks that are held in memory: those of travelling walkers, or a user's."""

    walks: FlatWalks
    nodes: int

    def __len__(self) -> int:
        return len(self.walks)

    def spans(self, tokens: int = TOKENS_PER_PIECE) -> list[range]:
        offsets = self.walks.offsets
        cuts = np.union1d(np.searchsorted(offsets, np.arange(0, offsets[-1], tokens)), [len(self)])
        return [range(*span) for span in pairwise(cuts.tolist())]

    def read(self, span: range) -> FlatWalks:
        offsets = self.walks.offsets[span.start : span.stop + 1]
        return FlatWalks(self.walks.tokens[offsets[0] : offsets[-1]], offsets - offsets[0])


def given_corpus(engine: Engine, walks: Blocks[tuple[Array, Array]], nodes: int) -> Blocks[Corpus]:
    """A user's walks, spread and shuffled by their hashes, so that row order does not matter."""
    return engine.map(_shuffled, engine.exchange(_by_hash, walks, engine.blocks), nodes)


def _by_hash(walks: tuple[Array, Array], blocks: int) -> list[tuple[Array, Array]]:
    tokens, lengths = walks[0], np.diff(walks[1])
    if blocks == 1:
        return [(tokens, lengths)]
    to = (FlatWalks(*walks).hashes() % np.uint64(blocks)).astype(np.uint16)
    steps = grouped(np.repeat(to, lengths), blocks, tokens)
    return list(zip(steps, grouped(to, blocks, lengths), strict=True))


def _shuffled(inbox: list[tuple[Array, Array]], nodes: int) -> StoredCorpus:
    tokens, lengths = (joined(list(arrays)) for arrays in zip(*inbox, strict=True))
    offsets = starts(lengths)
    order = np.argsort(FlatWalks(tokens, offsets).hashes())
    ends = starts(lengths[order])
    places = np.arange(ends[-1]) + np.repeat(offsets[order] - ends[:-1], lengths[order])
    return StoredCorpus(FlatWalks(tokens[places], ends), nodes)
