"""Samples the pairs of nodes that meet on a walk."""

import numpy as np

from graphlab_spark.graph.assembly import Entries
from graphlab_spark.kernels import Array, in_parallel, kernel, uint64
from graphlab_spark.kernels.random_draws import draw, fraction
from graphlab_spark.walks.corpus import TOKENS_PER_PART, Corpus, walk_hashes


def chances_by_gap(window: int, pairs_per_token: float) -> Array:
    """In the proportions of word2vec's random window."""
    band = np.arange(window, 0, -1)
    return np.minimum(band * pairs_per_token / band.sum(), 1)


def sample_pairs(corpus: Corpus, chances: Array, key: np.uint64, both_ways: bool) -> Entries:
    """Keep two nodes d steps apart with `chances[d - 1]`: both ways round, or one way at random."""
    room_per_token = (1 + both_ways) * min(chances.sum() * 1.5 + 1, len(chances))

    def sample(walks: range) -> Array:
        part = corpus.part(walks)
        keys = walk_hashes(part) ^ key
        out = np.empty(int(len(part.tokens) * room_per_token) + 2, np.uint64)
        found = _sample(part.tokens, part.offsets, keys, chances, both_ways, out)
        return out[:found].copy()

    parts = in_parallel(sample, corpus.spans(TOKENS_PER_PART))
    return Entries(np.concatenate([np.empty(0, np.uint64), *parts]))


@kernel
def _sample(
    tokens: Array, offsets: Array, keys: Array, chances: Array, both_ways: bool, out: Array
) -> int:
    found = 0
    for walk in range(len(keys)):
        for i in range(offsets[walk], offsets[walk + 1]):
            key = draw(keys[walk], i - offsets[walk])
            for gap in range(1, min(len(chances) + 1, offsets[walk + 1] - i)):
                bits, first, second = draw(key, gap), uint64(tokens[i]), uint64(tokens[i + gap])
                if bits >> uint64(63):
                    first, second = second, first
                out[found] = first << uint64(32) | second
                out[found + 1] = second << uint64(32) | first
                found = min(
                    found + (fraction(bits) < chances[gap - 1]) * (1 + both_ways), len(out) - 2
                )
    return found
