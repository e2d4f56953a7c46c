"""On a graph of long paths, finds the nodes whose beliefs the labels did not move."""

import numpy as np

from graphlab_spark.engine import Blocks, Engine
from graphlab_spark.kernels import Array
from graphlab_spark.methods.reach import HOP, NO_PATH

_FAINT = 0.15  # a change in a probability
_LONG_PATHS = 0.1  # The nodes at the last hop, as a share of those at the first.


def without_faded(
    engine: Engine, nearest: Blocks[Array], beliefs: Blocks[Array], rounds: int
) -> Blocks[Array]:
    """`nearest`, but with no path for the nodes that the labels did not move.

    The messages have settled, so the nodes at the last hop show what is believed without evidence.
    """
    first, last, *sums = engine.total(engine.map(_ends, nearest, beliefs, rounds))
    if last <= _LONG_PATHS * first:
        return nearest
    return engine.map(_drop_faded, nearest, beliefs, np.array(sums) / last)


def _ends(nearest: Array, beliefs: Array, rounds: int) -> Array:
    first, last = nearest // HOP == 1, nearest // HOP == rounds
    return np.array([first.sum(), last.sum(), *beliefs[last].sum(axis=0, dtype=np.float64)])


def _drop_faded(nearest: Array, beliefs: Array, background: Array) -> Array:
    gains = beliefs - background
    is_moved = (gains.max(axis=1) > _FAINT) & (gains.argmax(axis=1) == beliefs.argmax(axis=1))
    return np.where(is_moved | (nearest < HOP), nearest, NO_PATH)
