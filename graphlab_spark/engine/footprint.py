"""What a method needs, in memory and in time, for a graph of a given size."""

import math
from dataclasses import dataclass, field, fields, replace
from itertools import product

# Python, NumPy, Arrow, pandas and Numba, before any data.
PROCESS_BYTES = 330 << 20
# A message is held as it arrives, and then in its place.
MESSAGE_COPIES = 2
# A node is split among the blocks if it has more edges than this, and than this share of a block's.
_SMALLEST_HUB, _HUB_SHARE = 1 << 16, 1 / 8


@dataclass(frozen=True)
class Size:
    """A graph, as far as memory goes. An undirected edge is two arcs."""

    nodes: int
    arcs: int
    weighted: bool = False
    directed: bool = False
    input_bytes: int = 0
    classes: int = 0
    feature_columns: int = 0
    feature_bytes: int = 0
    # The plan that is being weighed.
    blocks: int = 1
    budget: int = 0
    moves_state: bool = False  # See `Engine.moves_state`.
    largest_degree: int = field(default=0, kw_only=True)

    @property
    def hub_limit(self) -> int:
        """The most edges that a node may have and still lie in one block."""
        return max(_SMALLEST_HUB, int(_HUB_SHARE * self.arcs / self.blocks))

    @property
    def has_hubs(self) -> bool:
        return self.blocks > 1 and self.largest_degree > self.hub_limit

    @property
    def block_arcs(self) -> float:
        """Those of the fullest block: its share, and the longest row that is not split."""
        return min(self.arcs / self.blocks + min(self.largest_degree, self.hub_limit), self.arcs)

    @property
    def pulled(self) -> float:
        """The nodes that one block's arcs touch. Even degrees are the worst case."""
        nodes = max(self.nodes, 1)
        return nodes if self.blocks == 1 else nodes * -math.expm1(-self.block_arcs / nodes)


@dataclass(frozen=True)
class Footprint:
    """The bytes that a method needs at its peak, beyond the graph, and the time that it takes."""

    per_node: float = 0
    per_pulled_node: float = 0
    per_arc: float = 0
    per_sent_arc: float = 0
    sent: float = 0  # to a block, in a round
    fixed: float = 0
    shuffled_per_node: float = 0  # Its memory is counted in `per_node`.
    seconds: float = 0  # Roughly, on one core. It only decides how many workers are worth having.
    later: tuple["Footprint", ...] = ()

    def __add__(self, other: "Footprint") -> "Footprint":
        needs = [need.name for need in fields(self) if need.name != "later"]
        first, *later = (
            Footprint(**{name: getattr(ours, name) + getattr(theirs, name) for name in needs})
            for ours, theirs in product(self.phases(), other.phases())
        )
        return replace(first, later=tuple(later))

    def or_later(self, other: "Footprint") -> "Footprint":
        """For two needs that do not arise at the same time."""
        return replace(self, later=(*self.later, *other.phases()))

    def phases(self) -> list["Footprint"]:
        return [replace(self, later=()), *self.later]


def spare_memory(budget: int) -> int:
    """What a process has for data."""
    return max(budget - PROCESS_BYTES, 1)
