"""Belief propagation on a graph whose hubs are split among the blocks.

A mirror row is treated as a node whose prior is all that the rest of its hub knows. It then has
the hub's belief, and sends the hub's messages.
"""

from dataclasses import dataclass, replace

import numpy as np

from graphlab_spark.classification.bp.log_messages import LogModel
from graphlab_spark.classification.bp.model import Model, State
from graphlab_spark.classification.bp.sum_product import LOG_ZERO
from graphlab_spark.engine import Blocks
from graphlab_spark.graph.hubs import SplitMatrix, SplitRows, sums_before
from graphlab_spark.kernels import Array


def over_hubs(model: Model) -> Model:
    """The same model, wrapped if its network has split hubs."""
    if not len(model.network.links.hubs):
        return model
    return _SplitModel(model.network, model.log_priors, model.potential, model.has_field, model)


@dataclass(frozen=True)
class _SplitModel(Model):
    """Runs `plain` on the parts of a split matrix, with new priors for the hubs in each round."""

    plain: Model

    def start(self) -> State:
        return self.plain.start()

    def change(self, before: State, after: State) -> Blocks[float]:
        return self.plain.change(before, after)

    def log_beliefs(self, state: State) -> Blocks[Array]:
        logs = self._on_parts(state).log_beliefs(state)
        return self.network.engine.map(_own, self.network.links.rows, logs)

    def advance(self, state: State, damping: float) -> State:
        return self._on_parts(state).advance(state, damping)

    def _on_parts(self, state: State) -> Model:
        engine, links = self.network.engine, self.network.links
        assert isinstance(links, SplitMatrix)
        priors = engine.map(_padded, links.rows, self.log_priors)
        logs = replace(self.plain, log_priors=priors).log_beliefs(state)
        given = links.rows, priors, logs, links.of_mirrors(logs), isinstance(self.plain, LogModel)
        priors, replies = engine.split(engine.map(_from_the_rest, *given), 2)
        priors = engine.map(_with_mirrors, priors, engine.exchange(list, replies))
        return replace(self.plain, log_priors=priors)


def _own(rows: SplitRows, logs: Array) -> Array:
    return logs[: len(rows)]


def _padded(rows: SplitRows, priors: Array) -> Array:
    return np.concatenate([priors, np.zeros((len(rows.hubs), priors.shape[1]))])


def _from_the_rest(
    rows: SplitRows, priors: Array, logs: Array, mirrors: list[Array], marks_zeros: bool
) -> tuple[Array, list[Array]]:
    """The priors of the block's own rows, and for each block those of its mirrors of our hubs.

    With `marks_zeros`, exactly LOG_ZERO means impossible, and anything else is a true logarithm.
    """

    def to_infinity(values: Array) -> Array:
        return np.where(marks_zeros & (values == LOG_ZERO), -np.inf, values)

    def from_infinity(values: Array) -> Array:
        return np.where(values == -np.inf, LOG_ZERO, values)

    terms = [to_infinity(term) for term in (logs[rows.own_hubs], *mirrors)]
    # Taking a term out of the total again would lose the digits of the others.
    others = sums_before(terms) + sums_before(terms[::-1])[::-1]
    own = priors[: len(rows)].copy()
    own[rows.own_hubs] = from_infinity(to_infinity(own[rows.own_hubs]) + others[0])
    return own, list(from_infinity(others[1:]))


def _with_mirrors(priors: Array, inbox: list[Array]) -> Array:
    return np.concatenate([priors, *inbox])
