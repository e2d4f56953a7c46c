"""Chooses how messages are passed, and says how much memory each way needs."""

from dataclasses import replace

import numpy as np

from graphlab_spark.classification.bp.local_messages import PairedModel
from graphlab_spark.classification.bp.log_messages import LogModel, needs_logarithms
from graphlab_spark.classification.bp.model import Model
from graphlab_spark.classification.bp.network import Network
from graphlab_spark.classification.bp.sent_messages import SentModel
from graphlab_spark.classification.bp.split_hubs import over_hubs
from graphlab_spark.engine import Blocks, Footprint, Size
from graphlab_spark.graph.blocks import BlockGraph
from graphlab_spark.graph.matrix import Csr
from graphlab_spark.kernels import Array
from graphlab_spark.methods.weights import weight_range

_FEW_CLASSES = 16  # For more, working out each message twice costs more than sending it.
_SMALLEST = 1e-30  # A smaller share of the largest potential may give a message of 0.


def exact_model(
    network: Network, log_priors: Blocks[Array], potential: Array, has_field: bool
) -> Model:
    """`PairedModel` where it is the faster. It divides by messages, so none of them may be 0."""
    has_zeros = potential.min() < _SMALLEST * potential.max()
    if has_zeros or len(potential) > _FEW_CLASSES or network.engine.moves_state:
        return over_hubs(SentModel(network, log_priors, potential, has_field))
    return PairedModel(network, log_priors, potential, has_field)


def given_model(graph: BlockGraph, priors: Blocks[Array], potential: Array) -> Model:
    """The user's model exactly, so with the weights in the user's unit."""
    if graph.facts["weighted"]:
        unit, (lightest, heaviest) = graph.facts["mean_weight"], weight_range(graph)
        if needs_logarithms(potential, unit * lightest, unit * heaviest):
            return over_hubs(LogModel(Network(graph), priors, potential, False, unit))
        weights = graph.engine.map(_weights_times, graph.links.parts, unit)
        graph = replace(graph, links=graph.links.reweighted(weights))
    return exact_model(Network(graph), priors, potential, False)


def belief_footprint(size: Size, may_have_zeros: bool = False) -> Footprint:
    """For the model that `exact_model` will choose."""
    row = 4 * size.classes
    own = Footprint(per_node=12 * row, per_arc=2 * row + 12, seconds=2e-8 * size.arcs * row)
    sends_messages = may_have_zeros or size.classes > _FEW_CLASSES or size.moves_state
    sent = Footprint(per_sent_arc=row) if sends_messages else Footprint(per_pulled_node=row)
    return own + sent + Footprint(per_arc=2 * row + 80) + sent if size.directed else own + sent


def estimate_footprint(size: Size) -> Footprint:
    """For `EstimatedModel`."""
    row = 4 * size.classes
    own = Footprint(per_node=8 * row, per_pulled_node=row, seconds=8e-9 * size.arcs * row)
    return own + Footprint(per_arc=96) if size.directed else own


def _weights_times(csr: Csr, unit: float) -> Array:
    return csr.weights * np.float32(unit)
