"""The rounds of belief propagation that move one row a node, and when they are the faster ones."""

from dataclasses import dataclass
from typing import Any

from graphlab_spark.classification.bp import local_messages
from graphlab_spark.classification.bp.beliefs import Model, Network, State
from graphlab_spark.classification.bp.split_beliefs import over_hubs
from graphlab_spark.classification.bp.sum_product import beliefs_of
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.kernels import Array

_FEW_CLASSES = 16  # For more, working out each message twice costs more than sending it.
_SMALLEST = 1e-30  # A smaller share of the largest potential may give a message of 0.


def exact_model(
    network: Network, log_priors: Blocks[Array], potential: Array, has_field: bool
) -> Model:
    """Both schedules give the same beliefs. A message of 0 cannot be divided out of a belief."""
    has_zeros = potential.min() < _SMALLEST * potential.max()
    if has_zeros or len(potential) > _FEW_CLASSES or network.engine.moves_state:
        return over_hubs(Model(network, log_priors, potential, has_field))
    return PairedModel(network, log_priors, potential, has_field)


def belief_footprint(size: Size, may_have_zeros: bool = False) -> Footprint:
    """For the schedule that `exact_model` will choose."""
    row = 4 * size.classes
    own = Footprint(per_node=12 * row, per_arc=2 * row + 12, seconds=2e-8 * size.arcs * row)
    sends_messages = may_have_zeros or size.classes > _FEW_CLASSES or size.moves_state
    sent = Footprint(per_sent_arc=row) if sends_messages else Footprint(per_pulled_node=row)
    return own + sent + Footprint(per_arc=2 * row + 80) + sent if size.directed else own + sent


def estimate_footprint(size: Size) -> Footprint:
    row = 4 * size.classes
    own = Footprint(per_node=8 * row, per_pulled_node=row, seconds=8e-9 * size.arcs * row)
    return own + Footprint(per_arc=96) if size.directed else own


@dataclass(frozen=True)
class _Round(State):
    logs: Any = None  # the log beliefs
    earlier: Any = None  # the beliefs of the round before, for the rows of the parts
    change: Any = None


@dataclass(frozen=True)
class EstimatedModel(Model):
    """Keeps nothing for an arc, so it only comes close to belief propagation, and cannot damp."""

    def start(self) -> State:
        return _Round(None, logs=self.log_priors)

    def log_beliefs(self, state: Any) -> Blocks[Array]:
        return state.logs

    def advance(self, state: Any, damping: float) -> State:
        network, engine, links = self.network, self.network.engine, self.network.links
        beliefs = engine.map(beliefs_of, state.logs)
        field = self._field(beliefs, state, damping) if self.has_field else None
        parts, own, pulled = links.with_ends(beliefs, beliefs)
        is_exact = state.inbox is not None
        arcs = parts, network.inward, own if is_exact else state.earlier, pulled, state.inbox
        nodes = self.log_priors, network.degrees, self._absent(field)
        updated = engine.map(local_messages.update, *arcs, self.potential, damping, *nodes)
        logs, pairs, change = engine.split(updated, 3)
        del updated, arcs, pulled
        if not is_exact:
            return _Round(None, field, links.combined(logs), earlier=own)
        engine.forget(state.inbox)  # It has been changed in place.
        return _Round(pairs, field, links.combined(logs), change=change)


@dataclass(frozen=True)
class PairedModel(EstimatedModel):
    """Keeps both messages of every arc with its row, and so is exact."""

    def start(self) -> State:
        engine, parts = self.network.engine, self.network.links.parts
        pairs = engine.map(local_messages.flat_pairs, parts, len(self.potential))
        return _Round(pairs, logs=self.log_priors)

    def change(self, before: State, after: Any) -> Blocks[float]:
        return after.change
