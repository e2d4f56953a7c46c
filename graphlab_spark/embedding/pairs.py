"""Samples the pairs of nodes that meet on a walk."""

import numpy as np

from graphlab_spark.engine import Array, in_parallel, kernel, uint64
from graphlab_spark.graph.assembly import Entries
from graphlab_spark.graph.sampling import draw, fraction
from graphlab_spark.walks.corpus import TOKENS_PER_PART, Corpus, walk_hashes


def sample_pairs(corpus: Corpus, chances: Array, key: np.uint64, both_ways: bool) -> Entries:
    """Keep two nodes d steps apart with `chances[d - 1]`: both ways round, or one way at random."""

    def sample(walks: range) -> Array:
        part = corpus.part(walks)
        room = int(len(part.tokens) * (1 + both_ways) * min(chances.sum() * 1.5 + 1, len(chances)))
        out = np.empty(room + 2, np.uint64)
        return out[
            : _sample(part.tokens, part.offsets, walk_hashes(part) ^ key, chances, both_ways, out)
        ].copy()

    return Entries(
        np.concatenate(
            [np.empty(0, np.uint64), *in_parallel(sample, corpus.spans(TOKENS_PER_PART))]
        )
    )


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
