"""Samples the pairs of nodes that meet on a walk."""

import numpy as np

from graphlab_spark.graph.assembly import Entries
from graphlab_spark.kernels import Array, in_parallel, kernel, uint64
from graphlab_spark.kernels.random_draws import draw, fraction
from graphlab_spark.walks.corpus import Corpus


def sample_pairs(corpus: Corpus, chances: Array, key: np.uint64) -> Entries:
    """Keep two nodes d steps apart with `chances[d - 1]`. A pair is followed by its reverse."""
    room_per_token = 2 * min(chances.sum() * 1.5 + 1, len(chances))

    def sample(walks: range) -> Array:
        piece = corpus.read(walks)
        keys = piece.hashes() ^ key
        out = np.empty(int(len(piece.tokens) * room_per_token) + 2, np.uint64)
        count = _sample(piece.tokens, piece.offsets, keys, chances, out)
        return out[:count].copy()

    found = in_parallel(sample, corpus.spans())
    return Entries(np.concatenate([np.empty(0, np.uint64), *found]))


@kernel
def _sample(tokens: Array, offsets: Array, keys: Array, chances: Array, out: Array) -> int:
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
                found = min(found + 2 * (fraction(bits) < chances[gap - 1]), len(out) - 2)
    return found
