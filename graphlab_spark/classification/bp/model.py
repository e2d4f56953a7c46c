"""What the four ways to run belief propagation have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlab_spark.classification.bp.network import Network
from graphlab_spark.classification.bp.sum_product import LOG_ZERO
from graphlab_spark.classification.shared.problem import Known
from graphlab_spark.engine import Blocks
from graphlab_spark.kernels import Array
from graphlab_spark.linalg.tall import inner


@dataclass(frozen=True)
class State:
    """What one round hands to the next."""

    messages: Any
    field: Any = None  # 2 × classes: the mean belief at the far end of absent edges, out and in


@dataclass(frozen=True)
class Model(ABC):
    """Priors and a potential on a network, with one way to pass messages."""

    network: Network
    log_priors: Blocks[Array]
    potential: Array
    # Whether absent edges count, through their mean field (Decelle et al., 2011).
    has_field: bool

    @abstractmethod
    def start(self) -> State:
        """The state in which no message says anything."""

    @abstractmethod
    def advance(self, state: State, damping: float) -> State:
        """Run one round. A message keeps the share `damping` of its last value."""

    @abstractmethod
    def log_beliefs(self, state: State) -> Blocks[Array]:
        """A row for each node, which is not normalised."""

    @abstractmethod
    def change(self, before: State, after: State) -> Blocks[float]:
        """The largest change of a message in a round."""

    def after(self, rounds: int) -> Blocks[Array]:
        """The log beliefs after so many damped rounds."""
        state = self.start()
        for _ in range(rounds):
            state = self.advance(state, damping=0.25)
        return self.log_beliefs(state)

    def _field(self, beliefs: Blocks[Array], state: State, damping: float) -> Blocks[Array]:
        """The next field. It is damped as the messages are, or the two would oscillate."""
        engine = self.network.engine
        masses = engine.share(engine.map(_mass_at_ends, beliefs, self.network.degrees))
        return engine.map(_next_field, masses, state.field, damping)

    def _absent(self, field: Blocks[Array] | None) -> Blocks[Array]:
        """What absent edges take off a log belief, for each unit of out-degree and in-degree."""
        return self.network.engine.map(_absent, self.potential, field)


def log_priors(known: Known, priors: Array) -> Array:
    """`priors` has a row for every node, or one for all. A label overrules it."""
    table = np.array(np.broadcast_to(priors, (known.size, known.targets.shape[1])), np.float32)
    table[known.rows] = known.targets
    return np.log(table, out=np.full_like(table, LOG_ZERO), where=table > 0)


def _absent(potential: Array, field: Array | None) -> Array:
    absent = np.zeros((2, len(potential)))
    if field is not None:
        at_sources, at_targets = field if field[1].any() else (field[0], field[0])
        absent[:] = potential @ at_targets, at_sources @ potential
    return absent


def _mass_at_ends(beliefs: Array, degrees: Array) -> Array:
    return inner(degrees[: len(beliefs)], beliefs)


def _next_field(masses: Array, before: Array | None, damping: float) -> Array:
    field = masses / masses[0].sum()
    return field if before is None else field + damping * (before - field)
